package runtime_test

import (
	"context"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

var ctx = context.Background()

func must[T any](value T, err error) T { return rig.Must(value, err) }

func errorOf[T any](_ T, err error) error { return err }

func luaKernel(signature, source string) *runtime.Kernel {
	return must(runtime.NewKernel(runtime.KernelSpec{Signature: signature, Lua: source}))
}

// mix does not commute with itself, so any two that run out of order show.
var mix = luaKernel("u32[], const u32[], u32", `function(y, x, salt)
  local i = global_id()
  if i < #y then y[i] = y[i] * 31 + x[i] * 7 + salt end
end`)

var add = luaKernel("u32[], const u32[], u32", `function(y, x, a)
  local i = global_id()
  if i < #y then y[i] = x[i] + a end
end`)

func expect[T runtime.Element](t *testing.T, b *runtime.Buffer, want ...T) {
	t.Helper()
	if got := must(runtime.Read[T](ctx, b)); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func newStream(d *runtime.Device) *runtime.Stream { return must(d.NewStream(runtime.StreamOptions{})) }

func used(d *runtime.Device) int64 { return must(d.Memory()).Used }
