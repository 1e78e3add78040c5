package codec_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/enginetest"
	"github.com/sluice/sluice/plugins/hdfsreader"
)

// readZip runs a job on a zip file of CSV entries with headers.
func readZip(t *testing.T, entries ...string) (enginetest.Result, string) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for i, content := range entries {
		entry, err := archive.Create(fmt.Sprintf("%d.csv", i))
		if err == nil {
			_, err = entry.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "a.zip")
	if err := errors.Join(archive.Close(), os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	writer, collected := enginetest.Collect()
	registry := engine.Registry{Readers: hdfsreader.Plugins(), Writers: []engine.Plugin[engine.Writer]{writer}}
	result := enginetest.Run(t, registry, fmt.Sprintf(`{"job":{"content":[{
		"reader":{"name":"hdfsreader","parameter":{"defaultFS":"file:///","path":%q,"fileType":"csv","skipHeader":true}},
		"writer":{"name":"memwriter","parameter":{}}}]}}`, path))
	return result, fmt.Sprint(collected.Rows)
}

func TestEachZipEntryHasItsOwnHeaderAndLastLine(t *testing.T) {
	result, rows := readZip(t, "id,name\n1,a", "\uFEFFid,name\r\n2,b\r\n", "id,name", "\n", "ID,name\n3,c")
	if result.ExitCode != 0 || rows != "[[1 a] [2 b] [3 c]]" {
		t.Errorf("got %s, %v", rows, result.Error)
	}
	result, _ = readZip(t, "id,name\n1,a\n", "name,id\nb,2\n")
	if !strings.Contains(fmt.Sprint(result.Error), `entry "1.csv": the header differs`) {
		t.Errorf("got %v", result.Error)
	}
}
