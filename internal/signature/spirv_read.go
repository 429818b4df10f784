package signature

import (
	"bytes"
	_ "embed" // the table of operands
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
)

// The opcodes that are read for their meaning.
const (
	opName                  = 5
	opMemberName            = 6
	opLine                  = 8
	opExtension             = 10
	opExtInst               = 12
	opMemoryModel           = 14
	opEntryPoint            = 15
	opExecutionMode         = 16
	opCapability            = 17
	opTypeBool              = 20
	opTypeInt               = 21
	opTypeFloat             = 22
	opTypeVector            = 23
	opTypeMatrix            = 24
	opTypeArray             = 28
	opTypeRuntimeArray      = 29
	opTypeStruct            = 30
	opTypePointer           = 32
	opTypeForwardPointer    = 39
	opConstantTrue          = 41
	opConstantFalse         = 42
	opConstant              = 43
	opConstantComposite     = 44
	opConstantNull          = 46
	opSpecConstantTrue      = 48
	opSpecConstantFalse     = 49
	opSpecConstant          = 50
	opSpecConstantComposite = 51
	opSpecConstantOp        = 52
	opFunction              = 54
	opFunctionParameter     = 55
	opFunctionEnd           = 56
	opVariable              = 59
	opDecorate              = 71
	opMemberDecorate        = 72
	opGroupDecorate         = 74
	opGroupMemberDecorate   = 75
	opLabel                 = 248
	opBranch                = 249
	opUnreachable           = 255
	opNoLine                = 317
	opExecutionModeID       = 331
	opUntypedVariable       = 4418
)

const (
	spirvMagic  = 0x07230203
	headerWords = 5
	// maxIDBound is the universal limit of the SPIR-V specification.
	maxIDBound = 4194303
	// maxGlobals bounds the instructions outside functions, which are all kept.
	maxGlobals     = 1 << 21
	modelGLCompute = 5
)

// otherTerminators end a block, as the opcodes from opBranch to opUnreachable do.
var otherTerminators = []uint32{4416, 4448, 4449, 5121, 5294}

//go:embed spirv_operands.txt
var operandTable string

// operandPatterns maps each opcode to its pattern in operandTable.
var operandPatterns = sync.OnceValue(func() map[uint32]string {
	patterns := map[uint32]string{}
	for line := range strings.Lines(operandTable) {
		if line[0] == '#' {
			continue
		}
		fields := strings.Fields(line)
		for _, span := range fields[1:] {
			from, to, _ := strings.Cut(span, "-")
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(to)
			for op := first; op <= max(first, last); op++ {
				patterns[uint32(op)] = strings.TrimPrefix(fields[0], "-")
			}
		}
	}
	return patterns
})

// instruction has as many operands as its opcode needs.
type instruction struct {
	op       uint32
	operands []uint32
}

type entryPoint struct {
	model, function uint32
	name            string
}

// SPIRV is a module whose structure is sound. It does not change once read.
type SPIRV struct {
	// Code is the module in little-endian order.
	Code []byte
	// Version is 0x10500 for SPIR-V 1.5.
	Version      int
	Capabilities []uint32
	Extensions   []string

	entries []entryPoint
	// globals are the instructions outside functions.
	globals []instruction
	// uses lists, for each function, the ids that it mentions.
	uses map[uint32][]uint32
}

