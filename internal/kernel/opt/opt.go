// Package opt specializes a kernel for one group size, and optimizes it.
//
// One forward pass does most of the work: it numbers values, folds constants,
// tracks integer ranges, drops needless bounds checks, and unrolls or lowers
// loops. It leaves float arithmetic as written, apart from exact folding.
package opt

import (
	"cmp"
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// maxRounds bounds the chain of arrays whose indices come from other arrays.
const maxRounds = 4

// usualSubgroup is the size of a subgroup where the caller gives none.
const usualSubgroup = 32

// Specialize returns k as targets take it: for groups of the size block, with no
// For and no GroupSize. With sanitize, every access stays and is checked. k is
// only read, so it may be specialized concurrently.
func Specialize(k *kernel.Kernel, block [3]int, sanitize bool) *kernel.Kernel {
	out := unrolled(k, block, sanitize, nil)
	// Loops grow most for the sake of arrays, and in vain for one that stays in memory.
	if left := arraysLeft(out); len(left) > 0 && isLarge(out, left) {
		out = unrolled(k, block, sanitize, left)
	}
	// The sanitizer has to see a read that comes first, and clears the arrays itself.
	if k.Checked && !sanitize && clearArrays(out) {
		simplify(out, sanitize, arraysLeft(out))
	}
	renumber(out)
	return out
}

// unrolled returns k simplified, with variables for the arrays that allow it.
func unrolled(k *kernel.Kernel, block [3]int, sanitize bool, inMemory map[*kernel.Memory]bool) *kernel.Kernel {
	out := &kernel.Kernel{
		Name: k.Name, Params: slices.Clone(k.Params), Vars: slices.Clone(k.Vars), Memories: k.Memories,
		Body: k.Body, Sites: slices.Clone(k.Sites), Block: block, Checked: k.Checked, FastMath: k.FastMath, Solitary: k.Solitary,
		Patient: k.Patient, Registers: k.Registers,
	}
	if k.HasSubgroups() {
		out.Subgroup = cmp.Or(k.Subgroup, usualSubgroup)
	}
	simplify(out, sanitize, inMemory)
	for round := 0; round < maxRounds && !sanitize && promoteArrays(out); round++ {
		simplify(out, sanitize, inMemory)
	}
	return out
}

// arraysLeft returns the source's arrays for each thread that k still reads or writes.
func arraysLeft(k *kernel.Kernel) map[*kernel.Memory]bool {
	left := map[*kernel.Memory]bool{}
	kernel.Walk(k.Body, func(s kernel.Stmt) {
		kernel.Touches(s, func(m *kernel.Memory, _ kernel.Use) {
			if m.Space == kernel.Private && !m.Scratch {
				left[m] = true
			}
		})
	})
	return left
}

// isLarge reports whether k is larger than a few loops over no array can make it.
func isLarge(k *kernel.Kernel, inMemory map[*kernel.Memory]bool) bool {
	p := pass{inMemory: inMemory}
	kernel.Walk(k.Body, p.put)
	return p.size > 4*shortSize
}

// simplify gives k a new body, which shares only leaves with the old one.
func simplify(k *kernel.Kernel, sanitize bool, inMemory map[*kernel.Memory]bool) {
	p := newPass(k, sanitize, true)
	p.inMemory = inMemory
	body, _ := p.block(k.Body)
	if p.exhausted() {
		body, _ = newPass(k, sanitize, false).block(k.Body)
	}
	k.Body = removeDead(k, body, sanitize)
}

// renumber gives k variables and memories of its own, without the unused
// variables and arrays. Shared memory stays as declared.
func renumber(k *kernel.Kernel) {
	used := map[*kernel.Memory]bool{}
	kernel.Walk(k.Body, func(s kernel.Stmt) {
		kernel.Touches(s, func(m *kernel.Memory, _ kernel.Use) { used[m] = true })
		if renew, ok := s.(*kernel.Renew); ok {
			used[renew.Memory] = true
		}
	})
	r := renamer{k: k, reads: make([]*kernel.Expr, len(k.Vars)), memories: make([]*kernel.Memory, len(k.Memories))}
	old := k.Memories
	k.Vars, k.Memories = nil, nil
	for _, m := range old {
		if m.Space == kernel.Private && !used[m] {
			continue
		}
		own := *m
		own.ID = len(k.Memories)
		k.Memories, r.memories[m.ID] = append(k.Memories, &own), &own
		if m.Space == kernel.Global {
			k.Params[m.Param].Memory = &own
		}
	}
	kernel.Walk(k.Body, r.stmt)
}

// renamer maps old ids to the new variables and memories.
type renamer struct {
	k        *kernel.Kernel
	reads    []*kernel.Expr
	memories []*kernel.Memory
}

func (r *renamer) read(v *kernel.Var) *kernel.Expr {
	if r.reads[v.ID] == nil {
		r.reads[v.ID] = r.k.NewVar(v.Name, v.Type).Read()
	}
	return r.reads[v.ID]
}

func (r *renamer) variable(v *kernel.Var) *kernel.Var {
	if v == nil {
		return nil
	}
	return r.read(v).Var
}

func (r *renamer) expr(e *kernel.Expr) *kernel.Expr {
	switch {
	case e == nil:
		return nil
	case e.Op == kernel.Read:
		return r.read(e.Var)
	}
	r.exprs(e.Args)
	return e
}

func (r *renamer) exprs(list []*kernel.Expr) {
	for i, e := range list {
		list[i] = r.expr(e)
	}
}

func (r *renamer) stmt(s kernel.Stmt) {
	if a := kernel.Accessed(s); a != nil {
		*a = a.MapIndices(r.expr)
		a.Memory = r.memories[a.Memory.ID]
	}
	switch s := s.(type) {
	case *kernel.Assign:
		s.Value, s.Dst = r.expr(s.Value), r.variable(s.Dst)
	case *kernel.Load:
		for i, v := range s.Dst {
			s.Dst[i] = r.variable(v)
		}
	case *kernel.Store:
		r.exprs(s.Values)
	case *kernel.Atomic:
		s.Value, s.Compare, s.Dst = r.expr(s.Value), r.expr(s.Compare), r.variable(s.Dst)
	case *kernel.Group:
		s.Value, s.Dst = r.expr(s.Value), r.variable(s.Dst)
	case *kernel.Intrinsic:
		*s = *s.Map(r.expr)
		for i, ref := range s.Refs {
			s.Refs[i].Memory = r.memories[ref.Memory.ID]
		}
		for i, v := range s.Dst {
			s.Dst[i] = r.variable(v)
		}
	case *kernel.Renew:
		s.Memory = r.memories[s.Memory.ID]
	case *kernel.If:
		s.Cond = r.expr(s.Cond)
	}
}
