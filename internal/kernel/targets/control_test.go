package targets

import (
	"fmt"
	"strings"
)

func controlTrials() []trial {
	return []trial{positionTrial(), flowTrial(), scalarTrial(), offsetTrial()}
}

func positionTrial() trial {
	block, grid, first := [3]int{4, 3, 2}, [3]uint32{2, 3, 2}, [3]uint32{5, 1, 2}
	return trial{lua("positions", "i32[]", `function(y)
		local at = global_id(0) - 20 + 8 * (global_id(1) - 3 + 9 * (global_id(2) - 4))
		store4(y, 12*at, local_id(0), group_id(0), group_size(0), group_count(0))
		store4(y, 12*at + 4, local_id(1), group_id(1), group_size(1), group_count(1))
		store4(y, 12*at + 8, local_id(2), group_id(2), group_size(2), group_count(2))
	end`, block[:]...), func(r *runner) {
		y := make(buffer, 12*8*9*4)
		r.groupBase = first
		r.launch(grid, y)
		r.expect("y", y, func(i int) uint64 {
			at, axis := i/12, i%12/4
			id := [3]int{at % 8, at / 8 % 9, at / 72}[axis]
			return uint64([]int{id % block[axis], id/block[axis] + int(first[axis]), block[axis], int(first[axis] + grid[axis])}[i%4])
		})
	}}
}

// flowTrial has threads part ways in nested loops and branches.
func flowTrial() trial {
	return trial{lua("flow", "i32[]", `function(y)
		local i = global_id()
		local a, b, odd = i, 1, false
		for outer = i % 7, 0, -1 do
			local n = 0
			repeat
				a, b, odd, n = b, a + b, not odd, n + 1
				if a % 5 == 0 then break elseif a % 31 == 0 then y[i] = -outer; return end
			until n > outer
			while true do
				if odd then b = b + 1; break else a = a + 2; break end
			end
		end
		if odd then y[i] = a; return else y[i] = b; return end
	end`, 64), func(r *runner) {
		y := make(buffer, 512)
		r.run(8, y)
		r.expect("y", y, func(i int) uint64 { return uint64(flow(i)) })
	}}
}

func flow(i int) int {
	a, b, odd := i, 1, false
	for outer := i % 7; outer >= 0; outer-- {
		for range outer + 1 {
			if a, b, odd = b, a+b, !odd; a%5 == 0 {
				break
			} else if a%31 == 0 {
				return -outer
			}
		}
		if odd {
			b++
		} else {
			a += 2
		}
	}
	if odd {
		return a
	}
	return b
}

// scalarTrial has more scalars than push constants hold, and a name that no target allows.
func scalarTrial() trial {
	const count = 72
	var types, names, stores []string
	for i := range count {
		types, names = append(types, []string{"i32", "i64", "u64"}[i%3]), append(names, fmt.Sprint("a", i))
		stores = append(stores, fmt.Sprintf("y[%d] = i64(a%[1]d)", i))
	}
	text := fmt.Sprintf("function(y, %s) %s end", strings.Join(names, ", "), strings.Join(stores, "; "))
	return trial{lua("scalars \"é\" */ %r1;\n", "i64[], "+strings.Join(types, ", "), text, 1), func(r *runner) {
		value := func(i int) uint64 { return uint64(-i) << (i % 3 * 20) }
		args := []any{make(buffer, count)}
		for i := range count {
			args = append(args, value(i))
		}
		r.run(1, args...)
		r.expect("y", args[0].(buffer), value)
	}}
}

// offsetTrial has indices whose variable part alone lies outside the buffer.
func offsetTrial() trial {
	return trial{lua("offsets", "i32[], const i32[], i32, i32", `function(y, x, low, high)
		y[0], y[1], y[2], y[3] = x[low + 1001], x[high - 998], x[1003 - high], x[(low + 7) + (high - 3)]
	end`, 1), func(r *runner) {
		y, low := make(buffer, 4), -1000
		r.run(1, y, buffer{10, 11, 12, 13, 14}, uint64(low), uint64(1000))
		r.expect("y", y, func(i int) uint64 { return uint64(11 + i) })
	}}
}
