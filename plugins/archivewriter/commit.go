package archivewriter

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/plugins/internal/archival"
	"github.com/sluice/sluice/plugins/internal/filestore"
	"github.com/sluice/sluice/plugins/internal/publish"
)

// commit stores a run and then indexes it, under the archive's lock. So runs get their versions in
// the order in which they are stored. Each step starts from what the directory holds: until the
// files are published it is all done anew, and from then on only the indexing is.
type commit struct {
	*writer
	state   publish.State
	parts   []namedPart
	records int64

	mu    sync.Mutex
	taken map[string]bool // in the files layout: the names in use in the run's days
}

type namedPart struct {
	part
	name   string
	before int64 // the records of earlier tasks
}

func (p *namedPart) ledger() string { return path.Join(p.Day, archival.LedgerName(p.name)) }

func (w *writer) newCommit(saved json.RawMessage, receipts []engine.Receipt) (c *commit, err error) {
	c = &commit{writer: w}
	if c.state, err = readState(saved); err != nil {
		return nil, err
	}
	pattern := archival.PartPrefix + "%s-%05d.log"
	if w.settings.Layout == archival.Files {
		pattern = "files-%s-%05d"
	}
	for _, receipt := range receipts {
		var parts []part
		if err := json.Unmarshal(receipt.Detail, &parts); err != nil {
			return nil, fmt.Errorf("reading a task's receipt: %w", err)
		}
		for _, p := range parts {
			c.parts = append(c.parts, namedPart{p, fmt.Sprintf(pattern, c.state.Run, len(c.parts)), c.records})
		}
		c.records += receipt.Records
	}
	return c, nil
}

func (w *writer) Commit(ctx context.Context, saved json.RawMessage, receipts []engine.Receipt) (engine.Outcome, error) {
	c, err := w.newCommit(saved, receipts)
	if err != nil {
		return engine.Outcome{}, err
	}
	outcome := engine.Outcome{Outputs: []string{w.Target(), w.archive.Client.URL(w.archive.Index)}}
	err = w.archive.Locked(ctx, func(lease *engine.Lease) error {
		stored, err := c.published(ctx)
		if err == nil && len(stored) == 0 {
			stored, err = c.parts, c.store(ctx, lease)
		}
		if err == nil {
			outcome.Notes, err = c.index(ctx, stored)
		}
		return err
	})
	if err != nil {
		return engine.Outcome{}, err
	}
	return outcome, nil
}

// published returns the parts that are in the archive: none, or all but those that have expired since.
func (c *commit) published(ctx context.Context) ([]namedPart, error) {
	found := slices.Clone(c.parts)
	err := filestore.Each(ctx, len(found), func(ctx context.Context, i int) error {
		_, err := c.archive.Store.Stat(ctx, path.Join(c.archive.Root, found[i].ledger()))
		if err != nil {
			found[i].name = ""
		}
		return filestore.IgnoreMissing(err)
	})
	return slices.DeleteFunc(found, func(p namedPart) bool { return p.name == "" }), err
}

