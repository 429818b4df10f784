package tiles

import (
	"fmt"
	"iter"
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// model runs one group of a specialized kernel as a CUDA device may. Each warp runs by itself
// from one barrier to the next. It panics with a string at whatever the PTX ISA leaves undefined.
type model struct {
	k       *kernel.Kernel
	args    []any // a *buffer or an int for each parameter
	group   [3]int
	threads []*thread
	shared  []word
	epoch   int // counts barriers
}

type thread struct {
	*model
	id   int
	vars []uint64
	// at is the statement at which it waits for others, and operands are those of an intrinsic.
	at       kernel.Stmt
	operands []uint64
	wait     func(struct{}) bool
	resume   func() (struct{}, bool)
	async
	groupState
}

func runModel(k *kernel.Kernel, grid [3]int, args []any) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	for i := range grid[0] * grid[1] * grid[2] {
		m := &model{k: k, args: args, group: [3]int{i % grid[0], i / grid[0] % grid[1], i / grid[0] / grid[1]}, epoch: 1}
		m.shared = make([]word, k.SharedBytes()/4)
		m.run()
	}
	return nil
}

func (m *model) run() {
	for id := range m.k.Threads() {
		t := &thread{model: m, id: id, vars: make([]uint64, len(m.k.Vars))}
		t.states, t.matrices = make([]registerState, len(m.k.Vars)), map[*kernel.Matrix]matrix{}
		var stop func()
		t.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
			t.wait = yield
			t.list(m.k.Body)
			t.at = nil
		})
		defer stop()
		m.threads = append(m.threads, t)
	}
	for ; ; m.epoch++ {
		for first := 0; first < len(m.threads); first += 32 {
			runWarp(m.threads[first:min(first+32, len(m.threads))])
		}
		if together(m.threads) == nil {
			return
		}
	}
}

// runWarp returns at a barrier, or at the kernel's end.
func runWarp(warp []*thread) {
	for {
		for _, t := range warp {
			t.resume()
		}
		s, ok := together(warp).(*kernel.Intrinsic)
		if !ok {
			return
		}
		acrossWarp(warp, s)
	}
}

func together(threads []*thread) kernel.Stmt {
	for _, t := range threads {
		if t.at != threads[0].at {
			panic("threads wait at different statements")
		}
	}
	return threads[0].at
}

// list returns the Break or the Return that ends it, if any.
func (t *thread) list(body []kernel.Stmt) (jump kernel.Stmt) {
	for _, s := range body {
		switch s := s.(type) {
		case *kernel.Assign:
			t.set(s.Dst, t.eval(s.Value))
		case *kernel.Load:
			for i, v := range s.Dst {
				t.set(v, t.load(s.Memory, t.index(s.Index)+i))
			}
		case *kernel.Store:
			for i, e := range s.Values {
				t.store(s.Memory, t.index(s.Index)+i, t.eval(e))
			}
		case *kernel.Barrier:
			jump = t.meet(s)
		case *kernel.Intrinsic:
			if !t.onGroup(s) {
				jump = t.intrinsic(s)
			}
		case *kernel.If:
			if t.opened {
				t.opened, t.function = false, s.Then
			} else if t.eval(s.Cond) != 0 {
				jump = t.list(s.Then)
			} else {
				jump = t.list(s.Else)
			}
		case *kernel.Loop:
			for jump == nil {
				jump = t.list(s.Body)
			}
			if _, breaks := jump.(*kernel.Break); breaks {
				jump = nil
			}
		case *kernel.Break, *kernel.Return:
			jump = s
		default:
			panic(fmt.Sprintf("the model has no %T", s))
		}
		if jump != nil {
			return jump
		}
	}
	return nil
}

// meet waits for other threads. It returns a Return if the model has given up.
func (t *thread) meet(s kernel.Stmt) kernel.Stmt {
	if t.at = s; !t.wait(struct{}{}) {
		return &kernel.Return{}
	}
	return nil
}

func (t *thread) index(e *kernel.Expr) int { return int(int32(t.eval(e))) }

func (t *thread) load(m *kernel.Memory, i int) uint64 {
	if m.Space == kernel.Shared {
		return uint64(t.readShared(i))
	}
	return fromFloat(kernel.Register(m.Elem), t.args[m.Param].(*buffer).values[i])
}

func (t *thread) store(m *kernel.Memory, i int, bits uint64) {
	if m.Space == kernel.Shared {
		t.writeShared(i, uint32(bits))
	} else {
		t.args[m.Param].(*buffer).values[i] = rounded(m.Elem, toFloat(kernel.Register(m.Elem), bits))
	}
}

