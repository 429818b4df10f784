package kernel

// Intrinsic is a use of a Primitive. The passes know only what the Primitive
// declares: they never reorder or merge two, and drop one only if it has no effect.
type Intrinsic struct {
	Op   *Primitive
	Dst  []*Var
	Args []*Expr
	Refs []Ref
	// Imm holds the constants that choose a form of the instruction.
	Imm []int
	// Matrices are its operands and its result, where those are cooperative matrices.
	Matrices []*Matrix
	Site     int
	// Present is set only by package lower, where all the threads of Op.Scope come
	// here and those in which it is false merely attend. Their Args and indices are
	// zeros, and their results are thrown away.
	Present *Expr
}

func (*Intrinsic) stmt() {}

// Ref is a memory operand: the address of an element. Nothing checks it, and the
// Primitive may reach any part of the memory from there.
type Ref struct {
	Memory *Memory
	Index  *Expr // an I32 or a U32
}

// Primitive is an entry in the table of intrinsics. Package lower may spell it out;
// otherwise each target that has it prints it.
type Primitive struct {
	Name string
	// Scope says which threads carry it out together. Same says among which the
	// results are the same, if all of them come.
	Scope, Same Scope
	// Uses says what it does with each of its Refs.
	Uses []Use
	// Effect says that it matters even if nothing reads its results. One that is
	// Writing always does.
	Effect bool
	// InPlace says that its first operands are the values of its results, and that it
	// updates their variables where they are: it may still be running after the statement.
	InPlace bool
	// Feature is what a GPU needs for it, if anything: a feature by the name that
	// scripts see, or a CUDA architecture such as "sm_80".
	Feature string
	// Effort is roughly how many simple instructions it is worth, at worst.
	Effort int
	// Multiplies says that it is a product on tensor cores.
	Multiplies bool
	// Typed reports whether the results, operands and constants are of the right
	// number and types.
	Typed func(*Intrinsic) bool
}

// Scope is a set of threads. Each includes the one before.
type Scope uint8

// The scopes.
const (
	OneThread Scope = iota
	WholeSubgroup
	WholeGroup
)

// Use is what a statement does with a memory.
type Use uint8

// The uses, which an atomic combines.
const (
	Reading Use = 1 << iota
	Writing
)

// HasEffect reports whether s matters even if nothing reads its results.
func (s *Intrinsic) HasEffect() bool {
	writes := false
	Touches(s, func(_ *Memory, how Use) { writes = writes || how&Writing != 0 })
	return writes || s.Op.Effect
}

// Map returns a copy of s that has what f makes of each expression.
func (s *Intrinsic) Map(f func(*Expr) *Expr) *Intrinsic {
	own := &Intrinsic{Op: s.Op, Dst: append([]*Var(nil), s.Dst...), Imm: s.Imm, Matrices: s.Matrices, Site: s.Site}
	for _, r := range s.Refs {
		own.Refs = append(own.Refs, Ref{r.Memory, f(r.Index)})
	}
	for _, e := range s.Args {
		own.Args = append(own.Args, f(e))
	}
	if s.Present != nil {
		own.Present = f(s.Present)
	}
	return own
}

// Touches calls visit for each memory that s itself reads or writes.
func Touches(s Stmt, visit func(*Memory, Use)) {
	switch s := s.(type) {
	case *Load:
		visit(s.Memory, Reading)
	case *Store:
		visit(s.Memory, Writing)
	case *Atomic:
		visit(s.Memory, Reading|Writing)
	case *Intrinsic:
		for i, r := range s.Refs {
			visit(r.Memory, s.Op.Uses[i])
		}
	}
}

// WritesBuffer reports whether s itself writes to a buffer.
func WritesBuffer(s Stmt) bool {
	if store, ok := s.(*Store); ok && store.Outside {
		return false
	}
	op, whole := s.(*TileOp)
	writes := whole && op.Kind == TileStore
	Touches(s, func(m *Memory, how Use) { writes = writes || how&Writing != 0 && m.Space == Global })
	return writes
}

// ScopeOf returns the threads that wait for each other at s.
func ScopeOf(s Stmt) Scope {
	switch s := s.(type) {
	case *Barrier, *Group:
		return WholeGroup
	case *Intrinsic:
		return s.Op.Scope
	}
	return OneThread
}

// Calls reports whether body has an Intrinsic of op.
func Calls(body []Stmt, op *Primitive) bool {
	return CallsAny(body, func(call *Intrinsic) bool { return call.Op == op })
}

// CallsAny reports whether body has an Intrinsic of which is holds.
func CallsAny(body []Stmt, is func(*Intrinsic) bool) bool {
	return Contains(body, func(s Stmt) bool {
		call, ok := s.(*Intrinsic)
		return ok && is(call)
	})
}
