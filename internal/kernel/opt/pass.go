package opt

import (
	"cmp"
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// maxWork bounds the statements and expressions that a pass may visit while it
// tries things out. Past it, a pass that tries nothing starts again.
const maxWork = 1 << 20

// pass rewrites statements in the order in which they run.
type pass struct {
	facts
	k        *kernel.Kernel
	sanitize bool
	// speculate allows what may visit a loop's body several times.
	speculate bool
	// inMemory has the arrays that no unrolling brings into registers.
	inMemory map[*kernel.Memory]bool
	loops    map[kernel.Stmt]*loop

	out    []kernel.Stmt
	at     *kernel.Site // the line being rewritten
	work   int
	size   int // estimates the instructions put so far
	breaks int // put so far for the innermost loop
}

func newPass(k *kernel.Kernel, sanitize, speculate bool) *pass {
	return &pass{
		facts: facts{values: map[operation]*value{}, env: make([]*value, len(k.Vars)), epoch: 1},
		k:     k, sanitize: sanitize, speculate: speculate, loops: map[kernel.Stmt]*loop{},
	}
}

func (p *pass) exhausted() bool { return p.speculate && p.work > maxWork }

// block returns body rewritten, and whether no path reaches its end.
func (p *pass) block(body []kernel.Stmt) (rewritten []kernel.Stmt, ended bool) {
	outer := p.out
	p.out = nil
	ended = p.statements(body)
	rewritten, p.out = p.out, outer
	return rewritten, ended
}

func (p *pass) statements(body []kernel.Stmt) (ended bool) {
	outer := p.at
	defer func() { p.at = outer }()
	for _, s := range body {
		p.at = cmp.Or(p.k.LineOf(s), outer)
		if p.work++; p.exhausted() || p.stmt(s) {
			return true
		}
	}
	return false
}

func (p *pass) stmt(s kernel.Stmt) (ended bool) {
	switch s := s.(type) {
	case *kernel.Assign:
		p.assign(s.Dst, p.expr(s.Value))
	case *kernel.Load:
		p.put(&kernel.Load{Access: p.access(s), Dst: slices.Clone(s.Dst), Packed: s.Packed})
		read := elementSpan(s.Memory.Elem)
		if s.Packed {
			read = fullSpan(kernel.U32)
		}
		for _, v := range s.Dst {
			p.set(v, p.unknown(v.Type, read))
		}
	case *kernel.Store:
		values := make([]*kernel.Expr, len(s.Values))
		for i, e := range s.Values {
			values[i] = p.expr(e).expr
		}
		p.put(&kernel.Store{Access: p.access(s), Values: values, Outside: s.Outside})
	case *kernel.Atomic:
		own := &kernel.Atomic{Access: p.access(s), Op: s.Op, Dst: s.Dst, Value: p.expr(s.Value).expr}
		if s.Compare != nil {
			own.Compare = p.expr(s.Compare).expr
		}
		p.put(own)
		kernel.Results(s, p.forget)
	case *kernel.Group:
		p.put(&kernel.Group{Op: s.Op, Dst: s.Dst, Value: p.expr(s.Value).expr, Site: s.Site})
		p.forget(s.Dst)
	case *kernel.Intrinsic:
		p.intrinsic(s)
	case *kernel.Barrier:
		p.put(&kernel.Barrier{Site: s.Site, OnlyShared: s.OnlyShared})
	case *kernel.Renew:
		p.put(&kernel.Renew{Memory: s.Memory})
	case *kernel.If:
		return p.branch(s)
	case *kernel.Loop:
		return p.loop(s)
	case *kernel.For:
		return p.forLoop(s)
	case *kernel.Break:
		p.breaks++
		p.put(s)
		return true
	case *kernel.Return:
		p.put(s)
		return true
	}
	return false
}

func (p *pass) intrinsic(s *kernel.Intrinsic) {
	if s.Op == kernel.SubgroupSize {
		p.assign(s.Dst[0], p.constant(kernel.ConstInt(kernel.I32, int64(p.k.Subgroup))))
		return
	}
	p.put(s.Map(func(e *kernel.Expr) *kernel.Expr { return p.expr(e).expr }))
	kernel.Results(s, p.forget)
}

func (p *pass) forget(v *kernel.Var) { p.set(v, nil) }

func (p *pass) assign(v *kernel.Var, t term) {
	if p.env[v.ID] != t.value {
		p.put(&kernel.Assign{Dst: v, Value: t.expr})
		p.set(v, t.value)
	}
}

func (p *pass) put(s kernel.Stmt) {
	kernel.SetLine(p.at, s)
	p.out = append(p.out, s)
	p.size += p.ownCost(s)
	kernel.Operands(s, func(e *kernel.Expr) { p.size += cost(e) })
}

// access rewrites s's access, and drops its check if it cannot fail.
func (p *pass) access(s kernel.Stmt) kernel.Access {
	a := *kernel.Accessed(s)
	index := p.expr(a.Index)
	if a.Index = index.expr; len(a.Bounds) > 0 {
		a.Bounds = p.bounds(a, width(s))
		a.Checked = len(a.Bounds) > 0
	} else {
		a.Checked = p.sanitize || a.Checked && !p.inBounds(a.Memory, index.value, width(s))
	}
	return a
}

// bounds rewrites those of a's bounds that are checked, and may fail.
func (p *pass) bounds(a kernel.Access, count int) (kept []kernel.Bound) {
	for _, b := range a.Bounds {
		index, extent := p.expr(b.Index), p.input(a.Memory.Extent(b.Axis))
		holds := p.span(index.value).lo >= 0 && p.atMost(index.value, extent.value, -int64(a.Memory.Along(b.Axis, count)))
		if b.Index = index.expr; p.sanitize || a.Checked && !holds {
			kept = append(kept, b)
		}
	}
	return kept
}

func (p *pass) inBounds(m *kernel.Memory, index *value, count int) bool {
	s := p.span(index)
	switch {
	case s.lo < 0:
		return false
	case m.Space != kernel.Global:
		return s.hi <= int64(m.Len-count)
	default:
		length := p.input(&kernel.Expr{Op: kernel.Length, Type: kernel.I32, N: m.Param})
		return p.atMost(index, length.value, -int64(count))
	}
}

// outcome is a variable's value at the end of a branch, and its span there.
type outcome struct {
	variable *kernel.Var
	value    *value
	span     span
}

func (p *pass) outcome(v *kernel.Var) outcome {
	o := outcome{variable: v, value: p.env[v.ID]}
	if o.value != nil {
		o.span = p.span(o.value)
	}
	return o
}

// changed lists the variables that were set since the trail had the length mark.
func (p *pass) changed(mark int) (outcomes []outcome) {
	seen := map[*kernel.Var]bool{}
	for _, c := range p.trail[mark:] {
		if c.variable != nil && !seen[c.variable] {
			seen[c.variable] = true
			outcomes = append(outcomes, p.outcome(c.variable))
		}
	}
	p.work += len(outcomes)
	return outcomes
}

func (p *pass) branch(s *kernel.If) (ended bool) {
	cond := p.expr(s.Cond)
	switch {
	case cond.is(1):
		return p.statements(s.Then)
	case cond.is(0):
		return p.statements(s.Else)
	}
	mark := len(p.trail)
	p.assume(cond.value, true, assumeDepth)
	then, thenEnded := p.block(s.Then)
	var afterThen []outcome
	if !thenEnded {
		afterThen = p.changed(mark)
	}
	p.undo(mark)
	p.assume(cond.value, false, assumeDepth)
	otherwise, elseEnded := p.block(s.Else)
	p.put(&kernel.If{Cond: cond.expr, Then: then, Else: otherwise})
	switch {
	case thenEnded: // what the other side learnt goes on holding
	case elseEnded:
		p.undo(mark)
		p.assume(cond.value, true, assumeDepth)
		for _, o := range afterThen {
			p.set(o.variable, o.value)
		}
	default:
		p.join(mark, cond.value, afterThen)
	}
	return thenEnded && elseEnded
}

// join merges the current state, that of an If's second side, with its first's.
func (p *pass) join(mark int, cond *value, afterThen []outcome) {
	afterElse := p.changed(mark)
	inThen := map[*kernel.Var]bool{}
	pairs := make([][2]outcome, 0, len(afterThen)+len(afterElse))
	for _, o := range afterThen {
		inThen[o.variable] = true
		pairs = append(pairs, [2]outcome{o, p.outcome(o.variable)})
	}
	p.undo(mark)
	if len(afterElse) > 0 {
		p.assume(cond, true, assumeDepth)
		for _, o := range afterElse {
			if !inThen[o.variable] {
				pairs = append(pairs, [2]outcome{p.outcome(o.variable), o})
			}
		}
		p.undo(mark)
	}
	for _, pair := range pairs {
		switch a, b := pair[0], pair[1]; {
		case a.value == b.value:
			p.set(a.variable, a.value)
		case a.value == nil || b.value == nil:
			p.forget(a.variable)
		default:
			p.set(a.variable, p.unknown(a.variable.Type, a.span.hull(b.span)))
		}
	}
}
