package order

import (
	"math/rand/v2"
	"testing"
)

func TestExactlyTheConflictsAreOrdered(t *testing.T) {
	type use struct {
		memory int
		lo, hi int64
		write  bool
	}
	conflict := func(a, b []use) bool {
		for _, x := range a {
			for _, y := range b {
				if x.memory == y.memory && (x.write || y.write) && max(x.lo, y.lo) < min(x.hi, y.hi) {
					return true
				}
			}
		}
		return false
	}
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var tracker Tracker[int]
		var nodes [][]use
		var follows []uint64 // a bit for each node that this one comes after
		for node := range 40 {
			var uses []use
			for range 1 + rng.IntN(3) {
				lo := rng.Int64N(30)
				u := use{rng.IntN(3), lo, lo + rng.Int64N(10), rng.IntN(3) == 0}
				tracker.Touch(u.memory, u.lo, u.hi, u.write)
				uses = append(uses, u)
			}
			var reach uint64
			for _, earlier := range tracker.Next() {
				if !conflict(uses, nodes[earlier]) {
					t.Fatalf("seed %d: node %d follows %d for no reason", seed, node, earlier)
				}
				reach |= 1<<earlier | follows[earlier]
			}
			for earlier := range nodes {
				if conflict(uses, nodes[earlier]) && reach>>earlier&1 == 0 {
					t.Fatalf("seed %d: node %d does not follow %d", seed, node, earlier)
				}
			}
			nodes, follows = append(nodes, uses), append(follows, reach)
		}
	}
}
