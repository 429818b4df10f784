package tile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

type expr = *kernel.Expr

// builder appends statements to the list being made. Its trees and the bodies of
// formulas are shared freely, since specializing copies them.
type builder struct {
	k       *kernel.Kernel
	list    []kernel.Stmt
	emitted int
	site    int
	loops   int // of the source, around the present statement
	// entry runs before the kernel's body, and sets the variables in memo.
	entry  []kernel.Stmt
	memo   map[string]expr
	thread expr // the thread's number in its group
}

func (b *builder) start(k *kernel.Kernel, block [3]int) {
	b.k, b.memo = k, map[string]expr{}
	thread, stride := number(0), 1
	for axis, size := range block {
		if size > 1 {
			thread = add(thread, mul(&kernel.Expr{Op: kernel.LocalID, Type: kernel.I32, N: axis}, number(stride)))
		}
		stride *= size
	}
	b.thread = b.atEntry("thread", thread)
}

// atEntry returns e, which reads nothing that changes, computed as the thread starts.
func (b *builder) atEntry(name string, e expr) expr {
	key := fmt.Sprint(name, e)
	if b.memo[key] == nil {
		v := b.k.NewVar(name, e.Type)
		b.entry, b.memo[key] = append(b.entry, &kernel.Assign{Dst: v, Value: e}), v.Read()
	}
	return b.memo[key]
}

func (b *builder) put(list ...kernel.Stmt) {
	b.list = append(b.list, list...)
	b.emitted += len(list)
}

func (b *builder) nested(fill func()) []kernel.Stmt {
	outer := b.list
	b.list = nil
	fill()
	inner := b.list
	b.list = outer
	return inner
}

// repeated is nested for the body of one of the source's loops.
func (b *builder) repeated(fill func()) []kernel.Stmt {
	b.loops++
	defer func() { b.loops-- }()
	return b.nested(fill)
}

// rebuild puts s, with what spell puts for each list in it.
func (b *builder) rebuild(s kernel.Stmt, spell func([]kernel.Stmt)) {
	inner := func(list []kernel.Stmt) []kernel.Stmt { return b.nested(func() { spell(list) }) }
	switch s := s.(type) {
	case *kernel.If:
		b.put(&kernel.If{Cond: s.Cond, Then: inner(s.Then), Else: inner(s.Else), At: s.At})
	case *kernel.Loop:
		own := *s
		own.Body = b.repeated(func() { spell(s.Body) })
		b.put(&own)
	case *kernel.For:
		own := *s
		own.Body = b.repeated(func() { spell(s.Body) })
		b.put(&own)
	default:
		b.put(s)
	}
}

func (b *builder) set(v *kernel.Var, e expr) { b.put(&kernel.Assign{Dst: v, Value: e}) }

// variable returns a new variable that starts as e.
func (b *builder) variable(e expr) *kernel.Var {
	v := b.k.NewVar("t", e.Type)
	b.set(v, e)
	return v
}

// let evaluates e here.
func (b *builder) let(e expr) expr {
	if e.Op == kernel.Const {
		return e
	}
	return b.variable(e).Read()
}

func (b *builder) variables(t kernel.Type, n int) []*kernel.Var {
	vars := make([]*kernel.Var, n)
	for i := range vars {
		vars[i] = b.k.NewVar("t", t)
	}
	return vars
}

func reads(vars []*kernel.Var) []expr {
	all := make([]expr, len(vars))
	for i, v := range vars {
		all[i] = v.Read()
	}
	return all
}

// when runs then where cond holds. A nil cond always does.
func (b *builder) when(cond expr, then func()) {
	if cond == nil {
		then()
		return
	}
	b.put(&kernel.If{Cond: cond, Then: b.nested(then)})
}

func (b *builder) either(cond expr, then, otherwise func()) {
	b.put(&kernel.If{Cond: cond, Then: b.nested(then), Else: b.nested(otherwise)})
}

// count runs body for from, from + step, ... below end, in a loop that stays one.
func (b *builder) count(from expr, end, step int, body func(i expr)) {
	i := b.variable(from)
	turn := b.nested(func() {
		body(i.Read())
		b.set(i, add(i.Read(), number(step)))
		b.put(&kernel.If{Cond: kernel.Apply(kernel.Le, number(end), i.Read()), Then: []kernel.Stmt{&kernel.Break{}}})
	})
	b.when(kernel.Apply(kernel.Lt, i.Read(), number(end)), func() {
		b.put(&kernel.Loop{Body: turn, Turns: int64((end + step - 1) / step), Rolled: true})
	})
}

