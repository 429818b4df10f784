package device_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver/faulty"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// scenario uses every part of the back-end interface, and frees what it made. With
// retry, a step that fails is tried again, which must then give the right result.
func scenario(rt *runtime.Runtime, retry bool) (first error) {
	var made []interface{ Free() }
	defer func() {
		for _, object := range made {
			object.Free()
		}
	}()
	var (
		d, other      = rt.Devices()[0], rt.Devices()[1]
		s             *runtime.Stream
		x, y, far     *runtime.Buffer
		g             *runtime.Graph
		in, out, temp *runtime.Tensor
		start, end    *runtime.Event
		model         *runtime.Graph
		rows          *runtime.Dim
		sums, lent    *runtime.Buffer
	)
	const n = 30000
	own := func(object interface{ Free() }, err error) error {
		if err == nil {
			made = append(made, object)
		}
		return err
	}
	apply := func(op string, args ...any) error {
		results, err := model.Op(ctx, op, args...)
		if err == nil {
			out = results[0]
		}
		return err
	}
	for _, step := range []func() error{
		func() (err error) { s, err = d.NewStream(runtime.StreamOptions{}); return own(s, err) },
		func() (err error) { x, err = runtime.Upload(ctx, d, slices.Repeat([]uint32{4}, n)); return own(x, err) },
		func() (err error) { y, err = d.NewBuffer(ctx, runtime.U32, n); return own(y, err) },
		func() (err error) { start, err = s.Record(ctx); return own(start, err) },
		func() error { return s.Launch(ctx, add, runtime.Threads(n), y, x, 1) },
		func() error { return s.Copy(ctx, x, y) },
		func() (err error) { g, err = d.NewGraph(""); return own(g, err) },
		func() (err error) { in, err = g.Input("in", runtime.U32, n); return err },
		func() (err error) { out, err = g.Output("out", runtime.U32, n); return err },
		func() (err error) { temp, err = g.Temp(runtime.TempOptions{Fixed: true}, runtime.U32, n); return err },
		func() error { return g.Launch(ctx, add, runtime.Threads(n), temp, in, 10) },
		func() error { return g.Launch(ctx, add, runtime.Threads(n), out, temp, 100) },
		func() error { return g.Compile(ctx, runtime.CompileOptions{}) },
		func() error { return errorOf(s.Run(ctx, g, map[string]any{"in": x, "out": y})) },
		func() error { return errorOf(s.Run(ctx, g, map[string]any{"in": y, "out": x})) },
		func() (err error) { end, err = s.Record(ctx); return own(end, err) },
		func() error { return errorOf(runtime.Elapsed(ctx, start, end)) },
		func() (err error) { far, err = x.To(ctx, other); return own(far, err) },
		func() error {
			got, err := runtime.Read[uint32](ctx, far)
			if err == nil && (got[0] != 225 || got[n-1] != 225) {
				return fmt.Errorf("got %d and %d, want 225", got[0], got[n-1])
			}
			return err
		},
		// Operators with scratch memory, a dynamic graph with a constant, and an import.
		func() error {
			results, err := s.Op(ctx, "cumsum", x, 0)
			if err == nil {
				sums = results[0]
			}
			return own(sums, err)
		},
		func() (err error) { model, err = d.NewGraph(""); return own(model, err) },
		func() (err error) { rows, err = model.Dim("rows", 2*n); return err },
		func() (err error) { out, err = model.Input("in", runtime.U32, rows); return err },
		func() (err error) { temp, err = model.Const(runtime.U32, nil, []byte{2, 0, 0, 0}); return err },
		func() error { return apply("add", out, 1) },
		func() error { return apply("max", out) },
		func() error { return apply("mul", out, temp) },
		func() error { return errorOf(model.MarkOutput("out", out)) },
		func() error { return model.Compile(ctx, runtime.CompileOptions{}) },
		func() error {
			outputs, err := s.Run(ctx, model, map[string]any{"in": sums})
			y = outputs["out"]
			return own(y, err)
		},
		func() (err error) { lent, err = other.Import(y, runtime.ImportOptions{}); return own(lent, err) },
		func() error {
			got, err := runtime.Read[uint32](ctx, lent)
			if want := uint32(2 * (225*n + 1)); err == nil && got[0] != want {
				return fmt.Errorf("got %d, want %d", got[0], want)
			}
			return err
		},
	} {
		err := step()
		if err != nil && retry {
			first, err = err, step()
		}
		if err != nil {
			return err
		}
	}
	return first
}

func TestEveryCallOfTheBackEndMayFail(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.VirtualPerPhysical, cfg.StaticMemoryPolicy = 2, 4
		rig.Check(scenario(rig.Open(t, cfg), false))
		// A real device takes long to open, and the runtime treats all alike.
		stride := 1
		if cfg.Backend != base.CPU {
			stride = 13
		}
		for _, kind := range []base.Kind{base.OutOfMemory, base.DeviceLost} {
			n := 1
			for failAt(t, cfg, kind, n) {
				n += stride
			}
			if n < 20 {
				t.Fatalf("the scenario made only %d calls", n)
			}
		}
	})
}

// failAt runs the scenario with call n failing, and reports whether there was one.
func failAt(t *testing.T, cfg config.Config, kind base.Kind, n int) bool {
	faults := &faulty.Plan{Kind: kind, At: int64(n)}
	rt, err := runtime.Open(cfg, wrapped(faults.Wrap))
	if err == nil {
		err = scenario(rt, kind == base.OutOfMemory)
		switch health := rt.Health(); {
		case kind == base.DeviceLost && err != nil && !errors.Is(health, kind):
			t.Fatalf("call %d lost the device, but Health says %v", n, health)
		case kind == base.DeviceLost && err != nil:
			rig.Refused(t, errorOf(rt.Devices()[1].NewBuffer(ctx, runtime.U8)), kind)
		case kind == base.OutOfMemory && (health != nil || used(rt.Devices()[0])+used(rt.Devices()[1]) != 0):
			t.Fatalf("after call %d ran out of memory: health %v, or memory is still in use", n, health)
		}
		rig.Check(rt.Close())
	}
	if err != nil && !errors.Is(err, kind) {
		t.Fatalf("call %d failed with %s, and gave %v", n, kind, err)
	}
	if leaked := faults.Live(); leaked != 0 {
		t.Fatalf("call %d failed with %s, and %d of the driver's objects were left", n, kind, leaked)
	}
	return faults.Struck()
}
