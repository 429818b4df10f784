package graph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/internal/device"
)

func TestOnlyExternalsNearARootAreListed(t *testing.T) {
	allocations, e := []*device.Allocation{{}, {}, {}}, externals{}
	for slot, alloc := range []int{0, 1, 1, 2} {
		st := &storage{slot: slot, tensor: &Tensor{}}
		st.tensor.now.Place(device.Region{Alloc: allocations[alloc]})
		e.add(st)
	}
	for range 2 {
		var got []int
		given := []root{{Region: device.Region{Alloc: allocations[1]}}, {}, {Region: device.Region{Alloc: allocations[1]}}}
		for _, r := range e.appendNear(given)[len(given):] {
			got = append(got, r.storage.slot)
		}
		if !slices.Equal(got, []int{1, 2}) {
			t.Errorf("got %v, want the two of that allocation, once each", got)
		}
	}
}

func TestEachOverlapAgreesWithComparingAllPairs(t *testing.T) {
	allocations := []*device.Allocation{nil, {}, {}}
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		roots := make([]root, 8)
		for i := range roots {
			r := device.Region{Alloc: allocations[rng.IntN(3)]}
			roots[i] = root{Region: r.Slice(rng.Int64N(6), rng.Int64N(4)), storage: &storage{slot: i}}
		}
		type finding struct {
			same    int
			crossed bool
		}
		got, want := make([]finding, len(roots)), make([]finding, len(roots))
		eachOverlap(slices.Clone(roots), func(same []root, crossed bool) {
			for _, r := range same {
				got[r.storage.slot] = finding{len(same) - 1, crossed}
			}
		})
		for i, r := range roots {
			for j, other := range roots {
				switch {
				case i == j || !r.Overlaps(other.Region):
				case r.Region == other.Region:
					want[i].same++
				default:
					want[i].crossed = true
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
