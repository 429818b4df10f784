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
	last := make([]int, len(k.Vars))
	walkUses(k.Body, func(v *kernel.Var, path []place) {
		at := path[l.depth[v.ID]].statement
		if last[v.ID] == 0 {
			l.born[at] = append(l.born[at], v)
		}
		last[v.ID] = at
	})
	for id, at := range last {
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
			mentions(s, func(v *kernel.Var) { visit(v, path) })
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

// mentions visits the variables of a statement, but not of those inside it.
func mentions(s kernel.Stmt, visit func(*kernel.Var)) {
	var written []*kernel.Var
	var read []*kernel.Expr
	switch s := s.(type) {
	case *kernel.Assign:
		written, read = []*kernel.Var{s.Dst}, []*kernel.Expr{s.Value}
	case *kernel.Load:
		written, read = s.Dst, []*kernel.Expr{s.Index}
	case *kernel.Store:
		read = append([]*kernel.Expr{s.Index}, s.Values...)
	case *kernel.Atomic:
		written, read = []*kernel.Var{s.Dst}, []*kernel.Expr{s.Index, s.Value, s.Compare}
	case *kernel.Group:
		written, read = []*kernel.Var{s.Dst}, []*kernel.Expr{s.Value}
	case *kernel.If:
		read = []*kernel.Expr{s.Cond}
	}
	for _, v := range written {
		if v != nil {
			visit(v)
		}
	}
	for len(read) > 0 {
		e := read[len(read)-1]
		read = read[:len(read)-1]
		if e == nil {
			continue
		}
		if e.Op == kernel.Read {
			visit(e.Var)
		}
		read = append(read, e.Args...)
	}
}
