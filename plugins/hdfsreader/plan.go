package hdfsreader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/format"
)

const (
	usualTasks   = 16
	smallestTask = 8 << 20
	largestTask  = 256 << 20
	// parquetShare allows for Parquet holding several times the records of as much text.
	parquetShare = 4
	// mostFiles bounds the files in a task: opening one counts as that share of a task's bytes.
	mostFiles = 4096
)

// shared is what every task needs to know.
type shared struct {
	FileType fileType      `json:"fileType"`
	Layout   format.Layout `json:"layout"`
	Origins  []origin      `json:"origins"`
}

func (r *reader) Plan(ctx context.Context, wants engine.Wants) (*engine.Plan, error) {
	if r.marker != nil && !wants.NoWait {
		if err := r.awaitMarker(ctx); err != nil {
			return nil, err
		}
	}
	if r.Copies() {
		return r.planCopy(ctx)
	}
	files, partitions, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	plan := &engine.Plan{}
	for _, file := range files {
		plan.Sources = append(plan.Sources, r.store.URL(file.Path))
	}
	files = slices.DeleteFunc(files, func(file filestore.Info) bool { return file.Size == 0 })
	for _, file := range files {
		if !utf8.ValidString(file.Path) {
			return nil, notUTF8(r.store.URL(file.Path))
		}
	}
	var all shared
	if all.FileType, err = r.typeOf(files); err != nil {
		return nil, err
	}
	selection, err := r.selection(partitions, wants)
	if err != nil {
		return nil, err
	}
	if all.Layout, err = r.decoder(all.FileType).Describe(ctx, files, selection); err != nil {
		return nil, err
	}
	if plan.Columns, all.Origins, err = r.settleColumns(all.Layout, partitions); err != nil {
		return nil, err
	}
	if plan.Tasks, err = r.cut(ctx, all, files); err != nil {
		return nil, err
	}
	plan.Documents = all.Layout.Documents
	plan.Shared, err = json.Marshal(all)
	return plan, err
}

// notUTF8 refuses a name that would not survive in a plan, which is JSON.
func notUTF8(url string) error {
	return fmt.Errorf("the name of %q is not UTF-8: rename it, or narrow path", url)
}

// list returns the files of all the paths, each once, by name.
func (r *reader) list(ctx context.Context) (files []filestore.Info, partitions partitionKeys, err error) {
	for _, pattern := range r.paths {
		found, err := filestore.Glob(ctx, r.store, pattern)
		if err := r.checkFound(ctx, pattern, found, err); err != nil {
			return nil, partitions, err
		}
		partitions.add(pattern, found)
		files = append(files, found...)
	}
	slices.SortFunc(files, func(a, b filestore.Info) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b filestore.Info) bool { return a.Path == b.Path }), partitions, nil
}

// checkFound judges the result of listing one path.
func (r *reader) checkFound(ctx context.Context, pattern string, found []filestore.Info, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the reader's path is missing: %w", err)
	}
	if err != nil || len(found) > 0 || r.env.AllowEmpty {
		return err
	}
	// An empty directory is no records, but a pattern that matches nothing is more likely a mistake.
	matches, err := filestore.Match(ctx, r.store, pattern)
	if err == nil && len(matches) == 0 {
		return fmt.Errorf("nothing matches %s: correct path, or set allowEmpty if no input is fine", r.store.URL(pattern))
	}
	return err
}

func (r *reader) taskSize(all shared, files []filestore.Info) int64 {
	if r.SplitSize > 0 {
		return int64(r.SplitSize)
	}
	var total, share int64 = 0, 1
	for _, file := range files {
		total += file.Size
	}
	if all.FileType == parquetType {
		share = parquetShare
	}
	size := (total + usualTasks - 1) / usualTasks
	return min(max(size, smallestTask/share), largestTask/share)
}

// cut splits the large files and packs the small ones, keeping their order.
func (r *reader) cut(ctx context.Context, all shared, files []filestore.Info) ([]engine.Task, error) {
	size, decoder := r.taskSize(all, files), r.decoder(all.FileType)
	pieces := make([][]format.Part, len(files))
	err := filestore.Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		if files[i].Size > size {
			pieces[i], err = decoder.Split(ctx, all.Layout, files[i], size)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var groups [][]format.Part
	var room, perFile int64 = 0, size / mostFiles
	if r.Copies() {
		perFile = copiedFileCost
	}
	for i, file := range files {
		if len(pieces[i]) > 1 {
			groups, room = slices.AppendSeq(groups, slices.Chunk(pieces[i], 1)), 0
			continue
		}
		cost := file.Size + perFile
		if cost > room {
			groups, room = append(groups, nil), size
		}
		last := &groups[len(groups)-1]
		*last, room = append(*last, format.Part{File: file, Bytes: file.Size}), room-cost
	}
	tasks := make([]engine.Task, len(groups))
	for i, parts := range groups {
		if tasks[i], err = r.newTask(parts); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}
