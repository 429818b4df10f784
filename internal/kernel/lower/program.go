// Package lower rewrites a specialized kernel into the few instructions that a
// GPU has, so that each target only prints them. Bounds checks, group
// operations, the corners of integer arithmetic and the float functions are all
// spelt out here, once.
package lower

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// Options say what the target can do by itself.
type Options struct {
	// Addresses says that buffers come as addresses, and that an access may have
	// a Guard and an Offset.
	Addresses bool
	// Strict says that arithmetic has no loose corner: a long shift moves every
	// bit out, a float saturates into an integer, Div, Sqrt and Fma round once,
	// subnormal numbers are kept, and Exp2 is within 2 ulp everywhere.
	Strict bool
	// Fuses says that Fma rounds once, and that so do Div and Sqrt of an F64.
	Fuses bool
	// Software says that the device is a program on the host's processor. Its Div
	// and Sqrt round once, but it may have lavapipe's faults.
	Software bool
	// PackF16 and PackBF16 say that the ops of those names exist.
	PackF16, PackBF16 bool
	// PackPairs says that so does PackHalves, for the types that have one of those.
	PackPairs bool
	// GoodExp2 says that Exp2 is within 2 ulp, but for results that are subnormal.
	GoodExp2 bool
	// AtomicAdds has the floats that an Atomic may add. One of 16 bits takes and gives
	// their bits.
	AtomicAdds map[base.DType]bool
	// Dot4 says that the primitive of that name exists.
	Dot4 bool
	// Lanes says how threads can exchange values.
	Lanes Lanes
	// LaneCount is how many threads a subgroup is likely to have. It only picks
	// the faster of two correct methods.
	LaneCount int
	// WarpReduce says that Warps have LaneReduce, for 32-bit integers.
	WarpReduce bool
	// Rejoins says that the threads of a subgroup come together again after a branch,
	// whatever the rest of the group does.
	Rejoins bool
	// FullSubgroups says that the device can be told to fill each subgroup.
	FullSubgroups bool
	// Votes says that Vote exists.
	Votes bool
	// NoSpareShared says that the kernel leaves no shared memory for votes. Its
	// threads then stop one by one, which Vulkan does not define but GPUs bear.
	NoSpareShared bool
	// OnlyInWords has the narrow types that the device cannot load from a buffer, or store there.
	OnlyInWords map[base.DType]bool
	// Has reports whether the device has a Primitive's Feature.
	Has func(feature string) bool
}

// Lanes is a way for threads to exchange values without memory.
type Lanes uint8

// The ways.
const (
	NoLanes   Lanes = iota
	Subgroups       // of any size, made of any threads, and perhaps not full
	Warps           // of 32 consecutive threads
)

// Program is a lowered kernel.
type Program struct {
	Layout kernel.Layout
	// Memories and Variables list those that Body uses.
	Memories  []*Memory
	Variables []*Value
	Body      []*Inst
	// Values is above the ID of every Value.
	Values int
	// Block is the group as the device is given it. FullSubgroups says that it has to
	// fill each subgroup.
	Block         [3]int
	FullSubgroups bool
	// Publishes says that a thread may use, after a barrier or a fence, what another
	// wrote to a buffer.
	Publishes bool
}

// Memory is an array that a Program indexes.
type Memory struct {
	ID    int // the index in Program.Memories
	Name  string
	Space kernel.Space
	// Elem is U8, U16, U32, U64, F32 or F64. A narrow element is loaded as a U32
	// with zeros above it, and stored from the low bits of one.
	Elem base.DType
	// Source is the element type in the kernel's text.
	Source base.DType
	// Len counts the elements of Shared and Private memory.
	Len int
	// Width is the most elements that one access takes.
	Width int
	// Align is that of the kernel's Memory.
	Align int
	// Binding is a buffer's place among the launch's buffers, and Address the
	// offset of its address in the argument block.
	Binding, Address int
	// Around says that it is the aligned words that hold a buffer of narrower elements.
	Around bool

	words *Memory // the one that is Around it
}

// Value is a constant, the result of one instruction that comes before its uses
// in their list or an enclosing one, or a variable. Only Get and Set name a
// variable. Integer types of one width may stand for each other as operands.
type Value struct {
	ID    int
	Type  kernel.Type
	Const bool
	Bits  uint64

	def     *Inst
	product bool // a Mul of the kernel's own, which may be fused
	live    bool
	// packed, unless it is nil, is the bits of the narrow float of that format from which this one was made by rounding.
	packed *Value
	format base.DType
}

