package spirv

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/lower"
)

// printers has the primitives that SPIR-V has an instruction for. Each sets the ids
// of its results.
var printers = map[*kernel.Primitive]func(*emitter, *lower.Inst){
	kernel.PopCount: onWords(func(e *emitter, t uint32, x []uint32) uint32 { return e.value(opBitCount, t, x[0]) }),
	kernel.LeadingZeros: onWords(func(e *emitter, t uint32, x []uint32) uint32 {
		return e.value(opISub, t, e.word(31), e.value(opExtInst, t, e.glsl, glslFindUMsb, x[0]))
	}),
	kernel.Dot4: onWords(func(e *emitter, t uint32, x []uint32) uint32 {
		e.extend(capDotProduct, "SPV_KHR_integer_dot_product")
		e.require(capDotProductPackedBytes)
		return e.value(opIAdd, t, e.value(opSDot, t, x[0], x[1], packedBytes), x[2])
	}),
	kernel.PackHalves: onWords((*emitter).packHalves),
	kernel.Fence: func(e *emitter, _ *lower.Inst) {
		e.code.add(opMemoryBarrier, e.word(scopeDevice), e.word(semanticsAcquireRelease|semanticsBuffers|semanticsWorkgroup))
	},
}

// packHalves rounds two F32 to a word of F16.
func (e *emitter) packHalves(t uint32, x []uint32) uint32 {
	pair := e.value(opCompositeConstruct, e.vector(base.F32, 2), x[0], x[1])
	return e.value(opBitcast, t, e.value(opFConvert, e.unique(opTypeVector, e.component(base.F16), 2), pair))
}

// onWords prints a primitive whose one result is a 32-bit integer.
func onWords(write func(e *emitter, t uint32, args []uint32) uint32) func(*emitter, *lower.Inst) {
	return func(e *emitter, in *lower.Inst) {
		e.values[in.Dst[0].ID] = write(e, e.scalar(base.U32), e.idsOf(in.Args))
	}
}

func (e *emitter) call(in *lower.Inst) {
	if write := printers[in.Primitive]; write != nil {
		write(e, in)
	} else {
		e.err = base.Errorf(base.Unsupported, "Vulkan has no %s", in.Primitive.Name)
	}
}
