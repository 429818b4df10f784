package schedule

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/tensor"
	"github.com/gorun-gpu/gorun/kernels"
)

// usualBlock is the number of threads that a group has where the device allows it.
const usualBlock = 256

// quick is how many elements take no longer than a launch.
const quick = 1 << 18

// Kernel is a file of package kernels with its constants. Sizes and numbers are arguments, so one serves many shapes.
type Kernel struct {
	Name string
	// Key is equal for kernels that are the same.
	Key string
	// Block is 0 where the compiler chooses it, for tiles.
	Block int

	file      string
	constants table
	signature string
	// checked keeps the bounds checks, for a kernel whose indices are the user's data.
	checked, fastMath bool
	// patient is as in kernel.Kernel.
	patient bool
	// subgroup is the size that it needs, or 0.
	subgroup int
	// shared bounds the bytes of its own shared arrays, where it may run abreast of others.
	shared int
	// owners, unless it is empty, is equal for kernels in which the same thread stores each element. See tandem.go.
	owners string
	// host is set for a kernel of the kind that kernels/host.lua describes.
	host bool
}

var library = sync.OnceValues(func() (front.Library, error) { return front.NewLibrary(kernels.Sources) })

// Compile returns the kernel's IR.
func (k *Kernel) Compile() (*kernel.Kernel, error) {
	files, err := library()
	if err != nil {
		return nil, err
	}
	ir, err := files.Compile(k.file, k.signature, k.constants, front.Options{Name: k.Name, Unchecked: !k.checked, Scratch: k.host})
	if err != nil {
		return nil, err
	}
	for i := range ir.Sites {
		if site := &ir.Sites[i]; k.checked && strings.HasPrefix(site.Memory, "axis 0 of ") {
			site.Memory, site.File = "the axis", "" // as the fault for a bad index reads best
		}
	}
	if ir.FastMath, ir.Subgroup, ir.Solitary, ir.Patient = k.fastMath, k.subgroup, !k.host, k.patient; k.host {
		k.finishForHost(ir)
	}
	return ir, nil
}

// launch gathers a kernel's constants, and the arguments of its formulas.
type launch struct {
	*scheduler
	Kernel
	rest    []Arg
	numbers map[string]int // of the arguments in rest, from 1
	// astray has the arrays of which a formula reads another element than its own.
	astray map[int]bool
}

func (s *scheduler) newLaunch(file string, block int) *launch {
	return &launch{
		scheduler: s, Kernel: Kernel{Name: s.name, Block: block, file: file, constants: table{"BLOCK": block}},
		numbers: map[string]int{}, astray: map[int]bool{},
	}
}

// set gives the kernel constants.
func (l *launch) set(constants table) *launch {
	for name, v := range constants {
		if t, ok := v.(base.DType); ok {
			v = t.String()
		}
		l.constants[name] = v
	}
	return l
}

// argument returns the place of an argument among the kernel's `...`.
func (l *launch) argument(arg Arg) int {
	key := arg.key()
	if l.numbers[key] == 0 {
		l.rest = append(l.rest, arg)
		l.numbers[key] = len(l.rest)
	}
	return l.numbers[key]
}

// run adds a step, unless it would never run. The kernel's named arguments are each an Arg, a
// size or an int.
func (l *launch) run(groups tensor.Size, named ...any) {
	if groups.Max() <= 0 {
		return
	}
	args := make([]Arg, len(named), len(named)+len(l.rest))
	for i, arg := range named {
		switch arg := arg.(type) {
		case int:
			args[i] = sizeArg(tensor.Fixed(arg))
		case tensor.Size:
			args[i] = sizeArg(arg)
		default:
			args[i] = arg.(Arg)
		}
	}
	args = append(args, l.rest...)
	written := args[slices.IndexFunc(args, func(a Arg) bool { return a.Written })]
	types := make([]string, len(args))
	for i := range args {
		a := &args[i]
		if a.Array == anyArray {
			a.Array, a.Type = written.Array, written.Type
		}
		types[i] = a.declaration()
	}
	if l.host {
		l.markStreamed(args[len(named):])
		l.noteArrays(args)
	}
	k := l.Kernel
	k.signature = strings.Join(types, ",")
	k.Key = string(appendKey(fmt.Appendln(nil, k.Name, k.file, k.signature, k.checked, k.fastMath, k.patient), k.constants))
	l.plan.Steps = append(l.plan.Steps, Step{Node: l.node, Kernel: &k, Groups: groups, Args: args})
}

