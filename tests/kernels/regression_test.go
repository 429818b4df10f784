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

// Each of these is a form that one of NVIDIA's compilers gets wrong when it is
// emitted plainly.
func TestConversionsBetweenWidths(t *testing.T) {
	cases := []struct {
		body        string
		input, want uint32
	}{
		{"y[0] = u32(bit.band(i64(y[0]) * i64(y[0]), 1)) * 160", 6, 0},
		{"y[0] = bit.band(u32(u64(y[0]) * u64(y[0])), 1) * 160", 6, 0},
		{"y[0] = u32(u64(y[0]) * u64(y[0]) % 2 * 160)", 6, 0},
		{"local x = f32(y[0]) * 1048576 y[0] = 0 for _ = 1, #y do y[0] = y[0] + u32(u64(x)) end", 4097, 1 << 20},
		{"y[0] = u32(bit.lshift(i64(y[0]), 27) % 5)", 4294967293, 4},
		{"y[0] = u32(bit.rshift(bit.lshift(u64(i32(y[0])), 27), 60))", 4294967293, 15},
	}
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, c := range cases {
			k := rig.Must(runtime.NewKernel(runtime.KernelSpec{Lua: "function(y) " + c.body + " end", Signature: "u32[]", Block: []int{1}}))
			y := rig.Must(runtime.Upload(t.Context(), d, []uint32{c.input}))
			rig.Check(rig.Must(d.Stream()).Launch(t.Context(), k, runtime.Threads(1), y))
			if got := rig.Must(runtime.Read[uint32](t.Context(), y))[0]; got != c.want {
				t.Errorf("%s: got %d, want %d", c.body, got, c.want)
			}
		}
	})
}
