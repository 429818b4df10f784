package opt

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// loop is what the pass knows of a loop statement, across all its visits to it.
type loop struct {
	assigned []*kernel.Var
	carried  []*carried
	retries  int
	// rolled is set once unrolling has failed.
	rolled bool
	// arrays says that the body touches an array that may become variables, and indexes that an
	// index into one depends on the loop.
	arrays, indexes bool
}

// carried is an integer that one turn of a loop hands to the next. Its span at
// the loop's head is guessed to be the one on entry, within what has not failed.
type carried struct {
	variable *kernel.Var
	failed   span // every later guess includes it, once set
	widened  bool
}

const maxRetries = 4

func (p *pass) describe(s kernel.Stmt, body []kernel.Stmt) *loop {
	if l := p.loops[s]; l != nil {
		return l
	}
	l := &loop{}
	p.loops[s] = l
	assigned, readFirst, varies := p.k.NewVarSet(), p.k.NewVarSet(), p.k.NewVarSet()
	kernel.Results(s, varies.Add)
	_, counted := s.(*kernel.For)
	kernel.Walk(body, func(s kernel.Stmt) {
		p.work++
		depends := false
		kernel.Operands(s, func(e *kernel.Expr) {
			e.Reads(func(v *kernel.Var) {
				depends = depends || varies.Has(v)
				if !assigned.Has(v) {
					readFirst.Add(v)
				}
			})
		})
		if a := kernel.Accessed(s); a != nil && p.inRegisters(a.Memory) {
			l.arrays = true
			a.Index.Reads(func(v *kernel.Var) { l.indexes = l.indexes || varies.Has(v) || !counted })
		}
		kernel.Results(s, func(v *kernel.Var) {
			if _, pure := s.(*kernel.Assign); pure && depends {
				varies.Add(v)
			}
			if !assigned.Has(v) {
				assigned.Add(v)
				l.assigned = append(l.assigned, v)
				if readFirst.Has(v) && v.Type.IsInteger() {
					l.carried = append(l.carried, &carried{variable: v})
				}
			}
		})
	})
	return l
}

// checkpoint is a state of the pass to which it can return.
type checkpoint struct{ trail, out, size, breaks int }

func (p *pass) checkpoint() checkpoint { return checkpoint{len(p.trail), len(p.out), p.size, p.breaks} }

func (p *pass) rollBack(c checkpoint) {
	p.undo(c.trail)
	p.out, p.size, p.breaks = p.out[:c.out], c.size, c.breaks
}

// anyTurn rewrites a loop's body so that it is right for every turn; enter adds
// what else holds at its start. It returns whether the body ends, and whether it
// breaks. Afterwards the facts are those that hold after the loop.
func (p *pass) anyTurn(l *loop, body []kernel.Stmt, enter func()) (rewritten []kernel.Stmt, ended, breaks bool) {
	for {
		start := p.checkpoint()
		guesses := p.guess(l)
		enter()
		rewritten, ended = p.block(body)
		breaks = p.breaks > start.breaks
		if ended || p.confirm(l, guesses) {
			p.undo(start.trail)
			p.breaks = start.breaks
			p.forgetAll(l)
			return rewritten, ended, breaks
		}
		l.retries++
		p.rollBack(start)
	}
}

func (p *pass) forgetAll(l *loop) {
	for _, v := range l.assigned {
		p.forget(v)
	}
}

// guess sets the variables as they are at the head of any turn.
func (p *pass) guess(l *loop) (guesses []span) {
	if p.speculate && l.retries < maxRetries {
		for _, c := range l.carried {
			s := fullSpan(c.variable.Type)
			if v := p.env[c.variable.ID]; v != nil {
				s = p.span(v)
			}
			if c.widened {
				s = s.hull(c.failed)
			}
			guesses = append(guesses, s)
		}
	}
	p.forgetAll(l)
	for i, s := range guesses {
		v := l.carried[i].variable
		p.set(v, p.unknown(v.Type, s))
	}
	return guesses
}

// confirm reports whether the guesses hold again after a turn, and widens those
// that do not.
func (p *pass) confirm(l *loop, guesses []span) bool {
	confirmed := true
	for i, guess := range guesses {
		c := l.carried[i]
		full := fullSpan(c.variable.Type)
		now := full
		if v := p.env[c.variable.ID]; v != nil {
			now = p.span(v)
		}
		if guess.holds(now) {
			continue
		}
		if now.hi > guess.hi {
			guess.hi = full.hi
		}
		if now.lo < min(guess.lo, 0) {
			guess.lo = full.lo
		} else if now.lo < guess.lo {
			guess.lo = 0
		}
		c.failed, c.widened, confirmed = guess, true, false
	}
	return confirmed
}

