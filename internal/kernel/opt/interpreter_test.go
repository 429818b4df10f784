package opt

import (
	"fmt"
	"math"
	"math/big"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// thread runs one thread of a kernel straight from the IR's definition, with
// unbounded integers, and shares no arithmetic with the optimizer.
type thread struct {
	block, local, group, groups int64   // along axis 0; the other axes have size 1
	inputs                      []int64 // a scalar's value, or a buffer's length

	vars     map[*kernel.Var]number
	elements map[string]number
	fuel     int
	// log has every store and fault, in order.
	log []string
}

// number is an integer or a boolean in i, or a float in f.
type number struct {
	i *big.Int
	f float64
}

type flow int

const (
	goesOn flow = iota
	breaks
	returns
	outOfFuel
)

func integer(v int64) number { return number{i: big.NewInt(v)} }

func truth(v bool) number {
	if v {
		return integer(1)
	}
	return integer(0)
}

func power(bits int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(bits)) }

func wrapTo(bits int, signed bool, v *big.Int) number {
	r := new(big.Int).Mod(v, power(bits))
	if signed && r.Bit(bits-1) == 1 {
		r.Sub(r, power(bits))
	}
	return number{i: r}
}

func wrap(t kernel.Type, v *big.Int) number { return wrapTo(t.Width(), t.IsSigned(), v) }

func rounded(t kernel.Type, v float64) number {
	if t == kernel.F32 {
		v = float64(float32(v))
	}
	return number{f: v}
}

func (th thread) run(k *kernel.Kernel, fuel int) (log []string, finished bool) {
	th.vars, th.elements, th.fuel = map[*kernel.Var]number{}, map[string]number{}, fuel
	finished = th.body(k.Body) != outOfFuel
	return th.log, finished
}

func (th *thread) body(body []kernel.Stmt) flow {
	if th.fuel--; th.fuel < 0 {
		return outOfFuel
	}
	for _, s := range body {
		if f := th.stmt(s); f != goesOn {
			return f
		}
	}
	return goesOn
}

func (th *thread) stmt(s kernel.Stmt) flow {
	switch s := s.(type) {
	case *kernel.Assign:
		th.vars[s.Dst] = th.eval(s.Value)
	case *kernel.Load:
		keys := th.locate(s.Access, len(s.Dst))
		for i, v := range s.Dst {
			th.vars[v] = th.load(s.Memory, keys[i])
		}
	case *kernel.Store:
		for i, key := range th.locate(s.Access, len(s.Values)) {
			th.store(s.Memory, key, th.eval(s.Values[i]))
		}
	case *kernel.Atomic:
		key := th.locate(s.Access, 1)[0]
		old := th.load(s.Memory, key)
		th.store(s.Memory, key, number{i: new(big.Int).Add(old.i, th.eval(s.Value).i)})
		th.vars[s.Dst] = old
	case *kernel.If:
		if th.eval(s.Cond).i.Sign() != 0 {
			return th.body(s.Then)
		}
		return th.body(s.Else)
	case *kernel.Loop:
		return th.repeat(s.Body, func() bool { return true })
	case *kernel.For:
		next, to, step := th.eval(s.From).i, th.eval(s.To).i, th.eval(s.Step).i
		return th.repeat(s.Body, func() bool {
			runs := step.Sign() != 0 && next.Cmp(to) != step.Sign()
			th.vars[s.Var], next = number{i: next}, new(big.Int).Add(next, step)
			return runs
		})
	case *kernel.Break:
		return breaks
	case *kernel.Return:
		return returns
	}
	return goesOn
}

func (th *thread) repeat(body []kernel.Stmt, another func() bool) flow {
	for another() {
		if f := th.body(body); f == breaks {
			break
		} else if f != goesOn {
			return f
		}
	}
	return goesOn
}

// locate names n elements; out of bounds, the names are empty.
func (th *thread) locate(a kernel.Access, n int) []string {
	length, index, keys := int64(a.Memory.Len), th.eval(a.Index).i, make([]string, n)
	if a.Memory.Space == kernel.Global {
		length = th.inputs[a.Memory.Param]
	}
	if index.Sign() < 0 || index.Cmp(big.NewInt(length-int64(n))) > 0 {
		th.log = append(th.log, fmt.Sprintf("fault %s[%d] site %d checked %v", a.Memory.Name, index, a.Site, a.Checked))
		return keys
	}
	for i := range keys {
		keys[i] = fmt.Sprintf("%s[%d]", a.Memory.Name, index.Int64()+int64(i))
	}
	return keys
}

// load gives a buffer's unwritten elements values that depend on their names.
func (th *thread) load(m *kernel.Memory, key string) number {
	if v, ok := th.elements[key]; ok {
		return v
	}
	if key == "" || m.Space != kernel.Global {
		return integer(0)
	}
	return wrapTo(8*m.Elem.Size(), m.Elem.IsSigned(), big.NewInt(int64(key[len(key)-2]-'3')))
}

