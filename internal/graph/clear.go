package graph

import (
	"context"
	"fmt"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Three clearings keep other owners' bytes out of a graph's temps: of a block when gorun
// allocates it, of a shared block when it passes to another graph, and in each run of a
// temp whose first step reads it. Only the last is a part of a replay.

// firstUse is what is known of the first step that touches a storage.
type firstUse struct{ reads, writes, writesAll bool }

func (g *Graph) firstUseOf(st *storage) (use firstUse) {
	s := g.steps[st.steps[0]]
	for i, o := range s.operands {
		if o.tensor.storage == st {
			use.reads = use.reads || !o.write || s.Program != nil && s.Program.IsLua() && s.Program.Reads[i]
			use.writes = use.writes || o.write
			use.writesAll = use.writesAll || o.write && s.Op == driver.OpCopy && o.tensor == st.tensor
		}
	}
	return use
}

// planClearing finds the temps that start as zeros, and where the others that could
// show what the memory held are. It follows their placing.
func (g *Graph) planClearing(p *graphPlan) {
	for _, st := range g.storages {
		if st.role != roleTemp && !st.promoted || st.computed || len(st.steps) == 0 {
			continue
		}
		use := g.firstUseOf(st)
		st.zeroed, st.accumulates = use.reads, use.reads && use.writes
		if st.role != roleTemp || use.reads || use.writesAll || st.size == 0 {
			continue
		}
		if p.exposedEnd == 0 || st.offset < p.exposedStart {
			p.exposedStart = st.offset
		}
		p.exposedEnd = max(p.exposedEnd, st.offset+base.AlignUp(st.size, driver.Alignment))
	}
}

// beginTemp emits what comes before the first step that touches a temp.
func (g *Graph) beginTemp(st *storage, emit func(*device.Work)) {
	replay, r := &g.hold.replay, st.tensor.now.Region()
	if st.zeroed && r.Size > 0 {
		replay.Clear(driver.OpFill, r.Slice(0, base.AlignUp(r.Size, 4)), emit) // into its padding
	}
	// A step that only reads the zeros has most likely lost its writer.
	if g.core.Config().Sanitize && !st.accumulates && r.Size > 0 {
		replay.Clear(driver.OpDiscard, r, emit)
	}
}

// zeroOutputs does the same for the temps that were made outputs, in buffers of any alignment.
func (r *run) zeroOutputs(ctx context.Context) error {
	for i, st := range r.compiled.bound {
		if to := r.buffers[i].Region(); st.zeroed && to.Size > 0 {
			if err := r.q.Fill(ctx, to, []byte{0}); err != nil {
				return err
			}
		}
	}
	return nil
}

// allocateBlock returns memory for a part of the graph, zeroed unless constants are to fill it.
func (g *Graph) allocateBlock(ctx context.Context, q *device.Queue, kind blockKind, size int64, holder fmt.Stringer) (*device.Allocation, error) {
	a, err := q.Allocate(ctx, kind.memory(), size, holder)
	if err != nil {
		return nil, err
	}
	if a.MadeFor(&g.origin); kind != blockConst {
		if err := q.Zero(ctx, a.Region()); err != nil {
			a.Release()
			return nil, err
		}
	}
	return a, nil
}
