package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/job"
)

// entry is one element of a job's content, with its plugins made.
type entry struct {
	name         string
	job          *job.Job
	spec         job.Entry
	env          *Env
	throttle     *throttle
	reader       Reader
	transformers []Transformer
	writer       Writer
	hosts        []FolderHost

	faultsBefore []*job.Fault // found by the entries that ran earlier

	plan     *Plan
	pipeline *pipeline
	binding  *Binding
}

// entries makes the plugins of all the jobs, or returns all their faults. It does no I/O.
func (r Registry) entries(jobs []*job.Job, opts Options) ([]*entry, error) {
	var entries []*entry
	var faults []error
	for _, j := range jobs {
		env := newEnv(j, opts)
		throttle := newThrottle(j.ByteRate, j.RecordRate)
		for i, spec := range j.Entries {
			e := &entry{name: filepath.Base(j.Name), job: j, spec: spec, env: env, throttle: throttle}
			if len(j.Entries) > 1 {
				e.name += fmt.Sprintf("#%d", i+1)
			}
			if slices.ContainsFunc(entries, func(other *entry) bool { return other.name == e.name }) {
				e.name += fmt.Sprintf(" (%d)", len(entries)+1)
			}
			r.equip(e)
			entries = append(entries, e)
		}
		logWarnings(env.Log, j, nil)
		for _, fault := range j.Faults() {
			faults = append(faults, redact(j, fault))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return entries, refuseOverlaps(entries)
}

// logWarnings logs a job's warnings, apart from those that are known.
func logWarnings(log *slog.Logger, j *job.Job, known []*job.Fault) {
	for _, warning := range j.Warnings() {
		if !slices.Contains(known, warning) {
			log.Warn(warning.Error())
		}
	}
}

// equip gives an entry new plugins.
func (r Registry) equip(e *entry) {
	e.transformers, e.hosts = nil, nil
	e.reader = build(r.Readers, "reader", e.spec.Reader, e.env)
	for _, transformer := range e.spec.Transformers {
		e.transformers = append(e.transformers, build(r.Transformers, "transformer", transformer, e.env))
	}
	e.writer = build(r.Writers, "writer", e.spec.Writer, e.env)
	e.checkCopy()
	for _, plugin := range []any{e.writer, e.reader} {
		if host, ok := plugin.(FolderHost); ok {
			e.hosts = append(e.hosts, host)
		}
	}
}

func build[T any](plugins []Plugin[T], role string, named job.Plugin, env *Env) (built T) {
	if named.Name == "" {
		return built
	}
	plugin, err := Find(plugins, role, named.Name)
	if err != nil {
		_ = named.Params.NameFault("%v", err)
		return built
	}
	settings := plugin.Settings()
	named.Params.Decode(settings)
	return settings.New(named.Params, env)
}

func refuseOverlaps(entries []*entry) error {
	within := func(inner, outer string) bool {
		return outer != "" && strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	var faults []error
	for i, e := range entries {
		for _, earlier := range entries[:i] {
			if a, b := earlier.writer.Target(), e.writer.Target(); within(a, b) || within(b, a) {
				faults = append(faults, e.spec.Writer.Params.Fault("",
					"writes %s, and %s writes %s; give each entry its own target, or run them one at a time", b, earlier.name, a))
			}
		}
	}
	return errors.Join(faults...)
}

// makePlan asks the reader for its plan, and settles the types that only data can tell.
func (e *entry) makePlan(ctx context.Context, noWait bool) error {
	defer logWarnings(e.env.Log, e.job, e.job.Warnings())
	e.faultsBefore = e.job.Faults()
	writer, takesDocuments := e.writer.(DocumentWriter)
	wants := Wants{NoWait: noWait, Documents: takesDocuments && len(e.transformers) == 0 && writer.TakesDocuments()}
	plan, err := e.reader.Plan(ctx, wants)
	if err != nil {
		return e.withFaults(err)
	}
	for i := range plan.Tasks {
		plan.Tasks[i].ID = i
	}
	e.plan = plan
	return e.settleTimes(ctx)
}

// bind settles one schema from the plan's columns to the writer's.
func (e *entry) bind(ctx context.Context, offer Offer) (err error) {
	defer logWarnings(e.env.Log, e.job, e.job.Warnings())
	if e.pipeline, err = newPipeline(e); err != nil {
		return e.withFaults(err)
	}
	offer.Schema, offer.Plan = e.pipeline.schema, e.plan
	if e.binding, err = e.writer.Bind(ctx, offer); err != nil {
		return e.withFaults(err)
	}
	return e.withFaults(e.pipeline.connect(e))
}

// withFaults widens a job fault to all that the same step found.
func (e *entry) withFaults(err error) error {
	if !errors.As(err, new(*job.Fault)) {
		return err
	}
	all := []error{err}
	for _, fault := range e.job.Faults() {
		if !slices.Contains(e.faultsBefore, fault) && !strings.Contains(err.Error(), fault.Error()) {
			all = append(all, fault)
		}
	}
	return errors.Join(all...)
}

// release frees what a plan holds open on a server, which would in time expire by itself.
func (e *entry) release(ctx context.Context, plan *Plan) {
	if reader, ok := e.reader.(Snapshotter); ok && plan != nil && !plan.released {
		plan.released = true
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hurriedCleanup)
		defer cancel()
		if err := reader.Release(ctx, plan); err != nil {
			e.env.Log.Warn("could not release the input's snapshot", "error", err)
		}
	}
}

func (e *entry) close() {
	if err := errors.Join(e.reader.Close(), e.writer.Close()); err != nil {
		e.env.Log.Debug("closing connections", "error", err)
	}
}
