// Package kernel is the typed intermediate form of a Lua kernel, and the
// calling convention that every target shares.
//
// The form is structured: statements nest, variables are mutable, and
// expressions are pure and cannot fail. A Kernel is never changed once built.
package kernel

import "github.com/gorun-gpu/gorun/internal/base"

// Type is the type of a value in a register. Narrow element types widen to I32
// or F32 when loaded.
type Type uint8

// The register types.
const (
	Bool Type = iota
	I32
	U32
	I64
	U64
	F32
	F64
)

// String returns the type's name in kernels.
func (t Type) String() string {
	return [...]string{"boolean", "i32", "u32", "i64", "u64", "f32", "f64"}[t]
}

// IsFloat reports whether t is F32 or F64.
func (t Type) IsFloat() bool { return t == F32 || t == F64 }

// IsSigned reports whether t is I32 or I64.
func (t Type) IsSigned() bool { return t == I32 || t == I64 }

// Is64 reports whether t is 64 bits wide.
func (t Type) Is64() bool { return t == I64 || t == U64 || t == F64 }

// Register returns the type that an element of t has once loaded.
func Register(t base.DType) Type {
	switch t {
	case base.U32:
		return U32
	case base.I64:
		return I64
	case base.U64:
		return U64
	case base.F8E4M3, base.F8E5M2, base.F16, base.BF16, base.F32:
		return F32
	case base.F64:
		return F64
	default:
		return I32
	}
}

// Kernel is one compiled function.
type Kernel struct {
	Name   string
	Params []Param
	// Vars, Memories and Tiles list all that Body names; an item's ID is its index.
	Vars     []*Var
	Memories []*Memory
	Tiles    []*Tile
	Body     []Stmt
	// Sites are the places in the source that a fault can name.
	Sites []Site
	// Block is the group size that the kernel was specialized for. It is zero
	// before that; targets take only specialized kernels.
	Block [3]int
	// Subgroup is the size of a subgroup, a power of two. Thread n of a group, counting
	// along x, then y, then z, is lane n % Subgroup of subgroup n / Subgroup. Before
	// specializing, 0 leaves it to the device; after, 0 says that nothing depends on it.
	Subgroup int
	// Registers, unless it is 0, is how many of a CUDA device's should be enough for each thread.
	Registers int
	// Checked says that the kernel's author is not trusted. Its arrays start as
	// zeros, and on a GPU it can be stopped while it runs.
	Checked bool
	// FastMath lets a GPU use its rough functions of an F32.
	FastMath bool
	// Solitary says that threads deal with each other only through shared memory, so no barrier need order buffers.
	Solitary bool
	// Patient keeps a launch from starting while the kernel before it ends.
	Patient bool
	// These are set for a GPU, on a specialized kernel. Gated gives it a gate; see
	// ArgKey. WatchesLoops makes it report a loop that the driver cuts short.
	Gated, WatchesLoops bool
	// Far makes SPIR-V reach the buffer parameters by their addresses, and so past the range of a binding.
	Far bool
	// TakesAnyData says that no contents of its buffers can lead it astray.
	TakesAnyData bool
}

// Param is one parameter: a scalar of Type, or a buffer of Type when Memory is
// set.
type Param struct {
	Name   string
	Type   base.DType
	Memory *Memory
}

// Var is a per-thread variable. It is assigned before it is read, on every path.
type Var struct {
	ID   int
	Name string
	Type Type
}

// Space says where a Memory lives.
type Space uint8

// The spaces.
const (
	Global  Space = iota // a buffer parameter; two may be the same bytes
	Shared               // one copy for each group, undefined at first unless Checked
	Private              // one copy for each thread, likewise
)

// Memory is something that a kernel indexes.
type Memory struct {
	ID    int
	Name  string
	Space Space
	Elem  base.DType
	Param int // Global: the index in Kernel.Params
	Axes  int // Global: how many its dense shape has, or 0 if it is taken flat
	Len   int // Shared and Private: the number of elements
	// ReadOnly is set for a buffer that is declared const or never written.
	ReadOnly bool
	// Scratch says that the compiler made the memory, and reads no element before it writes it.
	// It is never cleared.
	Scratch bool
	// Guarded says that one of gorun's own kernels only reads this buffer, and keeps within it by a test of its own.
	Guarded bool
	// Streamed is a hint that a buffer is gone through once, in long runs, and not again while a cache could have it.
	Streamed bool
	// Align, unless it is 0, is what an Intrinsic needs the address of Shared memory to be
	// a multiple of, in PTX.
	Align int
}

// Site is a place in the source.
type Site struct {
	File string
	Line int
	// Memory is the name of what is indexed there; empty for a barrier.
	Memory string
	// First is the index that the source uses for the first element: 1 for a
	// captured list, else 0. A fault's message adds it to the recorded index.
	First int
	// Index is the type of the source's index, which a fault's message keeps.
	Index Type
	// More counts the adjacent elements that an access takes after its first.
	More int
	// Text is that of a Fail or a Print.
	Text string
}

// LoopBounds is the Memory of a site whose fault is that a loop's bound wrapped.
const LoopBounds = "(loop bounds)"

