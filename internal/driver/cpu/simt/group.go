package simt

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// group combines over the active lanes, which in a correct kernel are all.
func (c *compiler) group(s *kernel.Group) {
	value := c.expr(s.Value)
	d := c.temp(value.class)
	c.checkArrival(s.Site, false)
	c.emit(typed[s.Value.Type].group(s.Op, d.n, value.n))
	c.release(value)
	c.assign(s.Dst, d)
}

func integerGroup[T integer](op kernel.Combine, d, a int) step {
	switch op {
	case kernel.CombineMin:
		return reduceStep(d, a, nil, lesser[T], minLanes[T])
	case kernel.CombineMax:
		return reduceStep(d, a, nil, greater[T], maxLanes[T])
	default:
		return sumStep[T](op, d, a, 0)
	}
}

func floatGroup[T float](op kernel.Combine, d, a int) step {
	switch op {
	case kernel.CombineMin:
		return reduceStep(d, a, nil, minNumber[T], minNumberLanes[T])
	case kernel.CombineMax:
		return reduceStep(d, a, nil, maxNumber[T], maxNumberLanes[T])
	default:
		return sumStep(op, d, a, T(math.Copysign(0, -1)))
	}
}

func sumStep[T number](op kernel.Combine, d, a int, zero T) step {
	if op == kernel.CombineAdd {
		return reduceStep(d, a, &zero, sum[T], addLanes[T])
	}
	return func(m *machine) {
		in, out, total := input[T](m, &m.regs[a]), output[T](&m.regs[d]), zero
		for _, s := range m.active.runs() {
			for i := s.lo; i < s.hi; i++ {
				total += in[i]
				out[i] = total
			}
		}
	}
}

// reduceStep folds the lanes in halves, which also keeps a sum's error small.
// Absent lanes count as neutral, or where that is nil, as one that is present.
func reduceStep[T number](d, a int, neutral *T, one func(a, b T) T, many func(d, a, b []T)) step {
	return func(m *machine) {
		in, work, n := input[T](m, &m.regs[a]), output[T](&m.regs[d]), m.padded
		if m.active.count == n && n%(2*chunk) == 0 {
			n /= 2
			many(work[:n], in[:n], in[n:2*n])
		} else {
			absent := neutral
			if absent == nil {
				absent = &in[m.active.runs()[0].lo]
			}
			fill(work[:n], *absent)
			blend(work, in, m.active.bits[:m.active.words])
		}
		for n > chunk {
			half := n / (2 * chunk) * chunk
			many(work[:half], work[:half], work[n-half:n])
			n -= half
		}
		low, high := one(one(work[0], work[1]), one(work[2], work[3])), one(one(work[4], work[5]), one(work[6], work[7]))
		setScalar(&m.regs[d], one(low, high))
	}
}
