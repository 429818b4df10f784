// Package plan gives blocks with known lifetimes offsets in one arena, so that
// blocks which are live together never overlap and the arena is small.
//
// A greedy pass gives the first plan. Where that is above the lower bound, the
// blocks are split into independent parts, and the tallest part is planned again
// and again, by greedy passes in other orders and by an exact search of all of it
// or of a window, until the effort is spent. Effort counts steps, so a plan
// depends on its input alone.
package plan

import (
	"context"
	"fmt"
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
)

// MaxBlocks is the most blocks that one plan may have.
const MaxBlocks = 1 << 20

// Block is Size bytes that are live on [Start, Stop).
type Block = struct{ Start, Stop, Size int64 }

// Options steer Solve.
type Options struct {
	// Alignment, at least 1, divides every offset.
	Alignment int64
	// Capacity, unless it is zero, is a size that the plan must not pass. The search
	// ends at the first plan that fits.
	Capacity int64
	// Effort scales the search. Zero means 1, or capacityEffort with a capacity, and
	// a negative value means no search.
	Effort float64
}

// Result is a plan.
type Result struct {
	// Size is the end of the highest block, and no plan has less than LowerBound.
	Size, LowerBound int64
	// Offsets has one entry for each block: zero if it has no size or no lifetime.
	Offsets []int64
}

const (
	// An effort of 1 buys these steps. A step is about one turn of an inner loop.
	baseSteps     = 8_000_000
	stepsPerBlock = 16_000
	// Past this many blocks an effort buys no more steps.
	mostPaidBlocks = 50_000

	capacityEffort = 500
	// mostCapacitySteps bounds the default effort with a capacity, for many blocks.
	mostCapacitySteps = 6_000_000_000

	unlimited = math.MaxInt64
)

// Solve plans the blocks, on the calling goroutine. A plan that does not fit the
// capacity is OutOfMemory. Errors count blocks from 1.
func Solve(ctx context.Context, blocks []Block, o Options) (Result, error) {
	if err := validate(blocks, o); err != nil {
		return Result{}, err
	}
	whole := newProblem(blocks, o.Alignment)
	bound := whole.lowerBound()
	work, enough, proven := &budget{ctx: ctx, limit: unlimited}, max(bound, o.Capacity), bound
	greedy := newPacker(whole, work)
	best, ok := greedy.startLine()
	if ok && best.size > enough && o.Effort >= 0 && (o.Capacity == 0 || o.Capacity >= bound) {
		best, proven = improve(whole, best, bound, o, work)
	}
	// Whatever the effort, no plan is worse than the first greedy passes.
	for work.limit = unlimited; ok && best.size > max(enough, proven) && !greedy.started(); {
		var next layout
		if next, ok = greedy.startLine(); next.size < best.size {
			best = next
		}
	}
	if err := base.FromContext(ctx); err != nil {
		return Result{}, err
	}
	if o.Capacity > 0 && best.size > o.Capacity {
		return Result{}, errNoFit(o.Capacity, bound, proven, best.size)
	}
	r := Result{Size: best.size, LowerBound: bound, Offsets: make([]int64, len(blocks))}
	for i, it := range whole.items {
		r.Offsets[it.id] = best.offsets[i]
	}
	return r, nil
}

// steps returns what the search of so many blocks may take.
func (o Options) steps(blocks int) int64 {
	unit := int64(baseSteps + stepsPerBlock*min(blocks, mostPaidBlocks))
	switch {
	case o.Effort > 0:
		return int64(min(o.Effort*float64(unit), 1<<61))
	case o.Capacity > 0:
		return min(capacityEffort*unit, mostCapacitySteps)
	default:
		return unit
	}
}

func validate(blocks []Block, o Options) error {
	switch {
	case len(blocks) > MaxBlocks:
		return base.Invalidf("got %d blocks, want at most %d", len(blocks), MaxBlocks)
	case o.Alignment < 1 || o.Alignment > base.MaxSize:
		return base.Invalidf("got the alignment %d, want 1 to 2^53", o.Alignment)
	case o.Capacity < 0:
		return base.Invalidf("got the capacity %d, want no negative size", o.Capacity)
	case math.IsNaN(o.Effort) || math.IsInf(o.Effort, 0):
		return base.Invalidf("got the effort %s, want a finite number", base.FormatNumber(o.Effort))
	}
	total := int64(0)
	for i, b := range blocks {
		name := func() string { return fmt.Sprintf("block %d of %d", i+1, len(blocks)) }
		switch {
		case b.Size < 0 || b.Size > base.MaxSize:
			return base.Invalidf("%s: got the size %d, want 0 to 2^53", name(), b.Size)
		case b.Stop < b.Start:
			return base.Invalidf("%s: got the stop %d, want at least its start, %d", name(), b.Stop, b.Start)
		}
		if total += base.AlignUp(b.Size, o.Alignment); total > base.MaxSize {
			return base.Invalidf("%s: got aligned sizes that add up to %d so far, want at most 2^53", name(), total)
		}
	}
	return nil
}

func errNoFit(capacity, bound, proven, best int64) error {
	why := "the effort was spent before a plan that fits was found"
	switch {
	case capacity < bound:
		why = "the blocks that are live together need more"
	case capacity < proven:
		why = "the search proved that no plan fits"
	}
	return base.Errorf(base.OutOfMemory, "cannot fit the capacity of %d bytes: %s (the lower bound is %d, and the best plan found takes %d)",
		capacity, why, bound, best)
}

// budget counts steps, and looks at the context every so many.
type budget struct {
	ctx          context.Context
	steps, limit int64
	nextLook     int64
	canceled     bool
}

func (b *budget) add(steps int) { b.steps += int64(steps) }

func (b *budget) left() int64 { return b.limit - b.steps }

// spent reports whether the work must stop.
func (b *budget) spent() bool {
	const stepsPerLook = 1 << 18
	if b.steps >= b.nextLook {
		b.nextLook, b.canceled = b.steps+stepsPerLook, b.ctx.Err() != nil
	}
	return b.canceled || b.steps >= b.limit
}
