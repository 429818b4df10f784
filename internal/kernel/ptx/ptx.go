// Package ptx writes a kernel as PTX, which the CUDA driver compiles by itself.
package ptx

import (
	"fmt"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/lower"
)

// Target is a card under a driver.
type Target struct {
	Arch    int // the compute capability, as 90 for sm_90
	Version int // the newest CUDA that the driver supports, as 13000 for 13.0
}

// Output is a module with one kernel. Its one parameter is the argument block of
// Layout(true, false).
type Output struct {
	Text  string
	Entry string
	// Shared is the bytes of shared memory that it uses. Dynamic is those that a launch
	// must ask for: all of them, if they are more than a kernel may declare.
	Shared, Dynamic int
	// Overlaps says that it may be launched while the kernel before it ends.
	Overlaps bool
}

// dialect is a level of PTX, which serves all later cards and drivers too.
type dialect struct {
	arch, cuda int
	isa        string
	argBytes   int
}

// warpgroupDialects serve only their own architecture.
var warpgroupDialects = []dialect{{90, 12010, "8.1", 32764}, {90, 12000, "8.0", 4096}}

// dialects lists the levels that add something of use, the newest first.
var dialects = []dialect{
	{90, 12010, "8.1", 32764},
	{90, 11080, "7.8", 4096}, // griddepcontrol
	{80, 12010, "8.1", 32764},
	{80, 11000, "7.0", 4096}, // redux, bf16
	{75, 12010, "8.1", 32764},
	{75, 10020, "6.5", 4096}, // mma, ldmatrix
	{70, 12010, "8.1", 32764},
	{70, 9020, "6.2", 4096}, // threads of a warp run independently
	{50, 9020, "6.2", 4096},
}

// dialect picks the oldest PTX that has all that the target offers this kernel.
func (t Target) dialect(argBytes int, warpgroups bool) (dialect, error) {
	var chosen dialect
	most, list := 0, dialects
	if warpgroups {
		list = warpgroupDialects
	}
	for _, d := range list {
		if d.arch > t.Arch || d.cuda > t.Version || warpgroups && d.arch != t.Arch {
			continue
		}
		most = max(most, d.argBytes)
		if argBytes <= d.argBytes && d.arch >= chosen.arch {
			chosen = d
		}
	}
	switch {
	case most == 0:
		return chosen, base.Errorf(base.Unsupported, "got a card of sm_%d under CUDA %d.%d, want at least sm_50 and CUDA 9.2 for a Lua kernel",
			t.Arch, t.Version/1000, t.Version%1000/10)
	case argBytes > most:
		return chosen, base.Errorf(base.Unsupported, "got parameters of %d bytes, want at most %d on this card and driver", argBytes, most)
	}
	return chosen, nil
}

const warpSize = 32

// Emit translates a specialized kernel.
func Emit(k *kernel.Kernel, t Target) (*Output, error) {
	warpgroups := kernel.CallsAny(k.Body, func(call *kernel.Intrinsic) bool { return call.Op.Feature == kernel.WarpgroupFeature })
	d, err := t.dialect(k.Layout(true, false).Size, warpgroups)
	if err != nil {
		return nil, base.Prefix(err, "kernel %s", base.Quote(k.Name))
	}
	if k.Subgroup != 0 && k.Subgroup != warpSize {
		return nil, base.Errorf(base.Unsupported, "got subgroups of %d, but CUDA's have %d threads", k.Subgroup, warpSize)
	}
	p, err := lower.Kernel(k, lower.Options{
		Addresses: true, Strict: true, PackF16: true, PackBF16: d.arch >= 80, PackPairs: d.arch >= 80, Dot4: d.arch >= 70,
		AtomicAdds: map[base.DType]bool{base.F32: true, base.F64: d.arch >= 70, base.F16: d.arch >= 80, base.BF16: d.arch >= 90},
		Lanes:      lower.Warps, WarpReduce: d.arch >= 80, Votes: true, Rejoins: true, Has: t.Has,
	})
	if err != nil {
		return nil, err
	}
	out := &Output{Entry: "lua_" + lower.Identifier(k.Name), Overlaps: d.arch >= 90 && !k.Patient}
	e := &emitter{names: make([]string, p.Values), depth: 1, arch: d.arch}
	pool := layOutShared(p.Memories)
	out.Shared = pool.size
	for _, m := range p.Memories {
		e.declare(m, pool)
	}
	if d.arch >= 90 {
		e.overlap(p.Layout.Size, pool.size >= muchShared)
	}
	if e.instructions(p.Body); e.err != nil {
		return nil, e.err
	}

	var text strings.Builder
	arch := fmt.Sprint("sm_", d.arch)
	if warpgroups {
		arch = kernel.WarpgroupFeature
	}
	fmt.Fprintf(&text, ".version %s\n.target %s\n.address_size 64\n\n", d.isa, arch)
	if pool.dynamic() {
		out.Dynamic = pool.size
		fmt.Fprintf(&text, ".extern .shared .align %d .b8 %s[];\n\n", pool.align, poolName)
	}
	fmt.Fprintf(&text, ".visible .entry %s(.param .align 8 .b8 args[%d])\n", out.Entry, p.Layout.Size)
	fmt.Fprintf(&text, ".reqntid %d, %d, %d\n", k.Block[0], k.Block[1], k.Block[2])
	if k.Registers > 0 {
		fmt.Fprintf(&text, ".maxnreg %d\n", k.Registers)
	}
	text.WriteString("{\n\t.reg .b16 %h;\n")
	for i, class := range classes {
		fmt.Fprintf(&text, "\t.reg .%s %s<%d>;\n", class.kind, class.prefix, e.registers[i]+1)
	}
	text.WriteString(e.text.String())
	text.WriteString("}\n")
	for i, name := range e.lines.Files {
		fmt.Fprintf(&text, ".file %d \"%s\"\n", i+1, name)
	}
	out.Text = text.String()
	return out, nil
}

