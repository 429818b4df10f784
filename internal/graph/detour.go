package graph

import (
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// detour is an output that a run computes in a buffer of its own, and then copies.
type detour struct {
	to, from *device.Buffer
	slot     int // of the run's buffers, where from stands until the run ends
}

// isResult reports whether an output's values owe nothing to what its buffer held.
func (st *storage) isResult() bool {
	return st.role == roleOutput && (st.computed || st.copied || st.zeroed)
}

// separateOutputs gives a result a detour when the buffer that was passed for it
// overlaps other memory of the run, which the graph may still be reading.
func (r *run) separateOutputs(ctx context.Context) error {
	for _, st := range r.clashes() {
		to := r.buffers[st.slot]
		from, err := r.q.NewBuffer(ctx, r.stream.Device(), to.Type(), to.Axes(), driver.Default, false)
		if err != nil {
			return base.Prefix(err, "output %s, which overlaps an input", base.Quote(st.name))
		}
		r.buffers[st.slot], r.detours = from, append(r.detours, detour{to, from, st.slot})
	}
	return nil
}

// clashes lists the results that cannot be written straight into the buffers that were
// passed for them, in the order in which the graph makes them.
func (r *run) clashes() (results []*storage) {
	moved := func(st *storage) bool { return r.buffers[st.slot].Region() != st.tensor.now.Region() }
	if r.ran && r.current && !slices.ContainsFunc(r.compiled.bound, moved) {
		return nil // the last run wrote straight into the same ones
	}
	roots := append(r.roots[:0], root{Region: r.part(blockFixed)}, root{Region: r.part(blockP2P)})
	for _, st := range r.compiled.bound {
		if len(st.steps) > 0 {
			roots = append(roots, root{r.buffers[st.slot].Region(), st, st.isResult()})
		}
	}
	r.roots = r.compiled.externals.appendNear(roots)
	eachOverlap(r.roots, func(same []root, crossed bool) {
		before := len(results)
		for _, at := range same {
			if at.marked {
				results = append(results, at.storage)
			}
		}
		if len(results) == before+1 && !crossed && r.worksInPlace(results[before], same) {
			results = results[:before]
		}
	})
	slices.SortFunc(results, func(a, b *storage) int { return a.steps[0] - b.steps[0] })
	return results
}

// worksInPlace reports whether result may have the very bytes of other storages: one elementwise
// step makes it, none later uses them, and that step reads each element only for its own. Or it is a copy of them.
func (g *Graph) worksInPlace(result *storage, same []root) bool {
	at := result.steps[0]
	s := g.steps[at]
	if result.copied {
		// A copy onto itself does nothing. From then on, each must be left alone while the other is in use.
		from := s.operands[1].tensor
		source := from.storage
		isSource := func(r root) bool { return r.storage == source }
		return len(same) == 2 && slices.ContainsFunc(same, isSource) && from.start == 0 &&
			(source.steps[len(source.steps)-1] == at || !source.written && len(result.steps) == 1)
	}
	harmed := func(r root) bool {
		other := r.storage
		return other != result && (other == nil || other.steps[len(other.steps)-1] > at ||
			other.tensor.dtype.Size() != result.tensor.dtype.Size() ||
			slices.ContainsFunc(s.operands, func(o operand) bool { return o.tensor.storage == other && (o.tensor.parent != nil || !o.inPlace) }))
	}
	return s.planned != nil && s.planned.Pointwise && !slices.ContainsFunc(same, harmed)
}

func (r *run) finishDetours(ctx context.Context) error {
	for _, d := range r.detours {
		if err := r.q.CopyResult(ctx, d.to.Region(), d.from.Region(), false); err != nil {
			return err
		}
	}
	return nil
}
