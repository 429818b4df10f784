package simt

import (
	"math"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// update gives an element's new bits.
type update func(old, value, compare uint32) uint32

func updateFor(op kernel.Combine, t base.DType) update {
	var flip uint32 // makes the unsigned order the signed one
	if t == base.I32 {
		flip = 1 << 31
	}
	switch {
	case op == kernel.CombineAdd && t == base.F32:
		return func(old, value, _ uint32) uint32 {
			return math.Float32bits(math.Float32frombits(old) + math.Float32frombits(value))
		}
	case op == kernel.CombineAdd:
		return func(old, value, _ uint32) uint32 { return old + value }
	case op == kernel.CombineMin:
		return func(old, value, _ uint32) uint32 { return min(old^flip, value^flip) ^ flip }
	case op == kernel.CombineMax:
		return func(old, value, _ uint32) uint32 { return max(old^flip, value^flip) ^ flip }
	case op == kernel.CombineExchange:
		return func(_, value, _ uint32) uint32 { return value }
	default:
		return func(old, value, compare uint32) uint32 {
			if old == compare {
				return value
			}
			return old
		}
	}
}

func (c *compiler) atomic(s *kernel.Atomic) {
	a, value := c.access(s.Access, 1), c.expr(s.Value)
	compare := operand{n: value.n, class: value.class}
	if s.Op == kernel.CombineCAS {
		compare = c.expr(s.Compare)
	}
	old := c.temp(value.class)
	c.emit(atomicStep(a, operation{d: old.n, a: value.n, b: compare.n}, updateFor(s.Op, s.Memory.Elem)))
	c.release(value, compare)
	if s.Op == kernel.CombineExchange && s.Dst == nil {
		c.finish(a, replacing)
	} else {
		c.finish(a, updating)
	}
	c.assign(s.Dst, old)
}

// atomicStep updates in the order of the lanes. Shared memory belongs to one
// machine, so only global memory needs the processor's atomics.
func atomicStep(a *access, o operation, f update) step {
	global := a.memory.Space == kernel.Global
	return func(m *machine) {
		memory, addresses := window[uint32](m, a, 0), input[uint32](m, &m.regs[a.address.n])
		values, compares, olds := input[uint32](m, &m.regs[o.a]), input[uint32](m, &m.regs[o.b]), output[uint32](&m.regs[o.d])
		ok := true
		for _, s := range m.active.runs() {
			for i := s.lo; i < s.hi; i++ {
				switch at := addresses[i]; {
				case uint(at) >= uint(len(memory)):
					olds[i], ok = 0, false
				case global:
					olds[i] = f.atomically(&memory[at], values[i], compares[i])
				default:
					olds[i] = memory[at]
					memory[at] = f(olds[i], values[i], compares[i])
				}
			}
		}
		if !ok {
			a.reportBounds(m)
		}
	}
}

func (f update) atomically(element *uint32, value, compare uint32) uint32 {
	for {
		old := atomic.LoadUint32(element)
		if next := f(old, value, compare); next == old || atomic.CompareAndSwapUint32(element, old, next) {
			return old
		}
	}
}
