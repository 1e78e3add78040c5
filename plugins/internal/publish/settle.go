package publish

import (
	"context"
	"path"
)

// StagedPath is where Stage puts a file.
func (t *Target) StagedPath(state State, name string) string {
	return path.Join(t.staging(state), name)
}

// Settle finishes any commit that was cut short, so that each run's files show whole or not at all.
func (t *Target) Settle(ctx context.Context) error {
	_, err := t.settle(ctx)
	return err
}
