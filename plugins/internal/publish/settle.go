package publish

import "context"

// Settle finishes any commit that was cut short, so that each run's files show whole or not at all.
func (t *Target) Settle(ctx context.Context) error {
	_, err := t.settle(ctx)
	return err
}
