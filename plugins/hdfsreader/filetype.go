package hdfsreader

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
	"github.com/sluice/sluice/plugins/internal/format/delimited"
	"github.com/sluice/sluice/plugins/internal/format/jsonfile"
	"github.com/sluice/sluice/plugins/internal/format/parquet"
)

type fileType string

const (
	textType    fileType = "text"
	csvType     fileType = "csv"
	jsonType    fileType = "json"
	parquetType fileType = "parquet"
	// unparsedType is that of every file in a copy.
	unparsedType fileType = "unparsed"
)

// fileTypes holds the names of types, which are also their suffixes.
var fileTypes = map[string]fileType{
	"text": textType, "txt": textType, "textfile": textType, "csv": csvType, "tsv": csvType,
	"json": jsonType, "jsonl": jsonType, "ndjson": jsonType, "parquet": parquetType,
}

var unreadTypes = map[string]string{"orc": "ORC", "seq": "SequenceFile", "sequencefile": "SequenceFile", "rc": "RCFile", "rcfile": "RCFile", "avro": "Avro"}

func parseFileType(name string) (fileType, error) {
	if known, ok := fileTypes[strings.ToLower(name)]; ok {
		return known, nil
	}
	if unread, ok := unreadTypes[strings.ToLower(name)]; ok {
		return "", fmt.Errorf("%s is not supported: convert the table in Hive or Spark with CREATE TABLE copy STORED AS PARQUET AS SELECT * FROM original, and read that", unread)
	}
	if strings.EqualFold(name, "binary") {
		return "", errors.New(`to move files unparsed, set syncMode to "copy" on the reader and the writer`)
	}
	return "", fmt.Errorf("fileType %q is not one of text, csv, json and parquet", name)
}

// typeOf returns the job's fileType, or else the one that the files' names agree on.
func (r *reader) typeOf(files []filestore.Info) (fileType, error) {
	if r.fileType != "" || len(files) == 0 {
		return cmp.Or(r.fileType, csvType), nil
	}
	var agreed fileType
	for _, file := range files {
		found, err := bySuffix(path.Base(file.Path))
		if found == "" || found == textType {
			found = cmp.Or(r.usualType, found)
		}
		switch {
		case err != nil:
			return "", r.params.Fault("fileType", "%s: %v", r.store.URL(file.Path), err)
		case found == "":
			return "", r.params.Fault("fileType", "the name of %s does not say what it holds: set fileType to text, csv, json or parquet", r.store.URL(file.Path))
		case agreed != "" && found != agreed:
			return "", r.params.Fault("fileType", "%s is %s, but %s is %s: narrow path, or set fileType", r.store.URL(files[0].Path), agreed, r.store.URL(file.Path), found)
		}
		agreed = found
	}
	return agreed, nil
}

// bySuffix looks at the last two suffixes, as a codec's may follow the type's.
func bySuffix(name string) (fileType, error) {
	suffixes := strings.Split(strings.ToLower(name), ".")[1:]
	for _, suffix := range slices.Backward(suffixes[max(0, len(suffixes)-2):]) {
		if fileTypes[suffix] != "" || unreadTypes[suffix] != "" {
			return parseFileType(suffix)
		}
	}
	return "", nil
}

// decoder returns the one decoder of a type. Until the type is known, CSV's checks the settings.
func (r *reader) decoder(t fileType) format.Decoder {
	t = cmp.Or(t, csvType)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.decoders[t] != nil {
		return r.decoders[t]
	}
	switch t {
	case textType:
		r.decoders[t] = delimited.NewDecoder(delimited.Text, r.commonSettings, r.textSettings, r.store, r.params, r.env)
	case csvType:
		r.decoders[t] = delimited.NewDecoder(delimited.CSV, r.commonSettings, r.textSettings, r.store, r.params, r.env)
	case jsonType:
		r.decoders[t] = jsonfile.NewDecoder(r.commonSettings, r.jsonSettings, r.store, r.params, r.env)
	case unparsedType:
		r.decoders[t] = newUnparsed(r.store)
	case parquetType:
		r.decoders[t] = parquet.NewDecoder(r.parquetSettings, r.store, r.params, r.env)
	}
	return r.decoders[t]
}
