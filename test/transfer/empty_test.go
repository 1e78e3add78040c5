package transfer_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/engine/enginetest"
)

func TestEmptyInputIsNoRecordsInEveryFormat(t *testing.T) {
	formats := []string{"text", "csv", "json", "parquet"}
	for _, from := range []string{t.TempDir(), tree{"a": "", "dt=1/b": ""}.save(t)} {
		for _, read := range formats {
			for _, written := range formats {
				for _, more := range []string{``, `"column": [{"name": "a", "type": "int"}, "b"]`, `"partitionBy": "dt"`} {
					to := t.TempDir()
					result := enginetest.Run(t, registry(), fmt.Sprintf(`{"job": {"content": {
						"reader": {"name": "hdfsreader", "parameter": {"fileType": %q, "column": ["*"], %s}},
						"writer": {"name": "hdfswriter", "parameter": {"fileType": %q, "markDoneFile": true, %s}}}}}`, read, at(from), written, at(to, more)))
					if result.ExitCode != 0 || result.Records.Read != 0 {
						t.Errorf("%s to %s with %s: exit %d: %s", read, written, more, result.ExitCode, result.Error)
						continue
					}
					tree{"part.ok": ""}.expectIn(t, to)
				}
			}
		}
	}
}
