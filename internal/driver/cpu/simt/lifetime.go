package simt

import "github.com/gorun-gpu/gorun/internal/kernel"

// lifetimes says when each variable needs a register. A variable's home is the
// innermost list that holds all its uses. Since it is assigned before it is
// read, no value enters the home from outside, nor from an earlier iteration;
// so it lives from the first statement of that list that uses it to the last.
//
// Statements are numbered from 1 in the order of kernel.Walk.
type lifetimes struct {
	depth       []int // of each variable's home; the kernel's body has 0
	last        []int // each variable's last statement
	born, dying map[int][]*kernel.Var
}

// place is a statement, and the first statement of its list.
type place struct{ list, statement int }

func findLifetimes(k *kernel.Kernel) lifetimes {
	l := lifetimes{depth: make([]int, len(k.Vars)), born: map[int][]*kernel.Var{}, dying: map[int][]*kernel.Var{}}
	firstUse := make([]int, len(k.Vars))
	walkUses(k.Body, func(v *kernel.Var, path []place) {
		if firstUse[v.ID] == 0 {
			firstUse[v.ID], l.depth[v.ID] = path[len(path)-1].statement, len(path)-1
		}
		depth := min(l.depth[v.ID], len(path)-1)
		for path[depth].list > firstUse[v.ID] {
			depth--
		}
		l.depth[v.ID] = depth
	})
	l.last = make([]int, len(k.Vars))
	walkUses(k.Body, func(v *kernel.Var, path []place) {
		at := path[l.depth[v.ID]].statement
		if l.last[v.ID] == 0 {
			l.born[at] = append(l.born[at], v)
		}
		l.last[v.ID] = at
	})
	for id, at := range l.last {
		if at != 0 {
			l.dying[at] = append(l.dying[at], k.Vars[id])
		}
	}
	return l
}

// walkUses visits each mention of a variable, with the statements that hold it.
func walkUses(body []kernel.Stmt, visit func(v *kernel.Var, path []place)) {
	count := 0
	var walk func(list []kernel.Stmt, path []place)
	walk = func(list []kernel.Stmt, path []place) {
		path = append(path, place{list: count + 1})
		for _, s := range list {
			count++
			path[len(path)-1].statement = count
			mention := func(v *kernel.Var) { visit(v, path) }
			kernel.Results(s, mention)
			kernel.Operands(s, func(e *kernel.Expr) { e.Reads(mention) })
			switch s := s.(type) {
			case *kernel.If:
				walk(s.Then, path)
				walk(s.Else, path)
			case *kernel.Loop:
				walk(s.Body, path)
			}
		}
	}
	walk(body, nil)
}