func (th *thread) store(m *kernel.Memory, key string, v number) {
	if key == "" {
		return
	}
	th.elements[key] = wrapTo(8*m.Elem.Size(), m.Elem.IsSigned(), v.i)
	if m.Space == kernel.Global {
		th.log = append(th.log, fmt.Sprint(key, " = ", th.elements[key].i))
	}
}

func (th *thread) eval(e *kernel.Expr) number {
	switch e.Op {
	case kernel.Const:
		if e.Type.IsFloat() {
			return number{f: e.Float()}
		}
		return wrap(e.Type, new(big.Int).SetUint64(e.Bits))
	case kernel.Read:
		return th.vars[e.Var]
	case kernel.Scalar, kernel.Length:
		return wrap(e.Type, big.NewInt(th.inputs[e.N]))
	case kernel.LocalID, kernel.GroupID, kernel.GlobalID, kernel.GroupCount, kernel.GroupSize:
		if e.N > 0 {
			return truth(e.Op >= kernel.GroupCount)
		}
		return integer([]int64{th.local, th.group, th.group*th.block + th.local, th.groups, th.block}[e.Op-kernel.LocalID])
	case kernel.Select:
		return th.eval(e.Args[2-th.eval(e.Args[0]).i.Int64()])
	}
	a, from := th.eval(e.Args[0]), e.Args[0].Type
	b := a
	if len(e.Args) > 1 {
		b = th.eval(e.Args[1])
	}
	switch {
	case from.IsFloat():
		return floatResult(e.Op, e.Type, a.f, b.f)
	case e.Type.IsFloat():
		v, _ := new(big.Float).SetPrec(map[kernel.Type]uint{kernel.F32: 24, kernel.F64: 53}[e.Type]).SetInt(a.i).Float64()
		return number{f: v}
	case e.Op == kernel.Not && from == kernel.Bool:
		return truth(a.i.Sign() == 0)
	default:
		return wrap(e.Type, integerResult(e.Op, from, a.i, b.i))
	}
}

func integerResult(op kernel.Op, t kernel.Type, a, b *big.Int) *big.Int {
	r, order := new(big.Int), a.Cmp(b)
	if f := map[kernel.Op]func(a, b *big.Int) *big.Int{
		kernel.Add: r.Add, kernel.Sub: r.Sub, kernel.Mul: r.Mul, kernel.And: r.And, kernel.Or: r.Or, kernel.Xor: r.Xor,
	}[op]; f != nil {
		return f(a, b)
	}
	switch count := uint(min(b.Uint64(), 64)); op {
	case kernel.Neg:
		return r.Neg(a)
	case kernel.Abs:
		return r.Abs(a)
	case kernel.Not:
		return r.Not(a)
	case kernel.Min, kernel.Max:
		return map[bool]*big.Int{true: a, false: b}[(order < 0) == (op == kernel.Min)]
	case kernel.Shl:
		return r.Lsh(a, count)
	case kernel.Shr, kernel.Sar:
		return r.Rsh(wrapTo(t.Width(), op == kernel.Sar, a).i, count)
	case kernel.Eq, kernel.Ne, kernel.Lt, kernel.Le:
		return truth([]bool{order == 0, order != 0, order < 0, order <= 0}[op-kernel.Eq]).i
	case kernel.Convert, kernel.Bitcast:
		return a
	}
	if (op == kernel.TruncDiv || op == kernel.TruncMod) && (a.Sign() < 0 || b.Sign() <= 0) {
		panic(fmt.Sprintf("%s of %d and %d", op, a, b))
	}
	if b.Sign() != 0 {
		ratio := new(big.Rat).SetFrac(a, b)
		r.Div(ratio.Num(), ratio.Denom())
	}
	if op == kernel.FloorMod || op == kernel.TruncMod {
		return r.Sub(a, r.Mul(r, b))
	}
	return r
}

func floatResult(op kernel.Op, t kernel.Type, a, b float64) number {
	switch {
	case t == kernel.Bool:
		return truth([]bool{a == b, a != b, a < b, a <= b}[op-kernel.Eq])
	case t.IsInteger() && a != a:
		return integer(0)
	case t.IsInteger():
		v, _ := big.NewFloat(max(-1e30, min(a, 1e30))).Int(nil)
		lo, hi := base.IntRange([]base.DType{base.I32, base.U32, base.I64, base.U64}[t-kernel.I32])
		return number{i: integerResult(kernel.Max, t, big.NewInt(lo), integerResult(kernel.Min, t, v, new(big.Int).SetUint64(hi)))}
	}
	v, ok := map[kernel.Op]float64{
		kernel.Add: a + b, kernel.Sub: a - b, kernel.Mul: a * b, kernel.Div: a / b, kernel.Neg: -a, kernel.Abs: math.Abs(a),
		kernel.Floor: math.Floor(a), kernel.Ceil: math.Ceil(a), kernel.Sqrt: math.Sqrt(a), kernel.Convert: a,
	}[op]
	if !ok {
		panic("the interpreter lacks " + op.String())
	}
	return rounded(t, v)
}
