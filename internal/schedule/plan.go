// Package schedule cuts a program of tensor values into kernels, and chooses each for a device.
// It touches no device, and all of it is safe across goroutines. docs/tensor-compiler.md has the design.
package schedule

import (
	"context"
	"math/bits"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Device is what a plan may depend on.
type Device struct {
	*driver.Card
	Room tensor.Room
	// BLAS reports whether the device runs a Gemm of a type. It may block to load the library.
	BLAS func(base.DType) (bool, error)
	// TensorCores reports whether the device multiplies tiles of a type on those.
	TensorCores func(base.DType) bool
}

// isVulkan reports whether kernels are SPIR-V. Their tiles then have no asynchronous copies, and are slow with more than four subgroups.
func (d *Device) isVulkan() bool { return d.Code == driver.SPIRV }

// Program is calls of operators, in the order in which they take effect, and the other work between them.
type Program struct {
	// Arrays is indexed by the numbers that Read values, and Nodes, have.
	Arrays []Array
	Nodes  []Node
	// Apart keeps each call's kernels its own.
	Apart bool
}

// Array says what else may reach an array's memory.
type Array struct {
	// Whole is the array that this one is a view of, from its byte Offset on, or else its own number.
	Whole  int
	Offset int
	// The rest is for a whole array. Shared is set if it may overlap another that is, Seen if it is
	// read after the program, and Constant if it starts every run with the same elements.
	Shared, Seen, Constant bool
}

// Node is a call, or with no Values other work.
type Node struct {
	Name string
	// Values are the results of a call, which become the whole arrays in Writes.
	Values []*tensor.Value
	// Reads and Writes list the arrays that the node may touch.
	Reads, Writes []int
}

// Plan is the steps that do a program's calls.
type Plan struct {
	// Scratch lists new arrays, whose numbers follow the program's. A result that no step writes needs no memory.
	Scratch []Scratch
	// Setup runs once, before the first run. What it writes must stay for as long as Steps read it.
	Setup, Steps []Step
}

// Scratch is an array for the steps of that name.
type Scratch struct {
	Type  base.DType
	Shape tensor.Shape
	Name  string
}

// Step is one command, which takes effect at the place of a node.
type Step struct {
	Node int
	// A run in which Slack is negative leaves the step out.
	Slack tensor.Size
	// Kernel runs on a row of Groups groups, which may be none, and on MoreRows like it along the grid's second axis.
	Kernel   *Kernel
	Groups   tensor.Size
	MoreRows int
	Args     []Arg
	// Gemm is set instead for a library's product. Args are then the result and the two factors.
	Gemm *Gemm
	// Pointwise is set if the step writes all of one array, and that after a thread has read all that it needs.
	Pointwise bool
}

// Arg is a kernel's argument: a number, or else an array.
type Arg struct {
	Type   base.DType
	Number tensor.Number

	Array   int
	Written bool
	// Axes, unless it is nil, is the shape of a part of the array, from its element Offset on.
	Axes   tensor.Shape
	Offset tensor.Size
	// InPlace is set where a Pointwise step reads each element only for that of the same number.
	InPlace bool

	// divisor keeps apart the numbers for two divisions that happen to be equal, so that they make no other kernel.
	divisor int
	// These two are those of a kernel.Memory, on a host.
	streamed, guarded bool
	// owned is set where only the thread that stores an element reads that of the same number.
	owned bool
	// leastBytes is the size of a written array in any run.
	leastBytes int
}

// IsArray reports whether the argument is one.
func (a *Arg) IsArray() bool { return a.Number.Value == nil }

// Gemm is a driver.Gemm whose sizes may follow dimensions.
type Gemm struct {
	Type                             base.DType
	M, N, K, Batch, StrideA, StrideB tensor.Size
	TransposeB                       bool
	Part                             int
}

// Now returns the call for the present sizes. It is to be left out if the result is empty or K is 0.
func (g *Gemm) Now(b *tensor.Binding) driver.Gemm {
	return driver.Gemm{
		Type: g.Type, M: b.Value(g.M), N: b.Value(g.N), K: b.Value(g.K), Batch: b.Value(g.Batch), TransposeB: g.TransposeB,
		StrideA: int64(b.Value(g.StrideA)), StrideB: int64(b.Value(g.StrideB)), Part: g.Part,
	}
}

// scheduler makes one plan. Its methods fail by panicking with a refusal.
type scheduler struct {
	Device
	program *Program
	plan    Plan
	// held has the values that are in memory so far, each with the Read of its array, or a View of that.
	held map[*tensor.Value]*tensor.Value
	// settled has the arrays that are constants, or that the setup writes.
	settled map[int]bool
	// expiry has, for each call, the place of the next other work that may write what it reads.
	expiry []int
	// precedents has the steps for each form of cluster so far, and form is room for the next.
	precedents map[string]precedent
	form       form
	// The steps that are added now belong to this node, and have this name.
	node int
	name string
}

type refusal struct{ error }

func must(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// Make plans a program. The choices follow from the device and the largest sizes alone, so a program always rounds alike.
func Make(ctx context.Context, d Device, p *Program) (plan *Plan, err error) {
	s := &scheduler{Device: d, program: p, held: map[*tensor.Value]*tensor.Value{}, settled: map[int]bool{}, precedents: map[string]precedent{}}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			plan, err = nil, r.error
			if s.name != "" {
				err = base.Prefix(err, "%s", s.name)
			}
		default:
			panic(r)
		}
	}()
	clusters := s.cut(s.link())
	for _, c := range clusters {
		if c.once {
			s.once(func() { s.emit(c) })
		}
	}
	families, products := s.families(clusters), map[int]*cluster{}
	for _, c := range clusters {
		switch members := families[c]; {
		case base.FromContext(ctx) != nil:
			return nil, base.FromContext(ctx)
		case c.once:
		case members == nil || len(*members) == 1:
			before := len(s.plan.Steps)
			s.emit(c)
			for i := before; i < len(s.plan.Steps) && c.anchor != nil && c.anchor.Op == tensor.OpProduct; i++ {
				products[i] = c
			}
		case (*members)[0].cluster == c:
			s.emitTogether(*members)
		}
	}
	s.gatherAbreast(products)
	return &s.plan, nil
}

