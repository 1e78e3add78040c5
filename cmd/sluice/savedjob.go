package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/sluice/sluice/engine"
)

const (
	savedJobFile = "job.json"
	// savedJobVersion goes up with any change that an older sluice would misread.
	savedJobVersion = 1
)

// savedJob is a job as it was given to plan, for the later steps to parse again.
type savedJob struct {
	Version   int               `json:"version"`
	Name      string            `json:"name"`
	Text      []byte            `json:"text"`
	Variables map[string]string `json:"variables"`
	Time      string            `json:"time"`
	Dir       string            `json:"dir"` // where relative paths start
	RunKey    string            `json:"runKey,omitempty"`
	StartedAt time.Time         `json:"startedAt"`
}

func (f *jobFlags) toSave(ctx context.Context, name, runKey string) (*savedJob, error) {
	saved := &savedJob{Version: savedJobVersion, Time: f.time, RunKey: runKey, StartedAt: time.Now().UTC()}
	var err error
	if saved.Variables, err = f.variables(); err != nil {
		return nil, engine.Usage(err)
	}
	if saved.Name, saved.Text, err = readJob(ctx, name); err != nil {
		return nil, err
	}
	if saved.Time == "" {
		saved.Time = saved.StartedAt.Format(time.RFC3339Nano)
	}
	saved.Dir, err = os.Getwd()
	return saved, err
}

func loadSavedJob(ctx context.Context, work engine.Folder) (*savedJob, error) {
	content, err := work.Get(ctx, savedJobFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, engine.Usage(fmt.Errorf("%s holds no plan; run sluice plan with the same --work first", work.URL()))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	var saved savedJob
	err = json.NewDecoder(content).Decode(&saved)
	switch {
	case saved.Version > savedJobVersion:
		return nil, fmt.Errorf("%s holds a plan of format %d, and this sluice knows only %d; use one sluice for all the steps", work.URL(), saved.Version, savedJobVersion)
	case err != nil || saved.Version == 0:
		return nil, fmt.Errorf("%s in %s was not written by sluice plan; give --work a directory of its own", savedJobFile, work.URL())
	}
	return &saved, nil
}
