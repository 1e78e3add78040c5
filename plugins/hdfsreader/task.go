package hdfsreader

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

// spec is a task: one part of a split file, or a pack of whole files.
type spec struct {
	Part  *format.Part `json:"part,omitempty"`
	Files []packed     `json:"files,omitempty"`
}

// packed is a filestore.Info in few bytes, as a plan may list 100,000 of them.
type packed struct {
	Dir     string `json:"d,omitempty"` // with its last slash; empty for that of the file before
	Name    string `json:"n"`
	Size    int64  `json:"s"`
	ModTime int64  `json:"t"`
	ID      uint64 `json:"i,omitempty"`
	// FarTime stands in for ModTime, whose nanoseconds reach only from 1678 to 2262.
	FarTime *time.Time `json:"f,omitempty"`
}

func (r *reader) newTask(parts []format.Part) (task engine.Task, err error) {
	first := parts[0]
	task = engine.Task{Label: r.store.URL(first.File.Path), Continues: first.Continues}
	var s spec
	if first.End > 0 {
		task.Label += fmt.Sprintf(" from %d", first.Start)
		s.Part, task.Bytes, parts = &first, first.Bytes, nil
	} else if len(parts) > 1 {
		task.Label += fmt.Sprintf(" and %d more", len(parts)-1)
	}
	if r.Copies() {
		task.Records = new(int64(len(parts)))
	}
	lastDir := ""
	for _, part := range parts {
		file := part.File
		cut := strings.LastIndexByte(file.Path, '/') + 1
		entry := packed{Name: file.Path[cut:], Size: file.Size, ModTime: file.ModTime.UnixNano(), ID: file.ID}
		if !time.Unix(0, entry.ModTime).Equal(file.ModTime) {
			entry.ModTime, entry.FarTime = 0, new(file.ModTime)
		}
		if dir := file.Path[:cut]; dir != lastDir {
			entry.Dir, lastDir = dir, dir
		}
		s.Files, task.Bytes = append(s.Files, entry), task.Bytes+part.Bytes
	}
	task.Spec, err = json.Marshal(s)
	return task, err
}

func partsOf(task engine.Task) ([]format.Part, error) {
	var s spec
	if err := json.Unmarshal(task.Spec, &s); err != nil {
		return nil, fmt.Errorf("the plan is damaged: %w", err)
	}
	if s.Part != nil {
		return []format.Part{*s.Part}, nil
	}
	parts, dir := make([]format.Part, len(s.Files)), ""
	for i, entry := range s.Files {
		if entry.Dir != "" {
			dir = entry.Dir
		}
		file := filestore.Info{Path: dir + entry.Name, Size: entry.Size, ModTime: time.Unix(0, entry.ModTime).UTC(), ID: entry.ID}
		if entry.FarTime != nil {
			file.ModTime = *entry.FarTime
		}
		parts[i] = format.Part{File: file, Bytes: file.Size}
	}
	return parts, nil
}
