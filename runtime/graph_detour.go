package runtime

import (
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// detour is an output that a run computes in a buffer of its own, and then copies.
type detour struct{ to, from *Buffer }

// separateOutputs gives an operator's result a detour when the buffer that was passed
// for it overlaps other memory of the run, which the operator may still be reading.
func (r *run) separateOutputs(ctx context.Context) error {
	for i, st := range r.compiled.bound {
		to := r.buffers[i]
		if !st.computed || slices.Contains(r.allocated, to) || !r.clashes(st, to) {
			continue
		}
		from, err := r.stream.dev.createOn(ctx, r.stream.q, to.layout, driver.Default, nil)
		if err != nil {
			return base.Prefix(err, "output %s, which overlaps an input", base.Quote(st.name))
		}
		r.buffers[i], r.detours = from, append(r.detours, detour{to, from})
	}
	return nil
}

// clashes reports whether a result cannot be written straight into b.
func (r *run) clashes(result *storage, b *Buffer) bool {
	harms := func(other *storage, at region) bool {
		return other != result && len(other.steps) > 0 && at.overlaps(b.region) && (at.Range != b.region.Range || !r.worksInPlace(result, other))
	}
	for i, other := range r.compiled.bound {
		if harms(other, r.buffers[i].region) {
			return true
		}
	}
	return r.part(blockFixed).overlaps(b.region) || r.part(blockP2P).overlaps(b.region) ||
		slices.ContainsFunc(r.compiled.outside, func(other *storage) bool {
			return other.role == roleExternal && harms(other, other.tensor.now.region)
		})
}

// worksInPlace reports whether result may have the very bytes of another storage: one elementwise
// step makes it, none later uses the other, and that step reads each element only for its own.
func (g *Graph) worksInPlace(result, other *storage) bool {
	at := result.steps[0]
	s := g.steps[at]
	return s.node != nil && !s.node.IsMatmul() && other.steps[len(other.steps)-1] <= at &&
		other.tensor.dtype.Size() == result.tensor.dtype.Size() &&
		!slices.ContainsFunc(s.operands, func(o operand) bool { return o.tensor.storage == other && o.tensor.parent != nil })
}

func (r *run) finishDetours(ctx context.Context) error {
	for _, d := range r.detours {
		if err := r.stream.q.copy(ctx, d.to.region, d.from.region); err != nil {
			return err
		}
	}
	return nil
}
