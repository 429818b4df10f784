package kernels

import (
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestFaultKeepsTheTypeOfItsIndex(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		y := rig.Must(d.NewBuffer(t.Context(), runtime.I32, 1))
		for _, c := range []struct{ access, index string }{
			{"list[u32(y[0] - 2)]", "4294967294"},
			{"list[y[0] - 2147483647 - 1]", "-2147483648"},
			{"list[u64(y[0] - 1)]", "18446744073709551615"},
			{"y[u64(y[0] - 1)]", "18446744073709551615"},
			{"y[i64(y[0] - 1)]", "-1"},
		} {
			source := "local list = {1, 2} return function(y) y[0] = " + c.access + " end"
			k := rig.Must(runtime.NewKernel(runtime.KernelSpec{Lua: source, Signature: "i32[]", Block: []int{1}}))
			rig.Check(rig.Must(d.Stream()).Launch(t.Context(), k, runtime.Threads(1), y))
			rig.Refused(t, d.Sync(t.Context()), runtime.ErrKernelFault, "index "+c.index+" is out")
		}
	})
}

func TestWidenedIntegerComparesWithAConstant(t *testing.T) {
	const source = `function(y)
	  local i = global_id()
	  local v = i64(y[i])
	  y[i] = (v <= 5 and 1 or 0) + (1 < v and 10 or 0) + (v >= -3 and 100 or 0) + (u64(v) < 7 and 1000 or 0)
	end`
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		y := rig.Must(runtime.Upload(t.Context(), d, []int32{-4, 1, 2, 9}))
		k := rig.Must(runtime.NewKernel(runtime.KernelSpec{Lua: source, Signature: "i32[]", Block: []int{4}}))
		rig.Check(rig.Must(d.Stream()).Launch(t.Context(), k, runtime.Threads(4), y))
		if got, want := rig.Must(runtime.Read[int32](t.Context(), y)), []int32{1, 1101, 1111, 110}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
