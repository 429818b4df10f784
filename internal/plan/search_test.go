package plan

import (
	"math/rand/v2"
	"testing"

	"github.com/gorun-gpu/gorun/internal/plan/cases"
)

// The search alone, with no greedy pass to find the answer first, must never call
// a problem impossible that has a plan: what it skips is then truly of no use.
func TestSearchSkipsNoPlan(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for seed := range uint64(1500) {
		height := 8 + r.Int64N(30)
		blocks := cases.Perfect(seed, 10+r.IntN(30), height)
		if seed%2 == 0 {
			blocks = cases.Cut(seed, 10+r.IntN(20), 20+height)
			height += 20
		}
		// Smaller blocks still fit, and leave gaps and padding.
		alignment := 1 + r.Int64N(3)
		for i := range blocks {
			if blocks[i].Size *= alignment; r.IntN(8) == 0 {
				blocks[i].Size -= r.Int64N(min(blocks[i].Size, 2*alignment))
			}
		}
		p := newProblem(blocks, alignment)
		s := newSearch(p, &budget{ctx: t.Context(), limit: unlimited})
		for range 6 {
			l, v := s.run(height*alignment, 1e6)
			if v == impossible {
				t.Fatalf("%v aligned to %d: run %d found no plan within %d", blocks, alignment, s.runs, height*alignment)
			}
			if v == undecided {
				continue
			}
			offsets := make([]int64, len(blocks))
			for i, it := range p.items {
				offsets[it.id] = l.offsets[i]
			}
			if err := cases.Check(blocks, offsets, alignment, l.size); err != nil || l.size > height*alignment {
				t.Fatalf("%v aligned to %d: got the size %d and %v", blocks, alignment, l.size, err)
			}
		}
	}
}

// Steps stand in for time here, so that the test does not depend on the machine.
func TestGreedyIsNearlyLinear(t *testing.T) {
	for name, generate := range map[string]func(n int) []Block{
		"long lives": func(n int) []Block { return cases.Random(1, n, int64(n)) },
		"training":   func(n int) []Block { return cases.Training(1, n/5) },
		"periodic":   func(n int) []Block { return cases.Periodic(1, n) },
		"stairs": func(n int) []Block {
			blocks := cases.Random(1, n, 1)
			for i := range blocks {
				blocks[i].Stop += int64(n / 4)
			}
			return blocks
		},
	} {
		steps := func(n int) int64 {
			k := newPacker(newProblem(generate(n), 1), &budget{ctx: t.Context(), limit: unlimited})
			for !k.started() {
				k.startLine()
			}
			return k.work.steps
		}
		if few, many := steps(1000), steps(10_000); many > 15*few {
			t.Errorf("%s: got %d steps for 1000 blocks and %d for 10000, want at most 15 times as many", name, few, many)
		}
	}
}