// earlyGroups is the largest grid that lets the next kernel start early. The signal
// halves the rate at which groups start, and a large grid gains nothing by it.
const earlyGroups = 2048

// muchShared is the shared memory from which a kernel signals only after its wait. Otherwise several such kernels pile up, and
// a later one's groups crowd onto whichever multiprocessors have room first, which takes it up to half as long again.
const muchShared = 8 << 10

// overlap lets the next kernel start, which waits in turn until this one has ended.
// Every thread waits first of all, so that end implies the end of all earlier ones.
func (e *emitter) overlap(argBytes int, late bool) {
	groups, axis, small := e.temporary(kernel.U32), e.temporary(kernel.U32), e.temporary(kernel.Bool)
	e.line("mov.u32", groups, "%nctaid.x")
	for _, name := range []string{"%nctaid.y", "%nctaid.z"} {
		e.line("mov.u32", axis, name)
		e.line("mul.lo.u32", groups, groups, axis)
	}
	// A kernel that starts early brings its arguments into the cache while it waits. Ptxas would read
	// them only afterwards, unless the signal seems to depend on them. A large grid feels each cycle here.
	const cacheLine, mostLines, andThenOr = 64, 4, "0xea"
	zero, word := e.temporary(kernel.U32), axis
	e.line("ld.param.u32", zero, fmt.Sprintf("[args+%d]", kernel.ArgZero))
	for at := min(argBytes, mostLines*cacheLine) - 4; at > kernel.ArgZero; at -= cacheLine {
		e.line("ld.param.u32", word, fmt.Sprintf("[args+%d]", at))
		e.line("lop3.b32", groups, word, zero, groups, andThenOr)
	}
	e.line("setp.le.u32", small, groups, fmt.Sprint(earlyGroups))
	signal := "@" + small + " griddepcontrol.launch_dependents"
	if !late {
		e.line(signal)
	}
	if e.line("griddepcontrol.wait"); late {
		e.line(signal)
	}
}

// classes are the kinds of register. Floats live in those of their width.
var classes = [...]struct{ kind, prefix string }{{"pred", "%p"}, {"b32", "%r"}, {"b64", "%d"}}

func classOf(t kernel.Type) int {
	switch {
	case t == kernel.Bool:
		return 0
	case t.Is64():
		return 2
	default:
		return 1
	}
}

// suffix is a type's name in an instruction.
func suffix(t kernel.Type) string {
	return [...]string{"pred", "s32", "u32", "s64", "u64", "f32", "f64"}[t]
}

// untyped is the suffix for an instruction that only moves bits.
func untyped(t kernel.Type) string { return classes[classOf(t)].kind }

type emitter struct {
	text      strings.Builder
	depth     int
	arch      int
	names     []string // of registers, by the value's ID
	registers [len(classes)]int
	bases     []string // the register with each memory's address
	labels    int
	lines     lower.Lines
	loopEnd   string
	err       error
}

func (e *emitter) line(instruction string, operands ...string) {
	for range min(e.depth, 12) {
		e.text.WriteByte('\t')
	}
	e.text.WriteString(instruction)
	if len(operands) > 0 {
		e.text.WriteByte(' ')
		e.text.WriteString(strings.Join(operands, ", "))
	}
	e.text.WriteString(";\n")
}

func (e *emitter) temporary(t kernel.Type) string {
	class := classOf(t)
	e.registers[class]++
	return fmt.Sprintf("%s%d", classes[class].prefix, e.registers[class])
}

// register returns the register of v, and loads a constant into a new one.
func (e *emitter) register(v *lower.Value) string {
	if v.Const {
		r := e.temporary(v.Type)
		e.line("mov."+suffix(v.Type), r, literal(v))
		return r
	}
	if e.names[v.ID] == "" {
		e.names[v.ID] = e.temporary(v.Type)
	}
	return e.names[v.ID]
}

// operand is register, but leaves a number as a literal.
func (e *emitter) operand(v *lower.Value) string {
	if v.Const && v.Type != kernel.Bool {
		return literal(v)
	}
	return e.register(v)
}

func (e *emitter) operands(values []*lower.Value) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = e.operand(v)
	}
	return names
}

func literal(v *lower.Value) string {
	switch {
	case v.Type == kernel.F32:
		return fmt.Sprintf("0f%08X", v.Bits)
	case v.Type == kernel.F64:
		return fmt.Sprintf("0d%016X", v.Bits)
	case v.Type == kernel.I32:
		return fmt.Sprint(int32(v.Bits))
	case v.Bits < 1<<16:
		return fmt.Sprint(v.Bits)
	default:
		return fmt.Sprintf("0x%X", v.Bits)
	}
}
