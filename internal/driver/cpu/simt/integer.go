package simt

import (
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// integerStep makes an operation on T. S and U are the signed and the unsigned
// type of its width.
func integerStep[T, S, U integer](o operation) step {
	general, rule := integerLanes[T, S, U](o), ruleFor(o.op)
	if rule == nil || unsafe.Sizeof(T(0)) != 4 {
		return general
	}
	return func(m *machine) {
		if a, b := &m.regs[o.a], &m.regs[o.b]; !a.varying && !b.varying {
			if result, ok := rule(&a.affine, &b.affine, m.lanes); ok {
				m.regs[o.d].setAffine(result)
				return
			}
		}
		general(m)
	}
}

func integerLanes[T, S, U integer](o operation) step {
	switch o.op {
	case kernel.Abs:
		return unaryStep(o, func(a T) T {
			if a < 0 {
				return -a
			}
			return a
		}, nil)
	case kernel.Min:
		return binaryStep(o, lesser[T], minLanes[T])
	case kernel.Max:
		return binaryStep(o, greater[T], maxLanes[T])
	case kernel.FloorDiv, kernel.TruncDiv:
		return binaryStep(o, floorDiv[T], floorDivLanes[T])
	case kernel.FloorMod, kernel.TruncMod:
		return binaryStep(o, floorMod[T], floorModLanes[T])
	case kernel.And:
		return binaryStep(o, func(a, b U) U { return a & b }, andLanes[U])
	case kernel.Or:
		return binaryStep(o, func(a, b U) U { return a | b }, orLanes[U])
	case kernel.Xor:
		return binaryStep(o, func(a, b U) U { return a ^ b }, xorLanes[U])
	case kernel.Not:
		return unaryStep(o, func(a U) U { return ^a }, nil)
	case kernel.Shl:
		return binaryStep(o, func(a U, n uint32) U { return a << n }, leftLanes[U])
	case kernel.Shr:
		return binaryStep(o, func(a U, n uint32) U { return a >> n }, rightLanes[U])
	case kernel.Sar:
		return binaryStep(o, func(a S, n uint32) S { return a >> n }, rightLanes[S])
	default:
		return ringStep[U](o)
	}
}

// ringStep makes the operations that Go writes alike for all numbers.
func ringStep[T number](o operation) step {
	switch o.op {
	case kernel.Add:
		return binaryStep(o, sum[T], addLanes[T])
	case kernel.Sub:
		return binaryStep(o, func(a, b T) T { return a - b }, subLanes[T])
	case kernel.Mul:
		return binaryStep(o, func(a, b T) T { return a * b }, mulLanes[T])
	case kernel.Neg:
		return unaryStep(o, func(a T) T { return -a }, func(d, a []T) {
			for i := range d {
				d[i] = -a[i]
			}
		})
	default:
		return nil
	}
}

func sum[T number](a, b T) T { return a + b }

func lesser[T integer](a, b T) T { return min(a, b) }

func greater[T integer](a, b T) T { return max(a, b) }

func floorDiv[T integer](a, b T) T {
	if b == 0 {
		return 0
	}
	q := a / b
	if a^b < 0 && q*b != a {
		q--
	}
	return q
}

func floorMod[T integer](a, b T) T { return a - floorDiv(a, b)*b }

func minLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = min(a[i], b[i])
	}
}

func maxLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = max(a[i], b[i])
	}
}

func floorDivLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = floorDiv(a[i], b[i])
	}
}

func floorModLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = floorMod(a[i], b[i])
	}
}

func andLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = a[i] & b[i]
	}
}

func orLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = a[i] | b[i]
	}
}

func xorLanes[T integer](d, a, b []T) {
	for i := range d {
		d[i] = a[i] ^ b[i]
	}
}

func leftLanes[T integer](d, a []T, b []uint32) {
	for i := range d {
		d[i] = a[i] << b[i]
	}
}

func rightLanes[T integer](d, a []T, b []uint32) {
	for i := range d {
		d[i] = a[i] >> b[i]
	}
}