func toFloat(t kernel.Type, bits uint64) float64 {
	switch t {
	case kernel.F32:
		return float64(math.Float32frombits(uint32(bits)))
	case kernel.I32:
		return float64(int32(bits))
	case kernel.U32, kernel.Bool:
		return float64(uint32(bits))
	}
	panic("the model has no " + t.String())
}

func fromFloat(t kernel.Type, v float64) uint64 {
	if t == kernel.F32 {
		return uint64(math.Float32bits(float32(v)))
	}
	return uint64(uint32(int64(v)))
}

func truth(holds bool) uint64 { return kernel.ConstBool(holds).Bits }

func (t *thread) leaf(e *kernel.Expr) uint64 {
	switch e.Op {
	case kernel.Const:
		return e.Bits
	case kernel.Read:
		return t.get(e.Var)
	case kernel.Scalar:
		return fromFloat(e.Type, float64(t.args[e.N].(int)))
	case kernel.Extent:
		param, axis := e.Axis()
		return uint64(t.args[param].(*buffer).shape[axis])
	case kernel.Skew:
		return uint64(t.args[e.N].(*buffer).offset)
	case kernel.LocalID:
		return uint64(t.id / [3]int{1, t.k.Block[0], t.k.Block[0] * t.k.Block[1]}[e.N] % t.k.Block[e.N])
	case kernel.GroupID:
		return uint64(t.group[e.N])
	}
	panic("the model has no " + e.Op.String())
}

func (t *thread) eval(e *kernel.Expr) uint64 {
	if len(e.Args) == 0 {
		return t.leaf(e)
	}
	var bits [3]uint64
	for i, arg := range e.Args {
		bits[i] = t.eval(arg)
	}
	a, b := uint32(bits[0]), uint32(bits[1])
	x, y := toFloat(e.Args[0].Type, bits[0]), toFloat(e.Args[0].Type, bits[1])
	if f := functions[e.Op]; f != nil {
		return fromFloat(e.Type, f(x, y))
	}
	switch e.Op {
	case kernel.Mul:
		if e.Type.IsInteger() {
			return uint64(a * b)
		}
		return fromFloat(e.Type, x*y)
	case kernel.And:
		return uint64(a & b)
	case kernel.Or:
		return uint64(a | b)
	case kernel.Xor:
		return uint64(a ^ b)
	case kernel.Not:
		if e.Type == kernel.Bool {
			return truth(a == 0)
		}
		return uint64(^a)
	case kernel.Shl:
		return uint64(a << b)
	case kernel.Shr:
		return uint64(a >> b)
	case kernel.Sar:
		return uint64(uint32(int32(a) >> b))
	case kernel.Eq:
		return truth(x == y)
	case kernel.Ne:
		return truth(x != y)
	case kernel.Lt:
		return truth(x < y)
	case kernel.Le:
		return truth(x <= y)
	case kernel.Select:
		return bits[2-a]
	case kernel.Decode:
		return fromFloat(kernel.F32, part(e.Format(), bits[0], 0))
	case kernel.Encode:
		return uint64(packHalf(e.Format(), x))
	case kernel.Bitcast:
		return bits[0]
	}
	panic("the model has no " + e.Op.String())
}

var functions = [256]func(x, y float64) float64{
	kernel.Add: func(x, y float64) float64 { return x + y },
	kernel.Sub: func(x, y float64) float64 { return x - y },
	kernel.Div: func(x, y float64) float64 { return x / y },
	kernel.Min: math.Min, kernel.Max: math.Max, kernel.TruncMod: math.Mod,
	kernel.FloorMod:  func(x, y float64) float64 { return x - math.Floor(x/y)*y },
	kernel.FloorDiv:  func(x, y float64) float64 { return math.Floor(x / y) },
	kernel.TruncDiv:  func(x, y float64) float64 { return math.Floor(x / y) },
	kernel.Neg:       func(x, _ float64) float64 { return -x },
	kernel.Abs:       func(x, _ float64) float64 { return math.Abs(x) },
	kernel.Convert:   func(x, _ float64) float64 { return x },
	kernel.Exp:       func(x, _ float64) float64 { return math.Exp(x) },
	kernel.RoundF16:  func(x, _ float64) float64 { return rounded(base.F16, x) },
	kernel.RoundBF16: func(x, _ float64) float64 { return rounded(base.BF16, x) },
}