// emit adds the steps of a cluster.
func (s *scheduler) emit(c *cluster) {
	s.node, s.name = c.at, c.name(s.program)
	var out sink
	for _, n := range c.stores {
		if n.joined != nil && len(c.stores) == 1 {
			out.stores = append(out.stores, store{n.Value, s.byQueries(n.joined)})
		} else if n.array == none {
			out.stores = append(out.stores, store{n.Value, s.scratch(n.Type, n.Shape...)})
		} else {
			out.stores = append(out.stores, store{n.Value, tensor.Read(n.array, n.Type, n.Shape)})
		}
	}
	if c.anchor != nil {
		out.anchor = c.anchor.Value
	}
	s.repeat(out, func() {
		switch root := out.stores[0]; {
		case root.value.Count().Max() == 0:
		case c.anchor != nil:
			s.anchored(out)
		case isLongConcat(root.value):
			s.concat(root)
		default:
			s.elementwise(out)
		}
	})
	for _, st := range out.stores {
		s.held[st.value] = st.to
	}
}

func (s *scheduler) anchored(out sink) {
	if onHost := hostAnchors[out.anchor.Op]; onHost != nil && s.isHost() {
		onHost(s, out.anchor, out)
		return
	}
	switch v := out.anchor; v.Op {
	case tensor.OpReduce:
		s.reduce(v, out)
	case tensor.OpScan:
		s.scan(v, out)
	case tensor.OpNormalize:
		s.normalize(v, out)
	case tensor.OpProduct:
		s.product(v, out)
	case tensor.OpSort:
		s.sort(v, out)
	case tensor.OpClaim:
		s.claim(v, out)
	case tensor.OpScatter:
		s.scatter(v, out)
	case tensor.OpConvolution:
		s.directConvolution(v, out)
	case tensor.OpAttention:
		s.attention(v, out)
	}
}

// scratch makes an array for the plan's own use.
func (s *scheduler) scratch(t base.DType, shape ...tensor.Size) *tensor.Value {
	must(s.Room.Check(t, shape))
	s.plan.Scratch = append(s.plan.Scratch, Scratch{t, shape, s.name})
	return tensor.Read(len(s.program.Arrays)+len(s.plan.Scratch)-1, t, shape)
}

// fill returns how many threads keep the device busy.
func (d *Device) fill() int {
	const threadsOfAUnit = 1024
	return d.units() * threadsOfAUnit
}

func (d *Device) units() int {
	const unknownUnits = 32
	if d.Units == 0 {
		return unknownUnits
	}
	return d.Units
}

// threads returns the greatest power of two, up to most, that a group may have. Vulkan promises only 128.
func (d *Device) threads(most int) int {
	return 1 << (bits.Len(uint(min(most, d.Limits.Threads, d.Limits.Block[0]))) - 1)
}

func (d *Device) block() int { return d.threads(usualBlock) }
