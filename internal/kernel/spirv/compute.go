package spirv

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/lower"
)

// byKind holds a choice for each kind of number.
type byKind[T any] struct{ signed, unsigned, float T }

func (c byKind[T]) of(t kernel.Type) T {
	switch {
	case t.IsFloat():
		return c.float
	case t.IsSigned():
		return c.signed
	default:
		return c.unsigned
	}
}

func always(op opcode) byKind[opcode] { return byKind[opcode]{op, op, op} }

// plain has the instructions that take their operands in order.
var plain = map[kernel.Op]byKind[opcode]{
	kernel.Add:      {opIAdd, opIAdd, opFAdd},
	kernel.Sub:      {opISub, opISub, opFSub},
	kernel.Mul:      {opIMul, opIMul, opFMul},
	kernel.Neg:      {opSNegate, opSNegate, opFNegate},
	kernel.Div:      always(opFDiv),
	kernel.TruncDiv: always(opUDiv),
	kernel.And:      always(opBitwiseAnd),
	kernel.Or:       always(opBitwiseOr),
	kernel.Xor:      always(opBitwiseXor),
	kernel.Not:      always(opNot),
	kernel.Shl:      always(opShiftLeftLogical),
	kernel.Shr:      always(opShiftRightLogical),
	kernel.Sar:      always(opShiftRightArithmetic),
	kernel.Eq:       {opIEqual, opIEqual, opFOrdEqual},
	kernel.Ne:       {opINotEqual, opINotEqual, opFUnordNotEqual},
	kernel.Lt:       {opSLessThan, opULessThan, opFOrdLessThan},
	kernel.Le:       {opSLessThanEqual, opULessThanEqual, opFOrdLessThanEqual},
	kernel.Select:   always(opSelect),
	lower.Get:       always(opLoad),
	lower.Quotient:  always(opFDiv),
}

var logical = map[kernel.Op]opcode{
	kernel.And: opLogicalAnd, kernel.Or: opLogicalOr, kernel.Xor: opLogicalNotEqual, kernel.Not: opLogicalNot, lower.Get: opLoad,
}

// extended has the like instructions of GLSL.std.450.
var extended = map[kernel.Op]byKind[uint32]{
	kernel.Abs:   {glslSAbs, glslSAbs, glslFAbs},
	kernel.Min:   {glslSMin, glslUMin, glslNMin},
	kernel.Max:   {glslSMax, glslUMax, glslNMax},
	kernel.Floor: {float: glslFloor},
	kernel.Ceil:  {float: glslCeil},
	kernel.Trunc: {float: glslTrunc},
	kernel.Sqrt:  {float: glslSqrt},
	kernel.Rsqrt: {float: glslInverseSqrt},
	kernel.Fma:   {float: glslFma},
	lower.Exp2:   {float: glslExp2},

	lower.RoughExp2:  {float: glslExp2},
	lower.RoughLog2:  {float: glslLog2},
	lower.RoughSin:   {float: glslSin},
	lower.RoughCos:   {float: glslCos},
	lower.RoughSqrt:  {float: glslSqrt},
	lower.RoughRsqrt: {float: glslInverseSqrt},
}

var acrossSubgroup = map[kernel.Combine]byKind[opcode]{
	kernel.CombineAdd: {opGroupNonUniformIAdd, opGroupNonUniformIAdd, opGroupNonUniformFAdd},
	kernel.CombineMin: {signed: opGroupNonUniformSMin, unsigned: opGroupNonUniformUMin},
	kernel.CombineMax: {signed: opGroupNonUniformSMax, unsigned: opGroupNonUniformUMax},
}

// compute writes an instruction that has one result and touches no memory.
func (e *emitter) compute(in *lower.Inst) uint32 {
	t, args := e.typeOf(in.Dst[0].Type), e.idsOf(in.Args)
	var id uint32
	if in.Op == kernel.Ne && in.Type.IsFloat() && args[0] == args[1] {
		return e.value(opIsNan, t, args[0])
	} else if op, ok := logical[in.Op]; ok && in.Type == kernel.Bool {
		id = e.value(op, t, args...)
	} else if ops, ok := plain[in.Op]; ok {
		id = e.value(ops.of(in.Type), t, args...)
	} else if ops, ok := extended[in.Op]; ok {
		id = e.value(opExtInst, t, append([]uint32{e.glsl, ops.of(in.Type)}, args...)...)
	} else {
		return e.special(in, t, args)
	}
	switch in.Op {
	case kernel.Add, kernel.Sub, kernel.Mul, kernel.Neg, kernel.Div, kernel.Fma, lower.Quotient:
		if in.Type.IsFloat() {
			e.decorate(id, decorNoContraction)
		}
	}
	return id
}