// meet puts a barrier, or adds to one that it would follow.
func (b *builder) meet(onlyShared bool) {
	if n := len(b.list); n > 0 {
		if last, again := b.list[n-1].(*kernel.Barrier); again {
			b.list[n-1] = &kernel.Barrier{Site: last.Site, OnlyShared: last.OnlyShared && onlyShared}
			return
		}
	}
	b.put(&kernel.Barrier{Site: b.site, OnlyShared: onlyShared})
}

// read loads n adjacent elements, whose index is a multiple of n.
func (b *builder) read(m *kernel.Memory, index expr, n int) []expr {
	dst := b.variables(kernel.Register(m.Elem), n)
	b.put(&kernel.Load{Access: kernel.Access{Memory: m, Index: index, Site: b.site}, Dst: dst})
	return reads(dst)
}

func (b *builder) write(m *kernel.Memory, index expr, values ...expr) {
	b.put(&kernel.Store{Access: kernel.Access{Memory: m, Index: index, Site: b.site}, Values: values})
}

// call puts an intrinsic with n new results of the type t, and returns them.
func (b *builder) call(s kernel.Intrinsic, t kernel.Type, n int) []expr {
	s.Dst = b.variables(t, n)
	b.do(s)
	return reads(s.Dst)
}

func (b *builder) do(s kernel.Intrinsic) {
	s.Site = b.site
	b.put(&s)
}

// scatter is a function of a thread's number that is linear over bits: each bit of
// the number flips some bits of the result.
type scatter struct {
	value expr
	mask  int // the bits that it may have
}

// scatter returns f of the first element that a thread has in l. F must be linear over
// bits, as a row, a column and a swizzled offset are.
func (b *builder) scatter(l layout, f func(point) int) scatter {
	s, byShift := scatter{value: number(0)}, map[int]int{}
	for i, p := range l {
		s.mask |= f(p)
		for rest := f(p); rest != 0; rest &= rest - 1 {
			byShift[log2(rest&-rest)-i] |= 1 << i
		}
	}
	for _, shift := range slices.Sorted(maps.Keys(byShift)) {
		part := and(b.thread, number(byShift[shift]))
		if shift < 0 {
			part = shiftRight(part, -shift)
		} else {
			part = mul(part, number(1<<shift))
		}
		s.value = kernel.Apply(kernel.Xor, s.value, part)
	}
	s.value = b.atEntry("place", and(s.value, number(s.mask))) // which shows what it is a multiple of
	return s
}

// with returns the function's value for an element whose register adds the bits n. It
// adds what it can, since an address takes a constant term for nothing.
func (s scatter) with(n int) expr {
	return add(kernel.Apply(kernel.Xor, s.value, number(n&s.mask)), number(n&^s.mask))
}

// origin returns the row and the column of the first element that a thread has in l.
func (b *builder) origin(l layout) (row, column expr) {
	return b.scatter(l, func(p point) int { return p.row }).value, b.scatter(l, func(p point) int { return p.column }).value
}

func number(n int) expr  { return kernel.ConstInt(kernel.I32, int64(n)) }
func add(a, b expr) expr { return kernel.Apply(kernel.Add, a, b) }
func sub(a, b expr) expr { return kernel.Apply(kernel.Sub, a, b) }
func mul(a, b expr) expr { return kernel.Apply(kernel.Mul, a, b) }
func not(a expr) expr    { return kernel.Apply(kernel.Not, a) }
func and(a, b expr) expr { return kernel.Apply(kernel.And, a, b) }

func equal(a, b expr) expr      { return kernel.Apply(kernel.Eq, a, b) }
func pick(cond, a, b expr) expr { return kernel.Apply(kernel.Select, cond, a, b) }

func shiftRight(a expr, n int) expr {
	return kernel.Apply(kernel.Shr, a, kernel.ConstInt(kernel.U32, int64(n)))
}

func shiftLeft(a expr, n int) expr {
	return kernel.Apply(kernel.Shl, a, kernel.ConstInt(kernel.U32, int64(n)))
}

// multiple returns a, which is a multiple of n, in a form that shows it.
func multiple(a expr, n int) expr { return and(a, number(-n)) }

// below reports whether a is from 0 to limit - 1, for a limit that is not negative.
func below(a, limit expr) expr {
	return kernel.Apply(kernel.Lt, a.To(kernel.U32), limit.To(kernel.U32))
}

// all joins conditions, of which a nil one always holds.
func all(conds ...expr) (joined expr) {
	for _, c := range conds {
		if joined == nil {
			joined = c
		} else if c != nil {
			joined = and(joined, c)
		}
	}
	return joined
}
