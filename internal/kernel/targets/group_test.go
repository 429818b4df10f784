package targets

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

func groupTrials() []trial {
	all := []trial{specialGroupTrial(base.F32), specialGroupTrial(base.F64)}
	for _, block := range [][]int{{1}, {7}, {32}, {33}, {100}, {16, 16}, {5, 3, 7}, {384}, {1000}, {1024}} {
		all = append(all, groupTrial(block, base.I32, base.F32))
	}
	for _, block := range [][]int{{7}, {64}, {100}, {384}} {
		all = append(all, groupTrial(block, base.F64, base.U32), groupTrial(block, base.I64, base.U64))
	}
	return all
}

// groupTrial runs the four operations on two types, back to back and in a loop.
func groupTrial(block []int, a, b base.DType) trial {
	const groups, rounds = 3, 3
	name := strings.NewReplacer(" ", "x", "[", "", "]", "").Replace(fmt.Sprintf("groups_%s_%s_%v", a, b, block))
	k := lua(name, fmt.Sprintf("%s[], const %[1]s[], %s[], const %[2]s[], i32", a, b), `function(ya, xa, yb, xb, rounds)
		local size = group_size(0) * group_size(1) * group_size(2)
		local me = local_id(0) + group_size(0) * (local_id(1) + group_size(1) * local_id(2))
		local function all(y, x, i)
			local v = x[i]
			store4(y, 4*i, group_sum(v), group_min(v), group_max(v), group_scan(v))
		end
		for round = 0, rounds - 1 do
			local i = (round * group_count() + group_id()) * size + me
			all(ya, xa, i)
			all(yb, xb, i)
		end
	end`, block...)
	size := k.Block[0] * k.Block[1] * k.Block[2]
	return trial{k, func(r *runner) {
		xa, xb := groupInput(a, groups*rounds*size), groupInput(b, groups*rounds*size)
		ya, yb := make(buffer, 4*len(xa)), make(buffer, 4*len(xb))
		r.run(groups, ya, xa, yb, xb, uint64(rounds))
		r.expectGroups(a, size, xa, ya)
		r.expectGroups(b, size, xb, yb)
	}}
}

// groupInput returns integers of all sizes, or floats whose sums are exact.
func groupInput(t base.DType, n int) buffer {
	return fill(n, func(i int) uint64 {
		scattered := uint64(i+1) * 0x9e3779b97f4a7c15
		if t.IsFloat() {
			return number(t, float64(int64(scattered)>>52)+0.5)
		}
		return scattered
	})
}

func (r *runner) expectGroups(elem base.DType, size int, x, y buffer) {
	t := kernel.Register(elem)
	var want buffer
	for group := range slices.Chunk(x, size) {
		running := func(op kernel.Op) (totals buffer) {
			total := kernel.ConstBits(t, group[0])
			for i, v := range group {
				if i > 0 {
					total = evaluate(kernel.Apply(op, total, kernel.ConstBits(t, v)), nil, nil)
				}
				totals = append(totals, uint64(total.Int()))
			}
			return totals
		}
		sums, least, most := running(kernel.Add), running(kernel.Min), running(kernel.Max)
		for _, sum := range sums {
			want = append(want, sums[size-1], least[size-1], most[size-1], sum)
		}
	}
	r.expect(elem.String()+" sum, min, max, scan", y, func(i int) uint64 { return want[i] })
}

// specialGroupTrial has a group each of some NaNs, of nothing else, and of numbers
// whose sum is rounded, which must come out the same in every thread.
func specialGroupTrial(t base.DType) trial {
	const size = 100
	return trial{lua("group_specials_"+t.String(), fmt.Sprintf("%s[], const %[1]s[]", t), `function(y, x)
		local i = global_id()
		store4(y, 4*i, group_min(x[i]), group_max(x[i]), group_sum(x[i]), 0)
	end`, size), func(r *runner) {
		nan, y := math.NaN(), make(buffer, 4*3*size)
		r.run(3, y, fill(3*size, func(i int) uint64 {
			return number(t, []float64{map[bool]float64{true: -float64(i), false: nan}[i%40 == 39], nan, 1 / float64(i-2*size+1)}[i/size])
		}))
		for i, bits := range y {
			want := [][4]float64{{-79, -39, nan}, {nan, nan, nan}, {0.01, 1, 5.1873775}}[i/4/size][i%4]
			got := kernel.ConstBits(kernel.Register(t), bits).Float()
			if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-5 || !math.IsNaN(got) && bits != y[i-i%(4*size)+i%4] {
				r.Fatalf("result %d of thread %d is %v, want %v as in the group's first", i%4, i/4, got, want)
			}
		}
	}}
}
