package lower

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// A barrier that also orders buffers is slow under Vulkan. It is needed after a
// write to one, and between a read and a write. But a read whose value has already
// gone into shared memory is over, so only a barrier that a thread holds such a
// value across must wait for reads. That spares tiled kernels and reductions.

// holds finds the barriers across which a thread may hold what it read from a buffer.
type holds struct {
	tainted  []bool // by the variable's ID
	barriers map[*kernel.Barrier]bool
	// stashed says that such a value may lie in a private array, or in a matrix.
	stashed bool
}

func findHolds(k *kernel.Kernel) *holds {
	h := &holds{tainted: make([]bool, len(k.Vars)), barriers: map[*kernel.Barrier]bool{}}
	feeds := make([][]*kernel.Var, len(k.Vars))
	var work []*kernel.Var
	kernel.Walk(k.Body, func(s kernel.Stmt) {
		switch s := s.(type) {
		case *kernel.Assign:
			s.Value.Reads(func(v *kernel.Var) { feeds[v.ID] = append(feeds[v.ID], s.Dst) })
		case *kernel.Load:
			if s.Memory.Space == kernel.Global {
				work = append(work, s.Dst...)
			}
		case *kernel.Intrinsic:
			kernel.Operands(s, func(e *kernel.Expr) {
				e.Reads(func(v *kernel.Var) { feeds[v.ID] = append(feeds[v.ID], s.Dst...) })
			})
			if slices.ContainsFunc(s.Refs, func(r kernel.Ref) bool { return r.Memory.Space == kernel.Global }) {
				work = append(work, s.Dst...)
			}
			h.stashed = h.stashed || len(s.Matrices) > 0 && s.Op.Scope == kernel.WholeGroup
		}
	})
	for len(work) > 0 {
		v := work[len(work)-1]
		if work = work[:len(work)-1]; !h.tainted[v.ID] {
			h.tainted[v.ID], work = true, append(work, feeds[v.ID]...)
		}
	}
	h.live(k.Body, k.NewVarSet(), k.NewVarSet(), true)
	return h
}

func (h *holds) across(b *kernel.Barrier) bool { return h.stashed || h.barriers[b] }

// live turns set from the tainted variables that are needed after body into those
// needed before it. Those in exit are needed after a Break. Unless final, it leaves
// out what only a loop's next turn needs, which does not change the result.
func (h *holds) live(body []kernel.Stmt, set, exit kernel.VarSet, final bool) {
	for _, s := range slices.Backward(body) {
		switch s := s.(type) {
		case *kernel.Break:
			copy(set, exit)
		case *kernel.Return:
			clear(set)
		case *kernel.Barrier:
			h.barriers[s] = h.barriers[s] || slices.Max(set) != 0
		case *kernel.If:
			other := slices.Clone(set)
			h.live(s.Then, set, exit, final)
			h.live(s.Else, other, exit, final)
			set.AddAll(other)
		case *kernel.Loop:
			after := slices.Clone(set)
			clear(set)
			if h.live(s.Body, set, after, false); final {
				h.live(s.Body, set, after, true)
			}
		}
		h.step(s, set)
	}
}

// step takes set back over the statement's own results and operands.
func (h *holds) step(s kernel.Stmt, set kernel.VarSet) {
	store, isStore := s.(*kernel.Store)
	kernel.Results(s, set.Remove)
	kernel.Operands(s, func(e *kernel.Expr) {
		e.Reads(func(v *kernel.Var) {
			if h.tainted[v.ID] {
				set.Add(v)
				h.stashed = h.stashed || isStore && store.Memory.Space == kernel.Private
			}
		})
	})
}

// kernelBarrier lowers one of the kernel's own barriers.
func (l *lowering) kernelBarrier(s *kernel.Barrier) {
	if s.OnlyShared || l.source.Solitary {
		l.barrier()
		return
	}
	writes := slices.ContainsFunc(l.source.Memories, func(m *kernel.Memory) bool { return m.Space == kernel.Global && !m.ReadOnly })
	if l.holds == nil && writes && !l.wrote {
		l.holds = findHolds(l.source)
	}
	l.program.Publishes = l.program.Publishes || l.wrote
	if l.wrote || writes && l.holds.across(s) {
		l.emit(&Inst{Op: BufferBarrier})
	} else {
		l.barrier()
	}
}
