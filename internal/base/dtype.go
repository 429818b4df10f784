package base

import "strings"

// DType is the type of a buffer's elements or of a scalar argument.
type DType uint8

// The element types. NoType stands for "not recorded".
const (
	NoType DType = iota
	I8
	U8
	I16
	U16
	I32
	U32
	I64
	U64
	F16
	BF16
	F32
	F64
)

var (
	dtypeNames = [...]string{"untyped", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"}
	dtypeSizes = [...]int{0, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8}
)

// DTypes lists the twelve element types.
func DTypes() []DType {
	return []DType{I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64}
}

// ParseDType reads a name such as "f32".
func ParseDType(name string) (DType, error) {
	for t := I8; t <= F64; t++ {
		if dtypeNames[t] == name {
			return t, nil
		}
	}
	return NoType, Invalidf("unknown type %s, want one of %s", Quote(name), strings.Join(dtypeNames[1:], " "))
}

// Valid reports whether t is one of the twelve element types.
func (t DType) Valid() bool { return t >= I8 && t <= F64 }

// String returns the type's name in scripts, such as "f32".
func (t DType) String() string {
	if !t.Valid() {
		return dtypeNames[NoType]
	}
	return dtypeNames[t]
}

// Size returns the bytes that one element takes.
func (t DType) Size() int {
	if !t.Valid() {
		return 0
	}
	return dtypeSizes[t]
}

// IsFloat reports whether t is a floating-point type.
func (t DType) IsFloat() bool { return t >= F16 && t <= F64 }

// IsSigned reports whether t is a signed integer type.
func (t DType) IsSigned() bool { return t == I8 || t == I16 || t == I32 || t == I64 }