// Spell returns the index that the source used, given the one that a fault recorded.
func (s Site) Spell(recorded int64) any {
	switch index := recorded + int64(s.First); s.Index {
	case I32:
		return int32(index)
	case U32:
		return uint32(index)
	case U64:
		return uint64(index)
	default:
		return index
	}
}

// Stmt is a pointer to one of the statement types below.
type Stmt interface{ stmt() }

// Access names an element. When Checked, an Index outside the memory is
// reported as a fault, a store or atomic is dropped, and the value read is 0.
type Access struct {
	Memory  *Memory
	Index   *Expr // of any integer type
	Checked bool
	Site    int // index in Kernel.Sites
	// Bounds, if there are any, are checked in place of Index, which is an I32 that lies
	// inside the memory wherever they all hold.
	Bounds []Bound
}

// Assign sets a variable to a value of its type.
type Assign struct {
	Dst   *Var
	Value *Expr
	At    *Site // see LineOf
}

// Load reads len(Dst) adjacent elements, each widened to Register(Elem). The
// count is 1, 2 or 4, from any index, and the check covers them all at once.
type Load struct {
	Access
	Dst []*Var
	// Packed makes each Dst a U32 with the next four bytes of a buffer of narrow
	// elements, the first in its low bits.
	Packed bool
}

// Count returns how many elements s reads.
func (s *Load) Count() int {
	if s.Packed {
		return len(s.Dst) * 4 / s.Memory.Elem.Size()
	}
	return len(s.Dst)
}

// Store writes adjacent elements, under Load's rules. Each value has the type
// Register(Elem): a narrow integer keeps the low bits, a narrow float is rounded
// to nearest even, and a bool is 1 unless the value is 0.
type Store struct {
	Access
	Values []*Expr
	// Outside says that it is known to be out of bounds, and is there only to report that.
	Outside bool
}

// Combine names the operation of an Atomic or a Group.
type Combine uint8

// The combining operations.
const (
	CombineAdd Combine = iota
	CombineMin
	CombineMax
	CombineExchange // Atomic only
	CombineCAS      // Atomic only: stores Value where the element equals Compare
	CombineAnd      // Atomic only, as are the next two
	CombineOr
	CombineXor
	CombineScan // Group only: inclusive sum in order of x, then y, then z
	CombineAny  // Group only, and only within package lower: whether a Bool holds anywhere
)

// Atomic updates an element of Global or Shared memory with relaxed order; see
// HasAtomic. Value is first rounded to a narrow float. Dst, which may be nil, gets
// the old value.
type Atomic struct {
	Access
	Op             Combine
	Dst            *Var
	Value, Compare *Expr
}

// Group combines a value of any number type over the threads of the group that
// come to it, whatever the group's size. It does not order memory accesses.
type Group struct {
	Op    Combine
	Dst   *Var
	Value *Expr
	Site  int
}

// Barrier waits for the threads of the group that come to it, and orders their
// Shared and Global accesses.
type Barrier struct {
	Site int
	// OnlyShared says that it need not order the Global ones.
	OnlyShared bool
}

// Renew stands where a loop of a Checked kernel makes a Shared or Private memory,
// which then holds zeros again. Specializing leaves it only for the sanitizer.
type Renew struct{ Memory *Memory }

// Poll finds out whether the launch is to stop. With no Dst it ends the thread if the
// gate was closed at its start, once After have been loaded. Only package lower makes one.
type Poll struct {
	Dst   *Var
	After []*Var
}

// If branches on a Bool.
type If struct {
	Cond       *Expr
	Then, Else []Stmt
	At         *Site
}

// Loop repeats Body until a Break or a Return.
type Loop struct {
	Body []Stmt
	// Turns, unless it is 0, says that the loop ends by itself, within that many.
	Turns int64
	// Rolled keeps the optimizer from unrolling it, and from guessing the range of its counter.
	Rolled bool
}

// For is Lua's numeric loop. From, To and Step have Var's type and are
// evaluated once, and Body does not assign Var. So that an unsigned Var can
// count down, its Step may be signed instead. An integer Var never wraps, and a
// Step of zero runs nothing. Specializing unrolls the loop or turns it into a
// Loop, so targets never meet one.
type For struct {
	Var            *Var
	From, To, Step *Expr
	Body           []Stmt
	At             *Site
}

// Break leaves the innermost Loop or For. It is the last statement of its list.
type Break struct{}

// Return ends the thread. It is the last statement of its list.
type Return struct{}

func (*Assign) stmt()  {}
func (*Load) stmt()    {}
func (*Store) stmt()   {}
func (*Atomic) stmt()  {}
func (*Group) stmt()   {}
func (*Barrier) stmt() {}
func (*Renew) stmt()   {}
func (*Poll) stmt()    {}
func (*If) stmt()      {}
func (*Loop) stmt()    {}
func (*For) stmt()     {}
func (*Break) stmt()   {}
func (*Return) stmt()  {}

// Walk calls visit for each statement in order, a statement before those that
// it contains.
func Walk(body []Stmt, visit func(Stmt)) {
	for _, s := range body {
		visit(s)
		switch s := s.(type) {
		case *If:
			Walk(s.Then, visit)
			Walk(s.Else, visit)
		case *Loop:
			Walk(s.Body, visit)
		case *For:
			Walk(s.Body, visit)
		case *TileOp:
			if s.Each != nil {
				Walk(s.Each.Body, visit)
			}
		}
	}
}