// ReadSPIRV checks the structure of a module of either byte order: that every
// instruction and function is whole, and that every id in use is defined once.
func ReadSPIRV(code []byte) (*SPIRV, error) {
	words, err := spirvWords(code)
	if err != nil {
		return nil, err
	}
	r := spirvReader{
		SPIRV:   &SPIRV{Version: int(words[1]), uses: map[uint32][]uint32{}},
		defined: make([]bool, words[3]),
	}
	for at := headerWords; at < len(words); {
		op, count := words[at]&0xffff, int(words[at]>>16)
		if count == 0 || count > len(words)-at {
			return nil, malformed("the SPIR-V is cut off or damaged: the instruction at word %d has %d words, and %d remain", at, count, len(words)-at)
		}
		if err := r.read(instruction{op, words[at+1 : at+count]}, at); err != nil {
			return nil, err
		}
		at += count
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	r.Code = make([]byte, 0, len(code))
	for _, w := range words {
		r.Code = binary.LittleEndian.AppendUint32(r.Code, w)
	}
	return r.SPIRV, nil
}

// spirvWords splits code into words and checks the header.
func spirvWords(code []byte) ([]uint32, error) {
	var order binary.ByteOrder = binary.LittleEndian
	if len(code) >= 4 && binary.BigEndian.Uint32(code) == spirvMagic {
		order = binary.BigEndian
	}
	if len(code) >= 4 && order.Uint32(code) != spirvMagic {
		return nil, malformed("this is not binary SPIR-V: it starts with %q, want the number %#08x", code[:4], spirvMagic)
	}
	if len(code) < 4*headerWords || len(code)%4 != 0 {
		return nil, malformed("the SPIR-V is cut off: got %d bytes, want a multiple of 4 and at least %d", len(code), 4*headerWords)
	}
	words := make([]uint32, len(code)/4)
	for i := range words {
		words[i] = order.Uint32(code[4*i:])
	}
	if words[1]&0xffff00ff != 0x10000 || words[3] > maxIDBound || words[4] != 0 {
		return nil, malformed("the SPIR-V header is damaged: got the version %#x, the id bound %d and the schema %d, want 1.x, at most %d and 0", words[1], words[3], words[4], maxIDBound)
	}
	return words, nil
}

// spirvReader is the state between two instructions.
type spirvReader struct {
	*SPIRV
	defined      []bool
	function     uint32 // 0 outside functions
	blocks       int    // of that function so far
	inBlock      bool
	memoryModels int
}

func (r *spirvReader) read(in instruction, at int) error {
	pattern, known := operandPatterns()[in.op]
	if !known {
		return unsupported("the SPIR-V has the unknown opcode %d at word %d: it is damaged, or uses a very new extension", in.op, at)
	}
	result, ok := r.readOperands(pattern, in.operands)
	if !ok {
		return malformed("the SPIR-V is damaged: the instruction at word %d (opcode %d) has the wrong number of operands", at, in.op)
	}
	if strings.Contains(pattern, "r") {
		if result == 0 || uint64(result) >= uint64(len(r.defined)) || r.defined[result] {
			return malformed("the SPIR-V is damaged: word %d defines the id %d, want a new one from 1 to %d", at, result, len(r.defined)-1)
		}
		r.defined[result] = true
	}
	if !r.place(in, result) {
		return malformed("the SPIR-V is damaged: the instruction at word %d (opcode %d) is out of place", at, in.op)
	}
	if len(r.globals) > maxGlobals {
		return base.Invalidf("the SPIR-V has more than %d instructions outside functions", maxGlobals)
	}
	return nil
}

// readOperands notes the ids in use, and reports whether words fit pattern.
func (r *spirvReader) readOperands(pattern string, words []uint32) (result uint32, ok bool) {
	uses := r.uses[r.function]
	for _, kind := range pattern {
		n := 1
		switch {
		case kind == '.':
			n = len(words)
		case kind == 'I':
			n, uses = len(words), append(uses, words...)
		case len(words) == 0:
			return 0, false
		case kind == 't' || kind == 'i':
			uses = append(uses, words[0])
		case kind == 'r':
			result = words[0]
		case kind == 's':
			if n = slices.IndexFunc(words, func(w uint32) bool { return w>>24 == 0 }) + 1; n == 0 {
				return 0, false
			}
		}
		words = words[n:]
	}
	r.uses[r.function] = uses
	return result, len(words) == 0
}

// place follows functions and blocks, and reports whether in may stand here.
func (r *spirvReader) place(in instruction, result uint32) bool {
	between := r.function != 0 && !r.inBlock
	switch {
	case in.op == opFunction:
		outside := r.function == 0
		r.function, r.blocks = result, 0
		r.uses[result] = []uint32{}
		return outside
	case in.op == opFunctionEnd:
		r.function = 0
		return between && r.blocks > 0
	case in.op == opFunctionParameter:
		return between && r.blocks == 0
	case in.op == opLabel:
		r.inBlock = true
		r.blocks++
		return between
	case in.op >= opBranch && in.op <= opUnreachable || slices.Contains(otherTerminators, in.op):
		inside := r.inBlock
		r.inBlock = false
		return inside
	case r.function != 0:
		declares := in.op >= opMemoryModel && in.op <= opSpecConstantOp
		return r.inBlock && !declares || in.op == opLine || in.op == opNoLine || in.op == opExtInst
	}
	r.globals = append(r.globals, in)
	switch in.op {
	case opCapability:
		r.Capabilities = append(r.Capabilities, in.operands[0])
	case opExtension:
		r.Extensions = append(r.Extensions, spirvString(in.operands))
	case opMemoryModel:
		r.memoryModels++
	case opEntryPoint:
		r.entries = append(r.entries, entryPoint{in.operands[0], in.operands[1], spirvString(in.operands[2:])})
	}
	return true
}

func (r *spirvReader) finish() error {
	const damaged = "the SPIR-V is cut off or damaged: "
	switch {
	case r.function != 0:
		return malformed(damaged + "its last function does not end")
	case len(r.Capabilities) == 0 || r.memoryModels != 1:
		return malformed(damaged+"it has %d capabilities and %d memory models, want at least one and exactly one", len(r.Capabilities), r.memoryModels)
	case len(r.entries) == 0:
		return malformed(damaged + "it has no entry point")
	}
	for _, entry := range r.entries {
		if entry.function == 0 || r.uses[entry.function] == nil {
			return malformed(damaged+"the entry point %q has no function", entry.name)
		}
	}
	for _, ids := range r.uses {
		for _, id := range ids {
			if uint64(id) >= uint64(len(r.defined)) || !r.defined[id] {
				return malformed(damaged+"the id %d is used and never defined", id)
			}
		}
	}
	if len(r.Entries()) == 0 {
		return malformed("the SPIR-V has no compute entry point: %q has the execution model %d, want GLCompute", r.entries[0].name, r.entries[0].model)
	}
	return nil
}

// Entries names the compute entry points.
func (m *SPIRV) Entries() (names []string) {
	for _, entry := range m.entries {
		if entry.model == modelGLCompute {
			names = append(names, entry.name)
		}
	}
	return names
}

// reach returns the ids that the functions, and those they call, mention.
func (m *SPIRV) reach(functions ...uint32) map[uint32]bool {
	seen := map[uint32]bool{}
	for len(functions) > 0 {
		id := functions[0]
		functions = functions[1:]
		if !seen[id] {
			seen[id] = true
			functions = append(functions, m.uses[id]...)
		}
	}
	return seen
}

func spirvString(words []uint32) string {
	var text []byte
	for _, w := range words {
		text = binary.LittleEndian.AppendUint32(text, w)
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}
