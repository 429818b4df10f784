package graph

import (
	"cmp"
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/eager"
	"github.com/gorun-gpu/gorun/internal/ops"
)

// The most that one fused kernel takes. More inputs would also stay live for longer.
const (
	mostFusedNodes  = 128
	mostFusedInputs = 16
)

// fusion is operators that run as one kernel, at the place of the last.
type fusion struct {
	last   int
	nodes  []*ops.Node // the last first
	inputs []*Tensor
	matmul *ops.Node
}

// fuser finds the fusions of a graph, from its last step to its first.
type fuser struct {
	*Graph
	fusions    []*fusion // by step
	mostInputs int
	// nextWrite has the nearest later step that writes each storage. The key nil stands
	// for all memory that a run may bind twice.
	nextWrite map[*storage]int
}

// fuse replaces the steps of each fusion by one. The temps between them are left unused.
func (g *Graph) fuse(ctx context.Context) error {
	const ownBuffers = 6 // the result, two factors, the arguments, the fault record and the gate
	d, steps := g.core, g.steps
	f := fuser{g, make([]*fusion, len(steps)), min(mostFusedInputs, d.Card().Limits.Buffers-ownBuffers), map[*storage]int{}}
	d.Leave()
	f.find()
	if err := d.Rejoin(); err != nil {
		return err
	}
	g.steps = nil
	for i, s := range steps {
		switch group := f.fusions[i]; {
		case group == nil || len(group.nodes) == 1:
			g.steps = append(g.steps, s)
		case group.last == i:
			if err := g.addFusion(ctx, group); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Graph) addFusion(ctx context.Context, group *fusion) error {
	slices.Reverse(group.nodes)
	plan, kernels, err := eager.Plan(g.core, func(target ops.Device) (*ops.Plan, error) { return ops.Fuse(target, group.nodes) })
	if err != nil {
		return err
	}
	if plan.Node = group.matmul; plan.Node == nil {
		plan.Node = group.nodes[len(group.nodes)-1]
	}
	return cmp.Or(g.addPlan(ctx, "", plan, kernels), base.FromContext(ctx))
}

func (f *fuser) find() {
	f.findUses()
	for i, s := range slices.Backward(f.steps) {
		if s.node != nil {
			group := f.consumer(i)
			if group == nil || !f.join(group, s) {
				group = &fusion{last: i}
				group.take(s, inputsWith(nil, s))
			}
			f.fusions[i] = group
		}
		for _, o := range s.operands {
			if o.write {
				f.nextWrite[o.tensor.storage.aliasClass()] = i
			}
		}
	}
}

// aliasClass is the same for storages that may share bytes while both are in use.
func (st *storage) aliasClass() *storage {
	if st.role == roleTemp || st.role == roleConst || st.computed {
		return st
	}
	return nil
}

// consumer returns the fusion that makes all use of step i's result, as it is and element by element.
func (f *fuser) consumer(i int) *fusion {
	result := f.steps[i].node.Result.Ref.(*Tensor)
	uses := result.storage.steps[1:]
	if result.storage.role != roleTemp || len(uses) == 0 {
		return nil
	}
	group := f.fusions[uses[0]]
	viewed := func(o operand) bool { return o.tensor.storage == result.storage && o.tensor != result }
	for _, use := range uses {
		if s := f.steps[use]; group == nil || f.fusions[use] != group || s.node.IsMatmul() || slices.ContainsFunc(s.operands, viewed) {
			return nil
		}
	}
	return group
}

// join adds a step to a fusion, if that has room and what the step reads is unchanged until then.
func (f *fuser) join(group *fusion, s *step) bool {
	if len(group.nodes) == mostFusedNodes || s.node.IsMatmul() && (group.matmul != nil || !s.node.Covers(group.nodes[0])) {
		return false
	}
	for _, o := range s.operands {
		if at, written := f.nextWrite[o.tensor.storage.aliasClass()]; !o.write && written && at < group.last {
			return false
		}
	}
	inputs := inputsWith(group.inputs, s)
	if len(inputs) > f.mostInputs {
		return false
	}
	group.take(s, inputs)
	return true
}

func (group *fusion) take(s *step, inputs []*Tensor) {
	if group.nodes, group.inputs = append(group.nodes, s.node), inputs; s.node.IsMatmul() {
		group.matmul = s.node
	}
}

// inputsWith returns what a fusion's formula reads once a step has joined it.
func inputsWith(inputs []*Tensor, s *step) []*Tensor {
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(t *Tensor) bool { return t == s.node.Result.Ref })
	for _, o := range s.operands {
		if !o.write && !s.node.IsMatmul() && !slices.Contains(inputs, o.tensor) {
			inputs = append(inputs, o.tensor)
		}
	}
	return inputs
}
