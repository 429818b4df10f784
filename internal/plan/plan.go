// Package plan gives blocks with known lifetimes offsets in one arena.
package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Block is Size bytes that are live on [Start, Stop).
type Block struct{ Start, Stop, Size int64 }

// Options steer Solve.
type Options struct {
	Alignment int64
	Capacity  int64
	Effort    float64
}

// Result is a plan.
type Result struct {
	Size, LowerBound int64
	Offsets          []int64
}

// Solve places the largest blocks first, each as low as it fits.
func Solve(_ context.Context, blocks []Block, o Options) (Result, error) {
	r := Result{Offsets: make([]int64, len(blocks))}
	order := make([]int, len(blocks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(blocks[b].Size, blocks[a].Size) })
	var placed []int
	for _, i := range order {
		b, at := blocks[i], int64(0)
		live := int64(0)
		for _, c := range blocks {
			if c.Start <= b.Start && b.Start < c.Stop {
				live += c.Size
			}
		}
		for _, j := range placed {
			if c := blocks[j]; c.Start < b.Stop && b.Start < c.Stop && r.Offsets[j] < at+b.Size {
				at = max(at, base.AlignUp(r.Offsets[j]+c.Size, o.Alignment))
			}
		}
		r.Offsets[i], r.Size, r.LowerBound = at, max(r.Size, at+b.Size), max(r.LowerBound, live)
		k, _ := slices.BinarySearchFunc(placed, at, func(j int, at int64) int { return cmp.Compare(r.Offsets[j], at) })
		placed = slices.Insert(placed, k, i)
	}
	return r, nil
}
