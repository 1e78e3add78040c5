package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/report"
)

// ProgressFunc is told how far a run has come.
type ProgressFunc func(report.Progress)

const (
	sampleEvery = 100 * time.Millisecond
	maxSamples  = 240
)

// meter counts what all the entries of a run have read, for progress and for the report's chart.
type meter struct {
	records, bytes, dirty atomic.Int64
	began                 time.Time
	entries               int

	mu      sync.Mutex
	entry   int           // the one that is running
	base    report.Sample // the totals when it began
	size    report.Sample // its input; 0 where that is not known
	resumed float64
}

func (m *meter) sample() report.Sample {
	return report.Sample{
		Seconds: time.Since(m.began).Round(time.Millisecond).Seconds(),
		Records: m.records.Load(), Bytes: m.bytes.Load(), Dirty: m.dirty.Load(),
	}
}

func (m *meter) enter(entry int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entry, m.base, m.size, m.resumed = entry, m.sample(), report.Sample{}, 0
}

// rewind takes back all that the running entry has counted, given the sample from before it began.
func (m *meter) rewind(to report.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records.Store(to.Records)
	m.bytes.Store(to.Bytes)
	m.dirty.Store(to.Dirty)
	m.base = to
}

// begin takes the size of the running entry's input, and what an earlier run had read of it.
func (m *meter) begin(plan *Plan, done report.Records, doneBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.base.Records -= done.Read
	m.base.Bytes -= doneBytes
	m.dirty.Add(done.Dirty)
	m.size.Bytes = plan.Bytes()
	if plan.Records != nil {
		m.size.Records = *plan.Records
	}
	m.resumed = max(0, m.share(m.sample())) / float64(m.entries)
}

// share returns how much of the running entry is done, or -1.
func (m *meter) share(now report.Sample) float64 {
	switch {
	case m.size.Bytes > 0:
		return min(1, float64(now.Bytes-m.base.Bytes)/float64(m.size.Bytes))
	case m.size.Records > 0:
		return min(1, float64(now.Records-m.base.Records)/float64(m.size.Records))
	default:
		return -1
	}
}

func (m *meter) progress() report.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := report.Progress{Sample: m.sample(), Done: -1, Resumed: m.resumed}
	if share := m.share(p.Sample); share >= 0 || m.entry > 0 {
		p.Done = (float64(m.entry) + max(0, share)) / float64(m.entries)
	}
	return p
}

// watch samples the meter until the returned function is called, which gives the samples.
func (m *meter) watch(tell ProgressFunc) (stop func() []report.Sample) {
	samples := []report.Sample{{}}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(sampleEvery)
		defer ticker.Stop()
		for tick, stride := 1, 1; ; tick++ {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			progress := m.progress()
			if tell != nil {
				tell(progress)
			}
			if tick%stride == 0 {
				samples = append(samples, progress.Sample)
			}
			if len(samples) > maxSamples {
				for i := range len(samples)/2 + 1 {
					samples[i] = samples[2*i]
				}
				samples, stride = samples[:len(samples)/2+1], 2*stride
			}
		}
	})
	return func() []report.Sample {
		close(done)
		watching.Wait()
		return append(samples, m.sample())
	}
}
