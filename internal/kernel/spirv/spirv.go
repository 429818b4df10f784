// Package spirv writes a kernel as SPIR-V 1.3, for Vulkan 1.1 and later. Only the matrices of a
// whole group need a later one.
package spirv

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/lower"
)

// Target is a Vulkan device.
type Target struct {
	Version         int             // the newest SPIR-V that it takes, as 0x10500 for 1.5
	Features        map[string]bool // by the names that scripts see
	Capabilities    []uint32        // that a module may declare
	Extensions      []string        // of SPIR-V
	FullSubgroups   bool            // a pipeline can ask for them
	SharedAtomics64 bool            // the feature atomic_i64 holds for shared memory too
	SubgroupSize    int             // as the device reports it
	PushBytes       int             // the limit on push constants
	SharedBytes     int             // the limit on shared memory, or 0
	// These say whose driver it is, and so how far its arithmetic can be trusted.
	NVIDIA, Software bool
}

// Output is a module with one kernel, whose arguments follow Layout(false, false).
// Each binding must hold at least one element, even that of an empty buffer: a
// dropped load reads the first.
type Output struct {
	Code  []byte
	Entry string
	// Shared is the bytes of shared memory that it declares.
	Shared int
	// FullSubgroups says that the pipeline must ask for them.
	FullSubgroups bool
	// BindingUnit, unless it is 0, is what the bytes of each binding must be a multiple of.
	BindingUnit int
	// ArgsInBuffer says that the argument block is too large for push constants,
	// and is a storage buffer at the binding after the launch's last buffer.
	ArgsInBuffer bool
}

const (
	entryName   = "main"
	uniformFlow = "SPV_KHR_subgroup_uniform_control_flow"
)

type emitter struct {
	module
	target  Target
	program *lower.Program
	out     *Output

	values        []uint32 // by the Value's ID
	glsl          uint32
	args          uint32
	views         map[viewKey]view
	matrices      map[*kernel.Matrix]uint32
	callee        callee
	functionTypes map[string]uint32
	// explicit says that the module has Vulkan's memory model, as cooperative matrices need.
	explicit bool
	builtIns map[uint32]uint32
	inputs   []uint32
	lines    lower.Lines
	files    []uint32 // the id of each of its names
	// open says that the current block still lacks its last instruction.
	open    bool
	loopEnd uint32
	err     error
}

// Emit translates a specialized kernel. It fails with Unsupported when the kernel
// computes in a type that the device lacks. A kernel's Subgroup must be 1, or the size that
// its pipeline has.
func Emit(k *kernel.Kernel, t Target) (*Output, error) {
	if t.Version < version {
		return nil, base.Errorf(base.Unsupported, "kernel %s: the device takes SPIR-V %d.%d, want at least 1.3 (Vulkan 1.1) for a Lua kernel",
			base.Quote(k.Name), t.Version>>16, t.Version>>8&0xff)
	}
	options := lower.Options{LaneCount: t.SubgroupSize, Fuses: t.NVIDIA, Software: t.Software, GoodExp2: t.NVIDIA, PackPairs: true}
	options.PackF16 = t.NVIDIA && slices.Contains(t.Capabilities, capFloat16) && slices.Contains(t.Capabilities, capRoundingModeRTE)
	options.AtomicAdds = map[base.DType]bool{base.F32: t.Features["atomic_f32"], base.F64: t.Features["atomic_f64"]}
	options.OnlyInWords = map[base.DType]bool{}
	for elem, feature := range storageFeatures {
		options.OnlyInWords[elem] = !t.Features[feature]
	}
	options.Dot4 = slices.Contains(t.Capabilities, capDotProductPackedBytes)
	options.Has = func(feature string) bool { return t.Features[feature] }
	options.FullSubgroups, options.Rejoins = t.FullSubgroups, t.Software || slices.Contains(t.Extensions, uniformFlow)
	row := k.Block[0]
	if k.Subgroup > 1 {
		row, options.LaneCount = k.Threads(), k.Subgroup
	}
	// Mesa 22's lavapipe, whose subgroups have up to 16 lanes, miscounts them unless
	// each row of the group is a whole number of them.
	if size := options.LaneCount; t.Features["subgroups"] && (size > 16 || size > 0 && row%size == 0) {
		options.Lanes = lower.Subgroups
	}
	out, err := emit(k, t, options)
	if options.NoSpareShared = err == nil && t.SharedBytes > 0 && out.Shared > t.SharedBytes; options.NoSpareShared {
		return emit(k, t, options)
	}
	return out, err
}

