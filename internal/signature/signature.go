// Package signature lays out any kernel's arguments, and reads a native kernel's parameters from its code.
// The text that a script gives for a Lua kernel is read by base.ParseSignature.
package signature

import (
	"fmt"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Kind says what a parameter takes.
type Kind uint8

// The kinds of parameter.
const (
	// Buffer takes a buffer.
	Buffer Kind = iota
	// Scalar takes a number of Type.
	Scalar
	// Bool takes a boolean, 0 or 1, stored as the unsigned Type.
	Bool
	// Composite takes a table or bytes: a vector, matrix, array or struct.
	Composite
	// Opaque is Size bytes whose type the format does not record. It takes those
	// bytes, or a buffer if Size is 8; a number needs the signature option.
	Opaque
)

// Param is one parameter of a native kernel.
type Param struct {
	Name string // empty where the format has none
	// Aliases are the other names of a SPIR-V buffer: its block's, its only
	// member's, and those of other declarations of the same binding.
	Aliases []string
	Kind    Kind
	// Type is a scalar's type or a buffer's element type; base.NoType for a buffer
	// that any type fits.
	Type base.DType
	// AnySign says that the format does not record whether the integer Type is
	// signed, so both ranges fit. Type is then the signed one.
	AnySign bool
	// MaybeBuffer marks a 64-bit integer Scalar that may as well be an address,
	// so that a buffer fits too.
	MaybeBuffer bool
	// Offset and Size locate a value in the argument block: for CUDA any
	// parameter, for SPIR-V a push constant.
	Offset, Size int

	// Pointer marks a U64 Scalar that is declared as an address, and Target is then the
	// type of the numbers there, or base.NoType.
	Pointer bool
	Target  base.DType

	// ReadOnly is set for a buffer or a Pointer that the kernel declares it will not write.
	ReadOnly bool
	// MinBytes is the size of the part of a buffer's block that has a fixed size.
	MinBytes int64
	// Set, Binding, Element and Uniform place a SPIR-V buffer.
	Set, Binding, Element int
	Uniform               bool

	// Members are a Composite's parts in order, with offsets from the start of the
	// argument block. It is empty where the layout is not known, and then only
	// bytes fit.
	Members []Param
	// Table, where a Buffer also takes a table for its contents, is their layout from the offset 0.
	// Unless Stride is 0 they are any number of those, so many bytes apart.
	Table  *Param
	Stride int
}

// String describes what p takes, such as "const f32[]" or "16 bytes".
func (p Param) String() string {
	switch {
	case p.Kind == Buffer && p.Type == base.NoType:
		return "a buffer"
	case p.Kind == Buffer || p.Kind == Scalar:
		return base.ParamType{Type: p.Type, Buffer: p.Kind == Buffer, Const: p.Kind == Buffer && p.ReadOnly}.String()
	case p.Kind == Bool:
		return "a boolean"
	default:
		return fmt.Sprintf("%d bytes", p.Size)
	}
}

// TakesAddress reports whether a buffer fits the CUDA parameter p.
func (p *Param) TakesAddress() bool {
	return p.Kind == Buffer || p.MaybeBuffer || p.Kind == Opaque && p.Size == 8
}

// HoldsAddress reports whether p is a number that can be an address.
func (p *Param) HoldsAddress() bool { return p.Kind == Scalar && (p.Type == base.U64 || p.MaybeBuffer) }

func (p *Param) hasPointer() bool {
	return slices.ContainsFunc(p.leaves(nil), func(leaf *Param) bool { return leaf.Pointer })
}

// Kernel is what an entry point asks of its caller.
type Kernel struct {
	Entry  string
	Params []Param
	// ArgBytes is the end of the last value in the argument block.
	ArgBytes int
	// Block is the group size that the code fixes, or zero.
	Block [3]int
	// MaxThreads is the largest group that the code allows, or 0.
	MaxThreads int
	// Shared counts the bytes of shared memory that the code declares.
	Shared int
	// Cluster is the groups of a CUDA cluster where the code fixes them, or zero.
	Cluster [3]int
	// SyncsGrid says that a cubin's kernel needs a cooperative launch.
	SyncsGrid bool
}

// CUDAModule describes PTX or a cubin.
type CUDAModule struct {
	// Arch is the compute capability that it was made for, as 90 for sm_90, and
	// Suffix is "a" for code that suits only that one, or "f" for its family.
	Arch   int
	Suffix string
	// ISA is the version of PTX, as 87 for 8.7, or 0 for a cubin.
	ISA     int
	Kernels []Kernel
	// Variables are the __constant__ and __device__ ones, named by their symbols, each at the offset 0.
	// An array is Opaque, and has its elements' Type where that is known.
	Variables []Param
}

// ErrNoKernel is the error for sound PTX or a sound cubin that has no entry.
var ErrNoKernel = malformed("it has no kernel")

const (
	// maxArgBytes bounds an argument block. It is twice what any device takes.
	maxArgBytes = 1 << 16
	// maxKernels bounds the kernels of PTX or a cubin, and PTX's variables
	// outside functions.
	maxKernels = 1 << 16
	// maxDepth bounds the nesting of types and of the values given for them.
	maxDepth = 255
	// huge is where sizes saturate. It is past every limit, and fits any int.
	huge = 1 << 30
)

// times multiplies sizes without overflow.
func times[T int | int64](a, b, most T) T {
	if a != 0 && b > most/a {
		return most
	}
	return a * b
}

// intType returns the integer type of a size in bytes, or base.NoType.
func intType(size int, signed bool) base.DType {
	for t := base.I8; t <= base.U64; t++ {
		if t.Size() == size && t.IsSigned() == signed {
			return t
		}
	}
	return base.NoType
}

// floatType returns the IEEE type of a size in bytes, or base.NoType.
func floatType(size int) base.DType {
	return map[int]base.DType{2: base.F16, 4: base.F32, 8: base.F64}[size]
}

// malformed is the error for code that is not of the format that it claims.
func malformed(format string, args ...any) error {
	return base.Errorf(base.Compile, format, args...)
}

func unsupported(format string, args ...any) error {
	return base.Errorf(base.Unsupported, format, args...)
}
