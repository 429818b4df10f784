package graph

import (
	"context"
	"slices"
	"weak"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// A graph's constants wait on the host until its first run, and are charged to the device
// only then, since their memory may yet be supplied. So they have a count of their own.

func (g *Graph) Const(dtype base.DType, shape []int, data []byte) (t *Tensor, err error) {
	if err := device.CheckData(dtype, shape, data); err != nil {
		return nil, err
	}
	axes := make([]axis, len(shape))
	for i, n := range shape {
		axes[i].n = n
	}
	err = g.do(context.Background(), building, func() error {
		d, size := g.core, base.AlignUp(int64(len(data)), driver.Alignment)
		if err := g.admitConstant(size); err != nil {
			return err
		}
		g.countConstants(size)
		d.Leave()
		st := &storage{role: roleConst, data: slices.Clone(data)}
		if err = d.Rejoin(); err == nil {
			t, err = g.addStorage(st, dtype, axes)
		}
		if err != nil {
			g.countConstants(-size)
		}
		return err
	})
	return t, err
}

func (g *Graph) admitConstant(size int64) error {
	d, all, limit := g.core, g.hold.shared, g.core.Info().MemoryLimit
	refuse := func(beside int64, rule string) error {
		return base.Errorf(base.OutOfMemory, "%s is out of memory: got a constant of %s beside %s %s %s (%d bytes)",
			d.Info().Name, base.FormatSize(size), base.FormatSize(beside), rule, base.FormatSize(limit), limit)
	}
	if g.hold.declared+size > limit {
		return refuse(g.hold.declared, "of the graph's others, and the limit is")
	}
	// Graphs may be built ahead, and then take turns on the device.
	if all.declared+size <= 2*limit {
		return nil
	}
	if err := d.Collect(); err != nil || all.declared+size <= 2*limit {
		return err
	}
	return refuse(all.declared, "of others in graphs that have not run, which may hold twice the limit of")
}

func (g *Graph) countConstants(size int64) {
	h := g.hold
	if h.declared == 0 {
		h.graph = weak.Make(g)
	}
	h.declared += size
	h.shared.declared += size
}

// dropConstants lets go of the host's copies.
func (h *graphHold) dropConstants() {
	if g := h.graph.Value(); g != nil && h.declared > 0 {
		for _, st := range g.storages {
			st.data = nil
		}
	}
	h.shared.declared -= h.declared
	h.declared = 0
}

func (r *run) writeConstants(ctx context.Context) error {
	for _, st := range r.storages {
		if len(st.data) > 0 {
			if err := r.q.Upload(ctx, st.tensor.now.Region(), st.data); err != nil {
				return err
			}
		}
	}
	return nil
}
