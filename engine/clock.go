package engine

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/report"
)

// throttled is not a stage of a record, but the clock counts it like one.
const throttled stage = "throttled"

// clock sums the time that the workers spend in each stage.
type clock struct{ reader, transformer, writer, throttled atomic.Int64 }

// start returns a function that gives the time since its last call to a stage.
func (c *clock) start() func(stage) {
	last := time.Now()
	return func(s stage) {
		total := &c.throttled
		switch s {
		case inReader:
			total = &c.reader
		case inTransformer:
			total = &c.transformer
		case inWriter:
			total = &c.writer
		}
		now := time.Now()
		total.Add(int64(now.Sub(last)))
		last = now
	}
}

func (c *clock) seconds() report.Seconds {
	in := func(total *atomic.Int64) float64 {
		return time.Duration(total.Load()).Round(time.Millisecond).Seconds()
	}
	return report.Seconds{Reader: in(&c.reader), Transformer: in(&c.transformer), Writer: in(&c.writer), Throttled: in(&c.throttled)}
}
