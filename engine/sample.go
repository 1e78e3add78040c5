package engine

import (
	"context"

	"github.com/sluice/sluice/engine/record"
)

// Sample reads one task of the plan, and calls see with each batch as the reader delivers it, for
// as long as see asks for more. The batch is reused.
func (b Bound) Sample(ctx context.Context, task Task, see func(*record.Batch) (more bool)) error {
	one, plan, c := *b.entry, *b.entry.plan, &Chunk{}
	one.plan, plan.Tasks = &plan, []Task{task}
	return one.readChunks(ctx, c, func(int64) (bool, error) { return see(&c.Batch), nil })
}
