package runtime

import (
	"cmp"
	"context"

	"github.com/gorun-gpu/gorun/internal/plan"
)

// PlanBlock is Size bytes that are live on [Start, Stop).
type PlanBlock struct{ Start, Stop, Size int64 }

// PlanOptions configure Plan. The zero value is the default.
type PlanOptions struct {
	// Alignment divides every offset. Zero means 1.
	Alignment int64
	// Capacity, unless it is zero, makes the search end at the first plan of at most
	// this size. Plan fails with ErrOutOfMemory if it finds none.
	Capacity int64
	// Effort scales the search, and counts steps, not seconds. Zero means 1, or much
	// more with a capacity; a negative value means no search.
	Effort float64
}

// PlanResult places blocks in one arena.
type PlanResult struct {
	// Size is the end of the highest block, and no plan has less than LowerBound.
	Size, LowerBound int64
	// Offsets has one entry for each block: zero if it has no size or no lifetime.
	Offsets []int64
}

// Plan gives the blocks offsets at which those that are live together do not
// overlap, as Graph.Compile does for tensors. It needs no device, runs on the
// calling goroutine, and always gives the same plan for the same input. Its errors
// count blocks from 1.
func Plan(ctx context.Context, blocks []PlanBlock, options PlanOptions) (PlanResult, error) {
	list := make([]plan.Block, len(blocks))
	for i, b := range blocks {
		list[i] = b
	}
	options.Alignment = cmp.Or(options.Alignment, 1)
	result, err := plan.Solve(ctx, list, plan.Options(options))
	return PlanResult(result), err
}
