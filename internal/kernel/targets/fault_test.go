package targets

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// expectFault checks the record, and clears it.
func (r *runner) expectFault(line int, memory string, index uint64, length int) {
	r.Helper()
	got := r.record
	r.record = [8]uint32{}
	want := [8]uint32{launchTag, launchProgram, uint32(kernel.OutOfBounds), got[kernel.FaultSite], uint32(index), uint32(index >> 32), uint32(length)}
	if got != want {
		r.Errorf("line %d: got the record %v, want %v", line, got, want)
	} else if site := r.kernel.Sites[got[kernel.FaultSite]]; site.Line != line || site.Memory != memory {
		r.Errorf("got a fault in %s on line %d, want %s on line %d", site.Memory, site.Line, memory, line)
	}
}

var oneGroup = [3]uint32{1, 1, 1}

func faultTrials() []trial {
	all := []trial{exitTrial(), crowdTrial()}
	for _, t := range []base.DType{base.I32, base.U32, base.I64, base.U64} {
		all = append(all, boundsTrial(t))
	}
	return all
}

// boundsTrial makes each kind of access at an index of type t, and then a second
// fault that must not hide the first.
func boundsTrial(t base.DType) trial {
	text := `function(out, x, f, line, i)
		local s, p, v = shared("i32", 6), array("i32", 6), 9
		if line == 3 then v = x[i]
		elseif line == 4 then x[i] = 1; v = 0
		elseif line == 5 then v = atomic_add(x, i, 1)
		elseif line == 6 then v = i32(atomic_add(f, i, 1))
		elseif line == 7 then s[i] = 1; v = s[i]
		elseif line == 8 then p[i] = 1; v = p[i]
		elseif line == 9 then v = atomic_max(s, i, 1)
		elseif line == 10 then local a, b, c, d = load4(x, i); v = a + b + c + d
		elseif line == 11 then store4(x, i, 1, 1, 1, 1); v = 0
		end
		out[0] = v
		out[line] = 5
	end`
	return trial{lua("bounds_"+t.String(), fmt.Sprintf("i32[], i32[], f32[], i32, %s", t), text, 1), func(r *runner) {
		indices := []uint64{4, 8, 1<<31 - 4, 1 << 31, math.MaxUint64 - 3, 1 << 32, 1 << 63}
		for n, memory := range strings.Fields("x x x f s p s x x") {
			line := n + 3
			for _, index := range indices[:3+t.Size()/2] {
				index = uint64(kernel.ConstBits(kernel.Register(t), index).Int())
				if index == 4 && line < 10 {
					index = 6
				}
				out, x, f := buffer{1}, slices.Repeat(buffer{3}, 6), slices.Repeat(buffer{single(3)}, 6)
				r.launch(oneGroup, out, x, f, uint64(line), index)
				r.expectFault(line, memory, index, 6)
				r.expect("the value read", out, func(int) uint64 { return 0 })
				r.expect("x and f", append(x, f...), func(i int) uint64 { return []uint64{3, single(3)}[i/6] })
			}
			if memory == "x" {
				r.launch(oneGroup, buffer{1}, buffer{}, buffer{}, uint64(line), uint64(0))
				r.expectFault(line, memory, 0, 0)
			}
		}
	}}
}

// exitTrial leaves by each kind of exit, after a loop that only a dropped load ends.
func exitTrial() trial {
	return trial{lua("exits", "i32[], const i32[], i32", `function(out, x, way)
		local i, rounds = 0, 0
		while true do
			if way == 0 and rounds == 1 then return end
			while x[i] ~= 0 do i = i + 1 end
			out[0], rounds = i, rounds + 1
			if way == 1 then return elseif way > 1 then break end
		end
		if way == 2 then return end
		out[1] = 1
	end`, 1), func(r *runner) {
		for way := range uint64(4) {
			out := buffer{0, 0}
			r.launch(oneGroup, out, buffer{1, 2, 3}, way)
			r.expectFault(5, "x", 3, 3)
			r.expect("out", out, func(i int) uint64 { return []uint64{3, way / 3}[i] })
		}
	}}
}

// crowdTrial has very many threads fault at once.
func crowdTrial() trial {
	return trial{lua("crowd", "i32[], i32[]", `function(a, b)
		local i = global_id()
		if i % 2 == 0 then a[i] = 1
		else b[i] = 1 end
	end`, 256), func(r *runner) {
		grid := [3]uint32{4096, 1, 1}
		r.launch(grid, make(buffer, 5), make(buffer, 9))
		first, index := r.record, uint64(r.record[kernel.FaultIndexLow])
		r.expectFault(3+int(index%2), []string{"a", "b"}[index%2], max(index, 5), []int{5, 9}[index%2])

		first[kernel.FaultTag]++
		r.record = first
		if r.launch(grid, make(buffer, 1), make(buffer, 1)); r.record != first {
			r.Errorf("the record %v became %v", first, r.record)
		}
	}}
}