func emit(k *kernel.Kernel, t Target, options lower.Options) (*Output, error) {
	p, err := lower.Kernel(k, options)
	if err != nil {
		return nil, err
	}
	e := &emitter{
		module: module{version: version, declared: map[declaration]uint32{}, capabilities: []uint32{capShader}},
		target: t, program: p, out: &Output{Entry: entryName, ArgsInBuffer: p.Layout.Size > t.PushBytes, FullSubgroups: p.FullSubgroups},
		values: make([]uint32, p.Values), views: map[viewKey]view{}, builtIns: map[uint32]uint32{},
		matrices: map[*kernel.Matrix]uint32{}, functionTypes: map[string]uint32{},
		explicit: kernel.CallsAny(k.Body, func(call *kernel.Intrinsic) bool { return len(call.Matrices) > 0 }),
	}
	if e.function(k); e.err != nil {
		return nil, e.err
	}
	if feature := e.missingFeature(); feature != "" {
		return nil, base.Errorf(base.Unsupported, "kernel %s uses %s, a feature that this device lacks", base.Quote(k.Name), feature)
	}
	e.out.Code = e.bytes()
	return e.out, nil
}

func (e *emitter) missingFeature() string {
	var needed []string
	if slices.Contains(e.capabilities, capFloat64) {
		needed = append(needed, "f64")
	}
	if slices.Contains(e.capabilities, capInt64) {
		needed = append(needed, "i64")
	}
	if slices.Contains(e.capabilities, capInt64Atomics) {
		needed = append(needed, "atomic_i64")
	}
	for _, feature := range needed {
		if !e.target.Features[feature] {
			return feature
		}
	}
	return ""
}

var storageFeatures = map[base.DType]string{
	base.I8: "i8", base.U8: "i8", base.I16: "i16", base.U16: "i16", base.F16: "f16", base.BF16: "bf16",
	base.Bool: "i8", base.F8E4M3: "i8", base.F8E5M2: "i8",
}

func (e *emitter) function(k *kernel.Kernel) {
	main, void := e.newID(), e.unique(opTypeVoid)
	e.glsl = e.newID()
	e.name(main, "lua_"+lower.Identifier(k.Name))
	e.locals.add(opFunction, void, main, controlNone, e.unique(opTypeFunction, void))
	e.locals.add(opLabel, e.newID())
	e.open = true
	e.declareArgs()
	for _, v := range e.program.Variables {
		e.values[v.ID] = e.variable(classFunction, e.typeOf(v.Type))
	}
	e.instructions(e.program.Body)
	e.code.add(opFunctionEnd)

	e.head.add(opExtInstImport, append([]uint32{e.glsl}, text("GLSL.std.450")...)...)
	model := modelGLSL450
	if e.explicit {
		model = modelVulkan
		e.extend(capVulkanMemoryModel, "SPV_KHR_vulkan_memory_model")
		e.require(capVulkanMemoryModelDevice)
	}
	addressing := addressingLogical
	if slices.Contains(e.capabilities, capPhysicalAddresses) {
		addressing = addressingPhysical
	}
	e.head.add(opMemoryModel, addressing, model)
	if e.version == groupsVersion {
		e.inputs = e.outside
	}
	e.head.add(opEntryPoint, slices.Concat([]uint32{modelGLCompute, main}, text(entryName), e.inputs)...)
	block := e.program.Block
	e.head.add(opExecutionMode, main, modeLocalSize, uint32(block[0]), uint32(block[1]), uint32(block[2]))
	if k.Subgroup > 1 && slices.Contains(e.target.Extensions, uniformFlow) {
		e.use(uniformFlow)
		e.head.add(opExecutionMode, main, modeSubgroupUniformFlow)
	}
	// Without these a driver may assume that no value is NaN, infinite or -0, and
	// may round toward zero.
	widths := []uint32{32, 64}
	if e.version == groupsVersion || e.target.NVIDIA {
		widths = append(widths, 16) // to which no other driver is asked to round
	}
	e.controlFloats(main, capSignedZeroInfNanPreserve, modeSignedZeroInfNanPreserve, widths)
	if e.target.NVIDIA {
		// Its f32 rounds to nearest unasked. Asked, it also rounds each Quotient correctly, in several times as many instructions.
		widths = widths[1:]
	}
	e.controlFloats(main, capRoundingModeRTE, modeRoundingModeRTE, widths)
}