func (e *emitter) special(in *lower.Inst, t uint32, args []uint32) uint32 {
	word := e.scalar(base.U32)
	switch in.Op {
	case kernel.Convert:
		return e.value(conversion(in.Type, in.Dst[0].Type), t, args...)
	case kernel.Bitcast:
		if e.typeOf(in.Args[0].Type) == t {
			return args[0]
		}
		return e.value(opBitcast, t, args...)
	case lower.LowWord, lower.HighWord:
		return e.value(opCompositeExtract, t, e.value(opBitcast, e.vector(base.U32, 2), args...), uint32(in.Op-lower.LowWord))
	case lower.JoinWords:
		return e.join(t, args[0], args[1])
	case lower.MulHigh:
		return e.value(opCompositeExtract, t, e.value(opUMulExtended, e.unique(opTypeStruct, word, word), args...), 1)
	case lower.PackF16:
		return e.packHalves(t, []uint32{args[0], e.constant(kernel.F32, 0)})
	case lower.UnpackF16:
		return e.value(opCompositeExtract, t, e.value(opExtInst, e.vector(base.F32, 2), e.glsl, glslUnpackHalf2x16, args[0]), 0)
	case lower.Arg:
		id := e.argWord(in.N)
		if in.Type.Is64() {
			return e.join(t, id, e.argWord(in.N+4))
		} else if t != word {
			return e.value(opBitcast, t, id)
		}
		return id
	case kernel.LocalID:
		return e.value(opCompositeExtract, t, e.builtIn(builtInLocalInvocationID, 3), uint32(in.N))
	case kernel.GroupID:
		return e.value(opCompositeExtract, t, e.builtIn(builtInWorkgroupID, 3), uint32(in.N))
	default:
		return e.subgroup(in, t, args)
	}
}

func (e *emitter) subgroup(in *lower.Inst, t uint32, args []uint32) uint32 {
	e.require(capGroupNonUniform)
	how := groupReduce
	switch in.Op {
	case lower.SubgroupID:
		return e.builtIn(builtInSubgroupID, 1)
	case lower.SubgroupCount:
		return e.builtIn(builtInNumSubgroups, 1)
	case lower.Elect:
		return e.value(opGroupNonUniformElect, t, e.word(scopeSubgroup))
	case lower.LaneID:
		return e.builtIn(builtInLaneID, 1)
	case lower.LaneAny:
		e.require(capGroupNonUniformVote)
		return e.value(opGroupNonUniformAny, t, e.word(scopeSubgroup), args[0])
	case lower.LaneBallot:
		e.require(capGroupNonUniformBallot)
		return e.value(opCompositeExtract, t, e.value(opGroupNonUniformBallot, e.vector(base.U32, 4), e.word(scopeSubgroup), args[0]), uint32(in.N))
	case lower.ShuffleFrom:
		e.require(capGroupNonUniformShuffle)
		return e.value(opGroupNonUniformShuffle, t, e.word(scopeSubgroup), args[0], args[2])
	case lower.ShuffleXor:
		e.require(capGroupNonUniformShuffle)
		return e.value(opGroupNonUniformShuffleXor, t, e.word(scopeSubgroup), args[0], args[2])
	case lower.LaneScan:
		how = groupInclusiveScan
	case lower.LanePrefix:
		how = groupExclusiveScan
	}
	e.require(capGroupNonUniformArithmetic)
	return e.value(acrossSubgroup[in.Combine].of(in.Type), t, e.word(scopeSubgroup), how, args[0])
}

func conversion(from, to kernel.Type) opcode {
	switch {
	case from.IsFloat():
		return byKind[opcode]{opConvertFToS, opConvertFToU, opFConvert}.of(to)
	case to.IsFloat():
		return byKind[opcode]{signed: opConvertSToF, unsigned: opConvertUToF}.of(from)
	default:
		return byKind[opcode]{signed: opSConvert, unsigned: opUConvert}.of(from)
	}
}

func (e *emitter) join(t, low, high uint32) uint32 {
	return e.value(opBitcast, t, e.value(opCompositeConstruct, e.vector(base.U32, 2), low, high))
}

// builtIn loads an input of count words.
func (e *emitter) builtIn(which uint32, count int) uint32 {
	t := e.vector(base.U32, count)
	if e.builtIns[which] == 0 {
		id := e.variable(classInput, t)
		e.decorate(id, decorBuiltIn, which)
		e.builtIns[which], e.inputs = id, append(e.inputs, id)
	}
	return e.value(opLoad, t, e.builtIns[which])
}
