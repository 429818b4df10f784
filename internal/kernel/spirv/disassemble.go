package spirv

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Disassemble returns what Emit made as text that spirv-as can read. Anything
// that Emit does not make becomes a comment.
func Disassemble(code []byte) string {
	words := make([]uint32, len(code)/4)
	for i := range words {
		words[i] = binary.LittleEndian.Uint32(code[4*i:])
	}
	if len(words) < headerWords || words[0] != magic {
		return "; not SPIR-V\n"
	}
	d := &disassembler{floats: map[uint32]bool{}, names: map[uint32]string{}}
	fmt.Fprintf(&d.text, "; SPIR-V\n; Version: %d.%d\n", words[1]>>16, words[1]>>8&0xff)
	for words = words[headerWords:]; len(words) > 0; {
		size := int(words[0] >> 16)
		if size == 0 || size > len(words) {
			d.text.WriteString("; cut off\n")
			break
		}
		d.instruction(opcode(words[0]&0xffff), words[1:size])
		words = words[size:]
	}
	return d.text.String()
}

type disassembler struct {
	text   strings.Builder
	floats map[uint32]bool // the ids of float types
	// names has those of the scalar types and the constants.
	names map[uint32]string
}

func (d *disassembler) id(id uint32) string {
	if name := d.names[id]; name != "" {
		return "%" + name
	}
	return fmt.Sprintf("%%%d", id)
}

func (d *disassembler) instruction(op opcode, words []uint32) {
	f, known := forms[op]
	if !known || f.operands == "" && len(words) > 0 {
		fmt.Fprintf(&d.text, "; instruction %d %v\n", op, words)
		return
	}
	value := d.learn(op, words)
	result, parts := "", []string{f.name}
	for i := 0; len(words) > 0; i++ {
		letter, part, used := f.operands[min(i, len(f.operands)-1)], "", 1
		if op == opDecorate && i == 2 && parts[len(parts)-1] == enumerants['D'][decorBuiltIn] {
			letter = 'B'
		}
		switch {
		case letter == 'r':
			result = d.id(words[0]) + " ="
		case letter == 't', letter == 'i':
			part = d.id(words[0])
		case letter == 's':
			part, used = quoted(words)
		case value != "":
			part, used = value, len(words)
		case enumerants[letter][words[0]] != "":
			part = enumerants[letter][words[0]]
		default:
			part = fmt.Sprint(words[0])
		}
		if part != "" {
			parts = append(parts, part)
		}
		words = words[used:]
	}
	fmt.Fprintf(&d.text, "%16s %s\n", result, strings.Join(parts, " "))
}

// learn names a scalar type or a constant, and returns a constant's value.
func (d *disassembler) learn(op opcode, words []uint32) (value string) {
	switch {
	case op == opTypeBool && len(words) == 1:
		d.names[words[0]] = "bool"
	case op == opTypeInt && len(words) == 3:
		d.names[words[0]] = fmt.Sprintf("%c%d", "ui"[words[2]&1], words[1])
	case op == opTypeFloat && len(words) == 2:
		d.names[words[0]], d.floats[words[0]] = fmt.Sprintf("f%d", words[1]), true
	case op == opConstant && len(words) >= 3:
		value = number(words[2:], d.floats[words[0]])
		spelling := strings.NewReplacer("-", "n", ".", "_", "+", "", "!", "", " ", "_")
		d.names[words[1]] = d.names[words[0]] + "_" + spelling.Replace(value)
	}
	return value
}

// number writes a constant. An infinity or a NaN is written as its raw words.
func number(words []uint32, float bool) string {
	bits, size := uint64(words[0]), 32
	v, raw := float64(math.Float32frombits(words[0])), fmt.Sprintf("!%#x", words[0])
	if len(words) > 1 {
		bits, size = bits|uint64(words[1])<<32, 64
		v, raw = math.Float64frombits(bits), fmt.Sprintf("%s !%#x", raw, words[1])
	}
	switch {
	case !float:
		return strconv.FormatUint(bits, 10)
	case math.IsNaN(v) || math.IsInf(v, 0):
		return raw
	default:
		return strconv.FormatFloat(v, 'g', -1, size)
	}
}

// quoted decodes a string operand, and says how many words it took.
func quoted(words []uint32) (text string, used int) {
	var s []byte
	for _, w := range words {
		s = binary.LittleEndian.AppendUint32(s, w)
		if used++; w>>24 == 0 {
			break
		}
	}
	return strconv.Quote(strings.TrimRight(string(s), "\x00")), used
}
