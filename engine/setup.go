package engine

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/engine/job"
)

// Site says where files are, and as whom they are reached.
type Site struct {
	URLs []string // may hold wildcards
	Home string   // the URL of the user's home, on a cluster that has them
	User string   // who to act as, on a cluster that takes one's word for it
	// Ticket says that the login is a Kerberos ticket of this host, and not a keytab.
	Ticket bool
}

// Sited is a Reader or Writer of files.
type Sited interface {
	// Site answers from the settings alone.
	Site() Site
}

// Workplace is a Folder that can serve as the work directory of steps that run apart.
type Workplace interface {
	Folder
	Sited
	// Make creates the folder, for its owner alone, unless it is there.
	Make(ctx context.Context) error
	Child(name string) Workplace
	RemoveAll(ctx context.Context) error
}

// Setup is a job with its plugins made, for what goes on round the steps of an Apart.
type Setup struct {
	entries []*entry
	opts    Options
	opened  []func()
}

// Setup makes a job's plugins, or returns all its faults. It does no I/O.
func (r Registry) Setup(j *job.Job, opts Options) (*Setup, error) {
	entries, err := r.entries([]*job.Job{j}, opts)
	if err != nil {
		return nil, err
	}
	return &Setup{entries: entries, opts: opts}, nil
}

// Key is the same for the jobs that can carry one another on.
func (s *Setup) Key() string {
	var parts []string
	for _, e := range s.entries {
		parts = append(parts, e.spec.Fingerprint(), e.writer.Target())
	}
	return digest(parts...)
}

// Sites returns those of each entry's writer and reader.
func (s *Setup) Sites() []Site {
	var sites []Site
	for _, e := range s.entries {
		if _, ok := e.writer.(Sited); !ok {
			sites = append(sites, Site{URLs: []string{e.writer.Target()}})
		}
		for _, plugin := range []any{e.writer, e.reader} {
			if sited, ok := plugin.(Sited); ok {
				sites = append(sites, sited.Site())
			}
		}
	}
	return sites
}

// Open reaches a work directory, with the job's own addresses and login if it is on one of the
// job's stores. The result lasts until Close.
func (s *Setup) Open(url string) (Workplace, error) {
	whole := &entry{env: s.entries[0].env}
	for _, e := range s.entries {
		whole.hosts = append(whole.hosts, e.hosts...)
	}
	folder, done, err := whole.openFolder(url, s.opts)
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, done)
	work, ok := folder.(Workplace)
	if !ok {
		return nil, Usage(fmt.Errorf("%s cannot be a work directory", folder.URL()))
	}
	return work, nil
}

// KeepAlive holds the snapshots of a planned run open until Close, while no task is reading them.
// One that is lost is for its tasks to report.
func (s *Setup) KeepAlive(ctx context.Context, work Folder) {
	for i, e := range s.entries {
		if reader, ok := e.reader.(Snapshotter); ok {
			if record, _ := (journal{prefixed{work, entryPrefix(i + 1)}}).run(ctx); record != nil {
				reader.Alive(ctx, record.Plan)
			}
		}
	}
}

// Close frees connections.
func (s *Setup) Close() {
	for _, done := range s.opened {
		done()
	}
	for _, e := range s.entries {
		e.close()
	}
}
