// Package signature reads the parameter lists of native kernels.
package signature

import "github.com/gorun-gpu/gorun/internal/base"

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
	Kind Kind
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

	// ReadOnly is set for a buffer that the kernel declares it will not write.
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
}
