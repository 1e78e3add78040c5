package filestore

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Parallel is how many calls on names, such as listings and renames, are worth making at once.
const Parallel = 8

// Each calls do for the numbers below n, Parallel at a time, and stops at the first error.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// gather joins what find returns for each item, in the items' order.
func gather[T any](ctx context.Context, items []T, find func(context.Context, T) ([]T, error)) ([]T, error) {
	found := make([][]T, len(items))
	err := Each(ctx, len(items), func(ctx context.Context, i int) (err error) {
		found[i], err = find(ctx, items[i])
		return err
	})
	return slices.Concat(found...), err
}
