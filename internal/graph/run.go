package graph

import (
	"context"
	"maps"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Named is what a run is given under one name.
type Named struct {
	Name  string
	Value any
}

// Outputs are those of a run.
type Outputs struct {
	bound   []*storage
	buffers []*device.Buffer
}

// All yields each by its name.
func (o Outputs) All(yield func(string, *device.Buffer) bool) {
	for i, st := range o.bound {
		if st.role == roleOutput && !yield(st.name, o.buffers[i]) {
			return
		}
	}
}

// Run is Stream.Run.
func (g *Graph) Run(ctx context.Context, s *device.Stream, named []Named) (outputs Outputs, err error) {
	if s == nil {
		return outputs, device.NilError("stream")
	}
	err = g.do(ctx, compiled, func() error {
		if d := s.Device().Core(); d != g.core {
			return base.Invalidf("got a stream on %s, want one on the graph's %s", d.Info().Name, g.core.Info().Name)
		}
		if s.Queue().Closed() {
			return device.FreedError("stream")
		}
		r := run{Graph: g, stream: s, q: s.Queue()}
		err := r.start(ctx, named)
		r.finish(err)
		if err == nil {
			outputs = Outputs{g.compiled.bound, r.buffers}
		}
		return err
	})
	return outputs, err
}

// run is one call of Run.
type run struct {
	*Graph
	stream  *device.Stream
	q       *device.Queue
	buffers []*device.Buffer // for each of compiled.bound
	// What follows is undone when the call fails.
	allocated []*device.Buffer
	made      []blockKind
	// These are released when the call ends.
	retained []*device.Resource
	detours  []detour
	replay   device.Run
	turn     device.Gate // the arena's, or nil
}

func (r *run) retain(res *device.Resource) {
	res.Retain()
	r.retained = append(r.retained, res)
}

func (r *run) finish(err error) {
	if err != nil {
		r.unprovide(r.made)
		for _, b := range r.allocated {
			r.core.Drop(b)
		}
	}
	for _, d := range r.detours {
		r.core.Drop(d.from)
		r.buffers[d.slot] = d.to
	}
	for _, res := range r.retained {
		res.Release()
	}
	r.replay.End()
	if r.turn != nil {
		r.turn.Unlock()
	}
}

func (r *run) start(ctx context.Context, named []Named) error {
	q := r.q
	r.retain(&q.Resource)
	if err := r.bindNames(named); err != nil {
		return err
	}
	if err := r.allocateOutputs(ctx); err != nil {
		return err
	}
	if err := r.separateOutputs(ctx); err != nil {
		return err
	}
	gated, err := r.replay.Begin(ctx, &r.hold.replay, q)
	if gated {
		r.current = false
		r.epoch++
	}
	if err != nil {
		return err
	}
	if err := r.provideAll(ctx); err != nil {
		return err
	}
	if err := r.refresh(q, r.buffers); err != nil {
		return err
	}
	if !r.ran {
		if err := r.writeConstants(ctx); err != nil {
			return err
		}
	}
	if err := r.zeroOutputs(ctx); err != nil {
		return err
	}
	if len(r.nodes) > 0 {
		if err := r.replay.Submit(ctx, r.Graph, r.launches, r.describe); err != nil {
			return err
		}
	}
	if !r.ran {
		r.ran = true
		r.hold.dropConstants()
	}
	return r.finishDetours(ctx)
}

// describe notes what the nodes touch, and the writes that a stop would spoil.
func (r *run) describe(w *device.Work) {
	for kind, part := range r.parts {
		w.Touch(part, blockKind(kind) != blockConst || r.compiled.constWritten)
	}
	for _, st := range r.compiled.outside {
		if bytes := st.tensor.now.Region(); bytes.Size > 0 {
			w.Use(r.core.Binding(bytes), st.written, st.updated)
		}
	}
	for _, b := range r.allocated {
		w.Expose(b.Region())
	}
	for _, d := range r.detours {
		w.Expose(d.from.Region())
	}
	for _, t := range r.compiled.nativeResults {
		w.Expose(t.now.Region())
	}
}

func (r *run) provideAll(ctx context.Context) error {
	for _, kind := range [...]blockKind{blockConst, blockFixed, blockP2P} {
		if err := r.provide(ctx, r.q, kind, &r.made); err != nil {
			return err
		}
	}
	if a := r.sharedArena(); a != nil {
		return r.enterArena(ctx, a)
	}
	return r.provide(ctx, r.q, blockRefreshable, &r.made)
}

// bindNames checks what the caller passed, and sets the scalars and dimensions.
func (r *run) bindNames(named []Named) error {
	defer r.forgetGiven()
	for _, n := range named {
		given := r.names[n.Name]
		if given == nil {
			return base.Unknown("name", n.Name, slices.Sorted(maps.Keys(r.names)))
		}
		*given = n.Value
	}
	r.buffers = make([]*device.Buffer, len(r.compiled.bound))
	for i, st := range r.compiled.bound {
		value := st.given
		b, ok := value.(*device.Buffer)
		switch {
		case value == nil && st.role == roleOutput:
			continue
		case !ok:
			return base.Invalidf("%s %s: got %s, want a buffer %s", roleNames[st.role], base.Quote(st.name), device.DescribeArg(value), st.tensor.describe())
		}
		err := r.core.CheckBuffer(b, st.written)
		if err == nil {
			err = r.checkOutside(b)
		}
		if err != nil {
			return base.Prefix(err, "%s %s", roleNames[st.role], base.Quote(st.name))
		}
		r.buffers[i] = b
		r.retain(&b.Region().Alloc.Resource)
	}
	if err := r.bindDims(); err != nil {
		return err
	}
	for i, st := range r.compiled.bound {
		t, b := st.tensor, r.buffers[i]
		if b == nil {
			continue
		}
		fits := b.Type() == t.dtype || b.Type() == base.Bool && t.dtype == base.U8 && st.role == roleInput
		if t.resize(); fits && slices.Equal(b.Axes(), t.now.Axes()) {
			continue
		}
		return base.Invalidf("%s %s: got a buffer %s, want %s", roleNames[st.role], base.Quote(st.name), b.Describe(), t.now.Describe())
	}
	for _, s := range r.scalars {
		if err := r.bindScalar(s, s.given); err != nil {
			return base.Prefix(err, "scalar %s", base.Quote(s.name))
		}
	}
	return nil
}

// forgetGiven lets go of the caller's buffers, so that they can be collected.
func (g *Graph) forgetGiven() {
	for _, st := range g.compiled.bound {
		st.given = nil
	}
	for _, dim := range g.dims {
		dim.given = nil
	}
	for _, s := range g.scalars {
		s.given = nil
	}
}

func (r *run) bindDims() error {
	for number, dim := range r.dims {
		value, err := r.valueOf(dim)
		if err != nil {
			return base.Prefix(err, "dimension %s", base.Quote(dim.name))
		}
		if r.binding.Set(number, value) {
			r.current = false
		}
	}
	if r.current {
		return nil
	}
	r.evaluate()
	for _, rule := range r.rules {
		if err := r.binding.Check(rule); err != nil {
			return err
		}
	}
	return nil
}

// valueOf finds a dimension's value: by name, or from the first buffer that has
// it. The check of each buffer's shape covers the others.
func (r *run) valueOf(dim *Dim) (int, error) {
	check := func(value int, from *storage) (int, error) {
		if value >= dim.size.Min() && value <= dim.Max() {
			return value, nil
		}
		where := ""
		if from != nil {
			where = " from " + base.Quote(from.name)
		}
		return 0, base.Invalidf("got %d%s, want at most its max, %d, and no less than %d", value, where, dim.Max(), dim.size.Min())
	}
	if given := dim.given; given != nil {
		var number [8]byte
		if err := device.PutNumber(number[:], base.I64, given); err != nil {
			return 0, err
		}
		return check(int(base.Bits(base.I64, number[:])), nil)
	}
	for _, st := range dim.shaped {
		at := slices.Index(st.tensor.dims, dim)
		switch b := r.buffers[st.slot]; {
		case b == nil:
		case len(b.Axes()) != len(st.tensor.shape):
			return 0, base.Invalidf("%s %s: got a buffer %s, want %s", roleNames[st.role], base.Quote(st.name), b.Describe(), st.tensor.describe())
		default:
			return check(b.Axes()[at], st)
		}
	}
	return 0, base.Invalidf("no input has an axis that is just this dimension, so the run must name its value")
}

// bindScalar gives s a value of its own type, as a buffer of that type would.
func (r *run) bindScalar(s *Scalar, given any) error {
	var number [8]byte
	if err := device.PutNumber(number[:], s.dtype, given); err != nil {
		return err
	}
	bits := base.Bits(s.dtype, number[:])
	if bits == s.bits {
		return nil
	}
	switch s.bits = bits; {
	case s.dtype.IsFloat():
		s.value, _ = base.Float(s.dtype, number[:])
	case s.dtype.IsSigned():
		s.value = int64(bits)
	default:
		s.value = bits
	}
	r.markStale(s.steps)
	return nil
}

func (r *run) allocateOutputs(ctx context.Context) error {
	for i, st := range r.compiled.bound {
		if st.role != roleOutput || r.buffers[i] != nil {
			continue
		}
		t := st.tensor
		t.resize()
		b, err := r.q.NewBuffer(ctx, r.stream.Device(), t.dtype, t.now.Shape(), driver.Default, !st.isResult())
		if err != nil {
			return base.Prefix(err, "output %s", base.Quote(st.name))
		}
		r.buffers[i], r.allocated = b, append(r.allocated, b)
	}
	return nil
}
