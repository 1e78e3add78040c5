package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/report"
)

func entryPrefix(number int) string { return fmt.Sprintf("entry%d.", number) }

// Tally follows the receipts of a run as they come in.
type Tally struct {
	report.Sample
	Finished int // tasks

	seen map[string]bool
}

// Update adds the receipts that are new in the work folder.
func (t *Tally) Update(ctx context.Context, work Folder) error {
	names, err := work.List(ctx)
	if err != nil {
		return err
	}
	if t.seen == nil {
		t.seen = map[string]bool{}
	}
	for _, name := range names {
		if _, rest, _ := strings.Cut(name, "."); t.seen[name] || !strings.HasPrefix(rest, resultPrefix) {
			continue
		}
		var result taskResult
		if _, err := (journal{work}).get(ctx, name, &result); err != nil {
			return err
		}
		t.seen[name] = true
		t.Finished++
		t.Records += result.Records.Read
		t.Dirty += result.Records.Dirty
		t.Bytes += result.Bytes
	}
	return nil
}

// Discard removes the proofs of a commit from a work folder, after which Commit cannot be repeated.
// It reports false, and removes nothing, while the folder holds an unfinished run.
func Discard(ctx context.Context, work Folder) (bool, error) {
	names, err := work.List(ctx)
	holds := func(file string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, "."+file) })
	}
	if err != nil || holds(runFile) || holds(committedFile) && slices.Contains(names, partlyFile) {
		return false, err
	}
	for _, name := range names {
		if strings.HasSuffix(name, "."+committedFile) || name == partlyFile {
			err = errors.Join(err, work.Remove(ctx, name))
		}
	}
	return true, err
}

// prefixed gives each entry its own part of the work folder.
type prefixed struct {
	Folder
	prefix string
}

func (p prefixed) Put(ctx context.Context, name string, content io.ReadSeeker) error {
	return p.Folder.Put(ctx, p.prefix+name, content)
}

func (p prefixed) Claim(ctx context.Context, name string) error {
	return p.Folder.Claim(ctx, p.prefix+name)
}

func (p prefixed) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return p.Folder.Get(ctx, p.prefix+name)
}

func (p prefixed) List(ctx context.Context) ([]string, error) {
	all, err := p.Folder.List(ctx)
	var names []string
	for _, name := range all {
		if rest, ok := strings.CutPrefix(name, p.prefix); ok {
			names = append(names, rest)
		}
	}
	return names, err
}

func (p prefixed) Remove(ctx context.Context, name string) error {
	if name == "" {
		return nil // the folder is the user's
	}
	return p.Folder.Remove(ctx, p.prefix+name)
}
