package simt

import (
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

type (
	integer interface {
		int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

// class is what a register holds for all its life. Floats have registers of
// their own because stale integers look like subnormals, which are slow.
type class uint8

const (
	classMask class = iota
	class8          // an element as it is in memory
	class16         // likewise
	class32
	class64
	classF32
	classF64
	classes
)

func classOf(t kernel.Type) class {
	return [...]class{
		kernel.Bool: classMask, kernel.I32: class32, kernel.U32: class32, kernel.I64: class64, kernel.U64: class64,
		kernel.F32: classF32, kernel.F64: classF64,
	}[t]
}

func (c class) size() int {
	return [...]int{class8: 1, class16: 2, class32: 4, class64: 8, classF32: 4, classF64: 8}[c]
}

// register holds a number for each lane: in data if it is varying, and
// otherwise as a formula, which is written out in data when a loop needs it.
type register struct {
	affine
	varying bool
	filled  span // the lanes for which data repeats the formula
	data    unsafe.Pointer
}

func (r *register) uniform() bool { return !r.varying && r.flat() }

func (r *register) setAffine(a affine) {
	if r.varying || r.affine != a {
		r.affine, r.varying, r.filled = a, false, span{}
	}
}

// lane returns one lane's bits from a register of class32 or class64.
func (r *register) lane(c class, lane int) uint64 {
	switch {
	case r.uniform():
		return r.base
	case !r.varying:
		return uint64(r.at(lane))
	case c == class32:
		return uint64(storage[uint32](r)[lane])
	default:
		return storage[uint64](r)[lane]
	}
}

// scalar returns the value of a uniform register.
func scalar[T number](r *register) T { return *(*T)(unsafe.Pointer(&r.base)) }

func setScalar[T number](r *register, v T) {
	var bits uint64
	switch p := unsafe.Pointer(&v); unsafe.Sizeof(v) {
	case 1:
		bits = uint64(*(*uint8)(p))
	case 2:
		bits = uint64(*(*uint16)(p))
	case 4:
		bits = uint64(*(*uint32)(p))
	default:
		bits = *(*uint64)(p)
	}
	r.setAffine(affine{base: bits})
}

// storage returns r's data, of which it owns the machine's padded lanes only.
func storage[T number](r *register) *[MaxThreads]T { return (*[MaxThreads]T)(r.data) }

// output returns the data of a register that is about to be given new lanes.
func output[T number](r *register) *[MaxThreads]T {
	r.varying = true
	return (*[MaxThreads]T)(r.data)
}

// input returns r's data, valid throughout the cover of the active lanes.
func input[T number](m *machine, r *register) *[MaxThreads]T {
	if !r.varying {
		cover := m.active.cover()
		expand[T](r, span{cover[0].lo, cover[len(cover)-1].hi})
	}
	return (*[MaxThreads]T)(r.data)
}

// expand writes out a formula for some lanes.
func expand[T number](r *register, s span) {
	switch {
	case r.filled.lo <= s.lo && s.hi <= r.filled.hi:
		return
	case r.flat():
		fill(storage[T](r)[s.lo:s.hi], scalar[T](r))
	default:
		r.write(storage[uint32](r), s)
	}
	r.filled = s
}

// move gives dst the value of src. Its inactive lanes are lost.
func move[T number](m *machine, dst, src *register) {
	if !src.varying {
		dst.setAffine(src.affine)
		return
	}
	d, s := output[T](dst), storage[T](src)
	for _, c := range m.active.cover() {
		copy(d[c.lo:c.hi], s[c.lo:c.hi])
	}
}

// merge gives the active lanes of dst the value of src, and keeps the others.
func merge[T number](m *machine, dst, src *register) {
	if !dst.varying {
		if !src.varying && dst.affine == src.affine {
			return
		}
		expand[T](dst, span{0, m.padded})
	}
	from := input[T](m, src)
	blend(output[T](dst), from, m.active.bits[:m.active.words])
}