func (c *commit) store(ctx context.Context, lease *engine.Lease) error {
	first, err := c.archive.ReserveVersions(ctx, c.records)
	if err == nil && c.settings.Layout == archival.Files {
		err = c.listNames(ctx)
	}
	if err != nil {
		return err
	}
	files := make([][]publish.File, len(c.parts))
	err = filestore.Each(ctx, len(c.parts), func(ctx context.Context, i int) (err error) {
		files[i], err = c.stageLedger(ctx, &c.parts[i], first)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, archival.ErrDamagedLedger) {
		return engine.Refused(fmt.Errorf("a staged file is gone or has changed, so run the job again: %w", err))
	}
	if err == nil {
		err = lease.Check(ctx)
	}
	if err == nil {
		_, err = c.archive.Target.Commit(ctx, c.state, slices.Concat(files...))
	}
	return err
}

// stageLedger writes a part's ledger from its draft, and returns all the files to publish for it.
func (c *commit) stageLedger(ctx context.Context, p *namedPart, firstVersion int64) (files []publish.File, err error) {
	target := c.archive.Target
	err = c.env.Retry.Do(ctx, "writing a ledger", func() error {
		name := p.Staged + "." + strings.ToLower(rand.Text())
		staged, err := target.Stage(ctx, c.state, name)
		if err != nil {
			return err
		}
		defer staged.Abort()
		header := archival.Header{Entries: p.Records}
		if files = nil; c.settings.Layout == archival.Parts {
			header.Part, files = p.name, []publish.File{{Staged: p.Staged, Name: path.Join(p.Day, p.name), Size: p.Size}}
		}
		ledger, left := archival.NewLedgerWriter(staged, header), p.Records
		_, err = c.archive.ReadLedger(ctx, target.StagedPath(c.state, p.Staged+draftSuffix), func(e *archival.Entry) error {
			left--
			if e.Version += firstVersion + p.before; header.Part != "" {
				e.File = ""
				return ledger.Add(e)
			}
			own := c.claimName(p.Day, e)
			files = append(files, publish.File{Staged: e.File, Name: path.Join(p.Day, own), Size: e.Length})
			e.File, e.Length = own, 0
			return ledger.Add(e)
		})
		if err == nil && left != 0 {
			err = archival.ErrDamagedLedger
		}
		if err == nil {
			err = closeFile(ledger.Writer, staged)
		}
		files = append(files, publish.File{Staged: name, Name: p.ledger(), Size: staged.Size})
		return err
	})
	return files, err
}

func (c *commit) listNames(ctx context.Context) error {
	c.taken = map[string]bool{}
	for _, p := range c.parts {
		if c.taken[p.Day] {
			continue
		}
		c.taken[p.Day] = true
		entries, err := c.archive.Store.List(ctx, path.Join(c.archive.Root, p.Day))
		if filestore.IgnoreMissing(err) != nil {
			return err
		}
		for _, entry := range entries {
			c.taken[path.Join(p.Day, path.Base(entry.Path))] = true
		}
	}
	return nil
}

// claimName names a record's file after its id, and its version too if the day has that name already.
func (c *commit) claimName(day string, e *archival.Entry) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := e.ID + archival.FileSuffix
	for n := e.Version; c.taken[path.Join(day, name)]; n++ {
		name = fmt.Sprintf("%s.%d%s", e.ID, n, archival.FileSuffix)
	}
	c.taken[path.Join(day, name)] = true
	return name
}

// index reads the stored records back, as reindex would, which also proves their checksums.
func (c *commit) index(ctx context.Context, parts []namedPart) (notes []string, err error) {
	var bare, damaged int
	indexer, err := c.schema.NewIndexer(ctx, func(r archival.Record) {
		if r.Cause == archival.NotIndexable {
			bare++
		} else {
			damaged++
		}
		if bare+damaged <= 10 {
			c.env.Log.Warn("a stored record is not fully indexed", "cause", string(r.Cause), "file", c.archive.Store.URL(r.Path), "offset", r.Offset)
		}
	})
	if err == nil {
		for i := 0; i < len(parts) && err == nil; i++ {
			err = c.archive.ScanLedger(ctx, parts[i].ledger(), func(records []archival.Record) error { return indexer.Add(ctx, records) })
		}
		err = indexer.Finish(ctx, err)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the records are stored, but not yet all indexed: %w", unfinished{err})
	case damaged > 0:
		return nil, engine.Refused(fmt.Errorf("%d records did not read back as they were written; sluice archive verify names them, and running the job again stores them anew", damaged))
	case bare > 0:
		notes = []string{fmt.Sprintf("The index refused the fields of %d records, which can be fetched only by id. sluice archive reindex says why, and indexes them once that is mended.", bare)}
	}
	return notes, nil
}

// unfinished hides a job fault, such as a mapping that changed meanwhile, from the engine. It would
// drop the run for that, and a rerun would store the records twice.
type unfinished struct{ error }

func (u unfinished) Unwrap() error {
	if errors.As(u.error, new(*job.Fault)) {
		return nil
	}
	return u.error
}