func (p *pass) loop(s *kernel.Loop) (ended bool) {
	if straight, ok := withoutBreaks(s.Body, maxFlattenDepth); ok {
		return p.statements(straight)
	}
	l := p.describe(s, s.Body)
	if s.Rolled {
		l.rolled, l.retries = true, maxRetries
	}
	if ended, ok := p.unroll(l, s.Body, nil); ok {
		return ended
	}
	body, _, breaks := p.anyTurn(l, s.Body, func() {})
	p.put(&kernel.Loop{Body: body, Turns: s.Turns, Rolled: s.Rolled})
	return !breaks
}

// maxFlattenDepth bounds the nesting that withoutBreaks adds.
const maxFlattenDepth = 8

// withoutBreaks returns the body of a loop that has only one turn, such as an
// inlined helper with early returns, as plain branches.
func withoutBreaks(body []kernel.Stmt, depth int) ([]kernel.Stmt, bool) {
	if depth == 0 || !ends(body) {
		return nil, false
	}
	i := slices.IndexFunc(body, breaksOut)
	if i < 0 {
		return body, true
	}
	s, ok := body[i].(*kernel.If)
	if !ok {
		return body[:i], true
	}
	then, otherwise, rest := s.Then, s.Else, body[i+1:]
	if !ends(then) && !ends(otherwise) && (len(rest) > 1 || !isJump(rest[0])) {
		return nil, false
	}
	if !ends(then) {
		then = slices.Concat(then, rest)
	}
	if !ends(otherwise) {
		otherwise = slices.Concat(otherwise, rest)
	}
	if then, ok = withoutBreaks(then, depth-1); ok {
		otherwise, ok = withoutBreaks(otherwise, depth-1)
	}
	return append(body[:i:i], &kernel.If{Cond: s.Cond, Then: then, Else: otherwise, At: s.At}), ok
}

func isJump(s kernel.Stmt) bool {
	switch s.(type) {
	case *kernel.Break, *kernel.Return:
		return true
	default:
		return false
	}
}

// ends reports whether every path through body ends in a jump.
func ends(body []kernel.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	last := body[len(body)-1]
	s, branches := last.(*kernel.If)
	return isJump(last) || branches && ends(s.Then) && ends(s.Else)
}

// breaksOut reports whether s holds a Break of the loop around it.
func breaksOut(s kernel.Stmt) bool {
	switch s := s.(type) {
	case *kernel.Break:
		return true
	case *kernel.If:
		return slices.ContainsFunc(s.Then, breaksOut) || slices.ContainsFunc(s.Else, breaksOut)
	default:
		return false
	}
}

// The limits of unrolling, in turns and in estimated instructions. A thread's
// array stays in registers only if its indices become constants, so a loop over
// one may grow more. Once a kernel has its size, nothing more is unrolled.
const (
	shortTurns  = 32
	arrayTurns  = 256
	shortSize   = 512
	arraySize   = 4096
	indexedSize = 16384
	kernelSize  = 32768
)

func (l *loop) limits() (turns, size int) {
	switch {
	case l.indexes:
		return arrayTurns, indexedSize
	case l.arrays:
		return shortTurns, arraySize
	default:
		return shortTurns, shortSize
	}
}

// schedule is the turns of a For whose bounds are constants.
type schedule struct {
	variable   *kernel.Var
	from, step uint64
	turns      int
}

// unroll puts every turn of a loop, if it can tell when the loop stops and the
// result is small. Without a schedule only a Break or a Return stops it.
func (p *pass) unroll(l *loop, body []kernel.Stmt, counted *schedule) (ended, ok bool) {
	turns, size := l.limits()
	if !p.speculate || l.rolled || p.size > kernelSize || counted != nil && counted.turns > turns {
		return false, false
	}
	if counted != nil {
		turns = counted.turns
	}
	start := p.checkpoint()
	for turn := 0; turn < turns && !ended; turn++ {
		if counted != nil {
			p.assign(counted.variable, p.constant(kernel.ConstBits(counted.variable.Type, counted.from+uint64(turn)*counted.step)))
		}
		ended = p.statements(body)
		if ended && p.breaks == start.breaks+1 && !p.exhausted() {
			if _, last := p.out[len(p.out)-1].(*kernel.Break); last {
				p.out, p.breaks = p.out[:len(p.out)-1], start.breaks
				return false, true
			}
		}
		grown := p.size - start.size
		if counted != nil && !ended {
			grown = grown * turns / (turn + 1)
		}
		mayBreak := p.breaks > start.breaks
		if grown > size && turns > 1 || mayBreak && (counted == nil || !l.indexes) || counted == nil && !ended && turn == turns-1 {
			l.rolled = true
			p.rollBack(start)
			return false, false
		}
	}
	if p.breaks > start.breaks {
		p.encloseBreaks(l, start, ended)
		return false, true
	}
	return ended, true
}

// encloseBreaks gives the Breaks of unrolled turns a loop of one turn to leave.
func (p *pass) encloseBreaks(l *loop, start checkpoint, ended bool) {
	turns := slices.Clone(p.out[start.out:])
	if !ended {
		turns = append(turns, &kernel.Break{})
	}
	start.size = p.size
	p.rollBack(start)
	p.forgetAll(l)
	p.put(&kernel.Loop{Body: turns})
}
