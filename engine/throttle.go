package engine

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// stepsPerSecond is how finely a capped job is paced.
const stepsPerSecond = 10

// throttle holds a whole job to its byte and record caps.
type throttle struct {
	bytes, records *rate.Limiter // nil for no cap
	recordSize     atomic.Int64  // the mean in the latest chunk
}

func newThrottle(byteRate, recordRate int64) *throttle {
	limiter := func(perSecond int64) *rate.Limiter {
		if perSecond <= 0 {
			return nil
		}
		return rate.NewLimiter(rate.Limit(perSecond), int(max(1, perSecond/stepsPerSecond)))
	}
	return &throttle{bytes: limiter(byteRate), records: limiter(recordRate)}
}

// chunkBytes returns how much input makes one step, or 0 with no cap. A chunk of a copy never
// holds more than one record.
func (t *throttle) chunkBytes(copying bool) int {
	size := 0
	if t.records != nil && !copying {
		size = max(1, t.records.Burst()*int(t.recordSize.Load()))
	}
	if t.bytes != nil && (size == 0 || t.bytes.Burst() < size) {
		size = t.bytes.Burst()
	}
	return size
}

// admit waits until a decoded chunk may go on.
func (t *throttle) admit(ctx context.Context, c *Chunk) error {
	if c.Len() > 0 {
		t.recordSize.Store(cmp.Or(int64(len(c.Raw)), c.Bytes) / int64(c.Len()))
	}
	if err := take(ctx, t.bytes, int(c.Bytes)); err != nil {
		return err
	}
	return take(ctx, t.records, c.Len())
}

func take(ctx context.Context, limiter *rate.Limiter, n int) error {
	for ; limiter != nil && n > 0; n -= limiter.Burst() {
		if err := limiter.WaitN(ctx, min(n, limiter.Burst())); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return nil
}