// controlFloats sets a mode for each of the widths that is in use, if the device has it.
func (e *emitter) controlFloats(main, capability, mode uint32, widths []uint32) {
	for _, bits := range widths {
		_, used := e.declared[declaration{opTypeFloat, [5]uint32{bits}, 1}]
		if used && slices.Contains(e.target.Capabilities, capability) {
			e.extend(capability, "SPV_KHR_float_controls")
			e.head.add(opExecutionMode, main, mode, bits)
		}
	}
}

func (e *emitter) id(v *lower.Value) uint32 {
	if v.Const {
		return e.constant(v.Type, v.Bits)
	}
	return e.values[v.ID]
}

func (e *emitter) idsOf(values []*lower.Value) []uint32 {
	ids := make([]uint32, len(values))
	for i, v := range values {
		ids[i] = e.id(v)
	}
	return ids
}

// end gives the current block its last instruction, unless it has one.
func (e *emitter) end(op opcode, operands ...uint32) {
	if e.open {
		e.code.add(op, operands...)
	}
	e.open = false
}

func (e *emitter) begin(label uint32) {
	e.code.add(opLabel, label)
	e.open = true
	e.lines.Forget() // a line ends with its block
}

// locate says which line of the source the next instructions come from.
func (e *emitter) locate(in *lower.Inst) {
	file, moved := e.lines.Next(in)
	if !moved {
		return
	}
	if file == len(e.files) {
		e.files = append(e.files, e.newID())
		e.strings.add(opString, append([]uint32{e.files[file]}, text(e.lines.Files[file])...)...)
	}
	e.code.add(opLine, e.files[file], uint32(in.At.Line), 0)
}

// block writes body from label on, and then goes to next.
func (e *emitter) block(label uint32, body []*lower.Inst, next uint32) {
	e.begin(label)
	e.instructions(body)
	e.end(opBranch, next)
}

func (e *emitter) instructions(body []*lower.Inst) {
	for _, in := range body {
		e.locate(in)
		switch in.Op {
		case lower.If:
			e.branch(in)
		case lower.Loop:
			e.loop(in.Body)
		case lower.Break:
			e.end(opBranch, e.loopEnd)
		case lower.Return:
			e.end(opReturn)
		case lower.Barrier, lower.BufferBarrier:
			e.barrier(in)
		case lower.Call:
			e.call(in)
		case lower.Set:
			e.code.add(opStore, e.idsOf(in.Args)...)
		case lower.Load:
			e.load(in)
		case lower.Store:
			e.store(in)
		case lower.Atomic, lower.Peek:
			e.values[in.Dst[0].ID] = e.atomic(in)
		default:
			e.values[in.Dst[0].ID] = e.compute(in)
		}
	}
}

func (e *emitter) branch(in *lower.Inst) {
	if in.Args[0] == e.callee.opened {
		e.outline(in.Body)
		return
	}
	then, merge := e.newID(), e.newID()
	otherwise := merge
	if len(in.Else) > 0 {
		otherwise = e.newID()
	}
	e.code.add(opSelectionMerge, merge, controlNone)
	e.end(opBranchConditional, e.id(in.Args[0]), then, otherwise)
	e.block(then, in.Body, merge)
	if otherwise != merge {
		e.block(otherwise, in.Else, merge)
	}
	e.begin(merge)
}

// when runs what then writes where a Bool holds.
func (e *emitter) when(cond uint32, then func()) {
	first, merge := e.newID(), e.newID()
	e.code.add(opSelectionMerge, merge, controlNone)
	e.end(opBranchConditional, cond, first, merge)
	e.begin(first)
	then()
	e.end(opBranch, merge)
	e.begin(merge)
}

func (e *emitter) loop(body []*lower.Inst) {
	outer, header, first, again := e.loopEnd, e.newID(), e.newID(), e.newID()
	e.loopEnd = e.newID()
	e.end(opBranch, header)
	e.begin(header)
	control := controlFree
	if multiplies(body) {
		control = controlRolled // NVIDIA's driver would repeat it eight times, and run out of registers
	}
	e.code.add(opLoopMerge, e.loopEnd, again, control)
	e.end(opBranch, first)
	e.block(first, body, again)
	e.block(again, nil, header)
	e.begin(e.loopEnd)
	e.loopEnd = outer
}

func (e *emitter) barrier(in *lower.Inst) {
	semantics := semanticsAcquireRelease | semanticsWorkgroup
	if in.Op == lower.BufferBarrier {
		semantics |= semanticsBuffers
	}
	e.code.add(opControlBarrier, e.word(scopeWorkgroup), e.word(scopeWorkgroup), e.word(semantics))
}