// appendKey appends bytes that only equal constants share.
func appendKey(key []byte, constant any) []byte {
	switch v := constant.(type) {
	case table:
		key = binary.AppendUvarint(append(key, '{'), uint64(len(v)))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			key = appendKey(appendKey(key, name), v[name])
		}
	case []any:
		key = binary.AppendUvarint(append(key, '['), uint64(len(v)))
		for _, item := range v {
			key = appendKey(key, item)
		}
	case []int:
		key = binary.AppendUvarint(append(key, '#'), uint64(len(v)))
		for _, n := range v {
			key = binary.AppendVarint(key, int64(n))
		}
	case string:
		key = append(append(append(key, '"'), v...), 0)
	default:
		key = append(fmt.Append(append(key, '='), v), 0)
	}
	return key
}

// anyArray stands for an array of which the kernel gets no element.
const anyArray = -2

// unused fills the place of a parameter that a kernel's constants make needless.
const unused = 0

func sizeArg(s tensor.Size) Arg {
	if s.IsFixed() && (s.Max() > math.MaxInt32 || s.Max() < math.MinInt32) {
		must(base.Errorf(base.Unsupported, "a step on the way has %s elements, but an operator works on at most %d; work on views", s, math.MaxInt32))
	}
	return Arg{Type: base.I32, Number: tensor.Number{Value: s}}
}

// reciprocalArgs returns what common.split multiplies and shifts by, to divide any count by d, which is at least 2.
func reciprocalArgs(d int) (reciprocal, shift Arg) {
	arg := func(n uint64) Arg { return Arg{Type: base.U32, Number: tensor.Number{Value: n}, divisor: d} }
	places := uint64(bits.Len(uint(d-1)) - 1)
	return arg(1<<(32+places)/uint64(d) + 1), arg(places)
}

func readArg(array *tensor.Value) Arg { return Arg{Type: array.Type, Array: array.Array} }

func writtenArg(array *tensor.Value) Arg {
	return Arg{Type: array.Type, Array: array.Array, Written: true, leastBytes: array.Count().Times(array.Type.Size()).Min()}
}

// optional returns the argument for an array that may be nil.
func optional(array *tensor.Value, as func(*tensor.Value) Arg) any {
	if array == nil {
		return unused
	}
	return as(array)
}

func (a Arg) shaped(axes ...tensor.Size) Arg {
	a.Axes = axes
	return a
}

func (a *Arg) key() string {
	key := []byte{'@', byte(a.Type)}
	switch v := a.Number.Value.(type) {
	case nil:
		key = fmt.Append(key, a.Array, a.Written, a.guarded)
		for _, size := range a.Axes {
			key = size.AppendKey(key)
		}
	case tensor.Size:
		key = v.AppendKey(append(key, '#'))
	default:
		key = fmt.Appendf(key, "%T %[1]v %d", v, a.divisor)
	}
	return string(key)
}

// declaration returns the argument's type as a signature has it.
func (a *Arg) declaration() string {
	switch text := a.Type.String() + strings.Repeat("[]", max(len(a.Axes), 1)); {
	case !a.IsArray():
		return a.Type.String()
	case a.Written:
		return text
	default:
		return "const " + text
	}
}

// powerOfTwo returns the least one that is at least n, within two that are the bounds.
func powerOfTwo(n, least, most int) int {
	return min(max(1<<bits.Len(uint(max(n, 1)-1)), least), most)
}
