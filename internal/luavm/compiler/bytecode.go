package compiler

import (
	"reflect"

	lua "github.com/yuin/gopher-lua"
)

// Instruction is one word of gopher-lua's bytecode.
type Instruction uint32

const (
	// ConstantBit marks a B or C operand as a constant, not a register.
	ConstantBit = 1 << 8
	// Ours is set in the IsVarArg of a function that Compile made.
	Ours uint8 = 1 << 7

	maxBC   = 1<<9 - 1
	maxBx   = 1<<18 - 1
	maxJump = maxBx >> 1
)

// Op returns one of lua.OP_MOVE and its kin.
func (i Instruction) Op() int { return int(i >> 26) }

// A returns the first operand, most often the register of the result.
func (i Instruction) A() int { return int(i>>18) & 0xff }

// B returns the second operand.
func (i Instruction) B() int { return int(i) & maxBC }

// C returns the third operand.
func (i Instruction) C() int { return int(i>>9) & maxBC }

// Bx returns B and C read as one number.
func (i Instruction) Bx() int { return int(i) & maxBx }

// Jump returns Bx as a distance from the next instruction.
func (i Instruction) Jump() int { return i.Bx() - maxJump }

func encode(op, a, b, c int) uint32 { return uint32(op)<<26 | uint32(a<<18|c<<9|b) }

// setStringConstants fills the unexported copy of the constants in which
// gopher-lua's own loop looks up names.
func setStringConstants(proto *lua.FunctionProto) {
	texts := make([]string, len(proto.Constants))
	for i, constant := range proto.Constants {
		if text, ok := constant.(lua.LString); ok {
			texts[i] = string(text)
		}
	}
	field := reflect.ValueOf(proto).Elem().FieldByName("stringConstants")
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(texts))
}