// Inst is one instruction. Float instructions are never fused or regrouped.
type Inst struct {
	Op   kernel.Op
	Dst  []*Value
	Args []*Value
	// Type is the type that the operation works in, which decides its signedness.
	// For a comparison or a Convert that is the type of Args[0].
	Type    kernel.Type
	N       int
	Combine kernel.Combine
	// At, unless it is nil, has the file and the line that it comes from.
	At *kernel.Site
	// An access reaches element Args[0] + Offset of Memory, unless the Bool Guard
	// is set and false; then it gives 0. That sum wraps at 32 bits, and is below
	// 2^31.
	Memory *Memory
	Offset int
	Guard  *Value

	// A Call has these. Its Guard, if any, is the Intrinsic's Present.
	Primitive *kernel.Primitive
	Refs      []Ref
	Imm       []int
	Matrices  []*kernel.Matrix

	Body, Else []*Inst
}

// A Program has these of the kernel's operations: Add, Sub, Mul, Neg, Abs, Min,
// Max, Div, TruncDiv (unsigned, by no zero; of 64 bits only if Strict), And, Or, Xor, Not, the shifts, the
// comparisons and Select of numbers, Convert, Bitcast, Floor, Ceil, Trunc, Sqrt,
// Rsqrt (of an F64, only for a Newton step), Fma, LocalID and GroupID (the hardware's, on axis N). It also has
// the following, of which those before Set have no effect but their result.
const (
	Arg      kernel.Op = iota + 128 // the argument block's value at byte N
	Get                             // the variable Args[0]
	MulHigh                         // the top half of a product of two U32
	Quotient                        // a fast Div, for a divisor between 2^-126 and 2^126
	Exp2                            // of an F32
	// These six take an F32, and are as quick and as rough as the device makes them.
	RoughExp2
	RoughLog2
	RoughSin
	RoughCos
	RoughSqrt
	RoughRsqrt
	LowWord   // of a 64-bit value, as a U32
	HighWord  // likewise
	JoinWords // a 64-bit value from its low and its high word
	UnpackF16 // an F32 from the bits of a half
	PackF16   // the bits of the half nearest to an F32
	PackBF16  // likewise
	SubgroupID
	SubgroupCount
	LaneID

	Set           // the variable Args[0] becomes Args[1]
	Load          // of len(Dst) elements
	Peek          // a Load of one integer that another group may be writing
	Store         // of Args[1:]
	Atomic        // Combine with Args[1], comparing with Args[2]
	Barrier       // orders the accesses to Shared memory
	BufferBarrier // and those to buffers
	Vote          // a Barrier that tells whether Args[0] holds in any thread
	Call          // of a Primitive, with any number of Dst and Args
	If            // Args[0]: Body or Else
	Loop          // Body, until a Break
	Break
	Return

	Elect // true in one of the running threads of a subgroup or warp
	// The rest work on Args[0] across a subgroup. In a warp, Args[1] has a bit for
	// each of its threads. There, and in a shuffle, Args[0] is at most 32 bits wide.
	LaneReduce // by Combine
	LanePrefix // Subgroups: the sum over the earlier threads
	LaneScan   // Subgroups: likewise, and this one
	LaneAny
	LaneBallot  // word N of the bits of the lanes in which it holds
	ShuffleXor  // the value in lane ^ Args[2]
	ShuffleUp   // Warps: the value in lane - Args[2]
	ShuffleFrom // the value in lane Args[2]
)

// prune drops the instructions whose results nothing uses.
func prune(body []*Inst) []*Inst {
	keep := len(body)
	for i := len(body) - 1; i >= 0; i-- {
		in := body[i]
		if in.Op < Set && !in.Dst[0].live || in.Op == Set && !in.Args[0].live {
			continue
		}
		in.Else = prune(in.Else)
		in.Body = prune(in.Body)
		for _, arg := range in.Args {
			arg.live = true
		}
		for _, r := range in.Refs {
			r.Index.live = true
		}
		if in.Guard != nil {
			in.Guard.live = true
		}
		keep--
		body[keep] = in
	}
	return body[keep:]
}
