package kernels

import "slices"

// shrinker cuts a program down for as long as it still fails.
type shrinker struct {
	fails   func() bool
	changed bool
}

func shrink(p *program, fails func() bool) {
	for s := (&shrinker{fails, true}); s.changed; {
		s.changed = false
		s.block(&p.body)
		for i := len(p.helpers) - 1; i >= 0; i-- {
			if h := p.helpers[i]; !try(s, &p.helpers, without(p.helpers, i)) {
				s.block(&h.body)
			}
		}
		for i := len(p.captured) - 1; i >= 0; i-- {
			try(s, &p.captured, without(p.captured, i))
		}
	}
}

func without[T any](list []T, i int) []T { return slices.Concat(list[:i], list[i+1:]) }

// try keeps a change only if the program still fails with it.
func try[T any](s *shrinker, place *T, smaller T) bool {
	old := *place
	if *place = smaller; s.fails() {
		s.changed = true
		return true
	}
	*place = old
	return false
}

// block drops whole statements first, which makes each later try cheaper.
func (s *shrinker) block(body *[]*stmt) {
	for i := len(*body) - 1; i >= 0; i-- {
		if !(*body)[i].needed {
			try(s, body, without(*body, i))
		}
	}
	for _, st := range slices.Backward(*body) {
		if st.h != nil {
			s.block(&st.h.body)
		}
		s.block(&st.body)
		s.block(&st.orElse)
		s.expressions(st.targets)
		s.expressions(st.args)
	}
}

// expressions replaces each free one by a constant, or by one of its operands.
func (s *shrinker) expressions(list []*expr) {
	for i, e := range list {
		if e.free && !s.simplify(&list[i]) || !e.free {
			s.expressions(e.args)
		}
	}
}

func (s *shrinker) simplify(place **expr) bool {
	e := *place
	constant := either(e.typ == boolean, written(boolean, truth(true)), cast(e.typ, literal(1)))
	return try(s, place, constant) ||
		slices.ContainsFunc(e.args, func(arg *expr) bool { return arg.free && arg.typ == e.typ && try(s, place, arg) })
}
