package format

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/job"
)

// Sync is the key by which both ends of a job choose to copy files.
type Sync struct {
	SyncMode string `key:"syncMode" enum:"records,copy" default:"records" doc:"copy moves whole files unparsed, keeping their relative paths. The reader and the writer must both set it."`
}

// Copies implements engine.Copier.
func (s Sync) Copies() bool { return s.SyncMode == "copy" }

// RefuseKeys adds a fault for each of the keys that the job gives, as a copy cannot honour them.
func RefuseKeys(p *job.Params, keys ...string) {
	for _, key := range keys {
		if p.Has(key) {
			_ = p.Fault(key, `syncMode "copy" moves files byte for byte, so %s cannot apply: remove it, or remove syncMode from both ends`, key)
		}
	}
}

// RefuseSettings is RefuseKeys for the formats' decoded settings. It lets be the values that ask
// for nothing, as job editors write those out.
func RefuseSettings(p *job.Params, fileType string, settings ...any) {
	if !strings.EqualFold(fileType, "binary") {
		RefuseKeys(p, "fileType")
	}
	for _, group := range settings {
		for _, key := range job.Describe(group) {
			kind := key.Value.Kind
			idle := slices.Contains([]string{"", "false", "none", "utf-8", "utf8", ","}, strings.ToLower(key.Default))
			if !idle || kind == job.KindJSON || kind == job.KindList || kind == job.KindObject {
				RefuseKeys(p, key.Name)
			}
		}
	}
}
