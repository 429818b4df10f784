package runtime_test

import (
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestANilArgumentIsNamed(t *testing.T) {
	d := rig.Open(t, config.Config{Backend: "cpu"}).Devices()[0]
	s, g, b := newStream(d), must(d.NewGraph("")), must(d.NewBuffer(ctx, runtime.U32, 1))
	for want, errs := range map[string][]error{
		"device": {errorOf(runtime.Upload(ctx, nil, []uint32{1})), errorOf(b.To(ctx, nil)), add.Compile(ctx, nil)},
		"buffer": {
			errorOf(runtime.Read[uint32](ctx, nil)), runtime.Write(ctx, nil, 0, []uint32{1}), s.Copy(ctx, b, nil),
			errorOf(d.Import(nil, runtime.ImportOptions{})), errorOf(s.Op(ctx, "neg", (*runtime.Buffer)(nil))),
		},
		"kernel":         {s.Launch(ctx, nil, runtime.Threads(1)), g.Launch(ctx, nil, runtime.Threads(1))},
		"recorded event": {s.Wait(ctx, nil), errorOf(runtime.Elapsed(ctx, nil, nil))},
		"graph":          {errorOf(s.Run(ctx, nil, nil))},
		"tensor":         {errorOf(g.MarkOutput("y", nil)), errorOf(g.Op(ctx, "neg", (*runtime.Tensor)(nil)))},
		"dimension":      {errorOf(g.Input("x", runtime.U32, (*runtime.Dim)(nil)))},
		"scalar":         {g.Launch(ctx, add, runtime.Threads(1), b, b, (*runtime.Scalar)(nil))},
	} {
		for _, err := range errs {
			rig.Refused(t, err, runtime.ErrInvalidArgument, "got nil, want a "+want)
		}
	}
}
