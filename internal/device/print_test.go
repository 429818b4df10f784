package device_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// printer is a device whose kernels print to a builder.
type printer struct {
	*testing.T
	dev    *runtime.Device
	stream *runtime.Stream
	out    strings.Builder
}

func eachPrinter(t *testing.T, test func(p *printer)) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		p := &printer{T: t, dev: rig.Open(t, cfg).Devices()[0].Session(nil)}
		p.dev.SetOutput(&p.out)
		p.stream = rig.Must(p.dev.Stream())
		test(p)
	})
}

func talker(signature, body string) *runtime.Kernel {
	return rig.Must(runtime.NewKernel(runtime.KernelSpec{Name: "talker", Signature: signature, Lua: body, Block: []int{8}}))
}

func (p *printer) launch(k *runtime.Kernel, groups int, args ...any) {
	p.Helper()
	if err := p.stream.Launch(p.Context(), k, runtime.Grid(groups), args...); err != nil {
		p.Fatal(err)
	}
}

// expect takes what has been written so far.
func (p *printer) expect(err error, want string) {
	p.Helper()
	if got := p.out.String(); err != nil || got != want {
		p.Errorf("got %.300q and the error %v, want %q", got, err, want)
	}
	p.out.Reset()
}

func TestPrintWritesEachKindOfValue(t *testing.T) {
	k := talker("i32, u32, f32", `function(i, u, x)
		if local_id() ~= 3 then return end
		print("100% %1", i, u, x, x * 0, -1 / (x * 0), i < 0, i > 0, nil, 2.5, 16777216 + x * 0)
		print()
		print(i64(i) * 2^40, u64(u) * u, f64(i) / 4, u + i * 2^29)
	end`)
	eachPrinter(t, func(p *printer) {
		p.launch(k, 1, -7, uint32(3e9), 0.1)
		p.expect(nil, "")
		p.expect(p.dev.Sync(p.Context()), "100% %1\t-7\t3000000000\t0.1\t0\t-inf\ttrue\tfalse\tnil\t2.5\t16777216\n\n"+
			"-7696581394432\t9000000000000000000\t-1.75\t-758096384\n")
		p.expect(p.dev.Sync(p.Context()), "")
	})
}

func TestPrintFollowsTheOrderOfLaunches(t *testing.T) {
	k := talker("i32", `function(n) if global_id() == 0 then print(n) print("again " .. 2 ^ 3) end end`)
	eachPrinter(t, func(p *printer) {
		var want string
		for n := range 20 {
			p.launch(k, 2, n)
			want += fmt.Sprintf("%d\nagain 8\n", n)
		}
		p.expect(p.stream.Sync(p.Context()), want)
	})
}

func TestReadingAFinishedResultIsAWait(t *testing.T) {
	k := talker("i32[]", `function(y) y[local_id()] = 1 print(local_id()) end`)
	eachPrinter(t, func(p *printer) {
		y := rig.Must(runtime.Upload(p.Context(), p.dev, make([]int32, 8)))
		p.launch(k, 1, y)
		for done := false; !done; {
			done = rig.Must(p.stream.Done())
		}
		p.expect(nil, "")
		rig.Must(runtime.Read[int32](p.Context(), y))
		if got := slices.Sorted(strings.FieldsSeq(p.out.String())); strings.Join(got, "") != "01234567" {
			p.Errorf("got %q, want a line from each thread", got)
		}
	})
}

func TestPrintIsBoundedBetweenWaits(t *testing.T) {
	k := talker("i32", `function(n) print(n) end`)
	eachPrinter(t, func(p *printer) {
		for range 3 {
			p.launch(k, 1000, 1)
		}
		p.expect(p.dev.Sync(p.Context()), strings.Repeat("1\n", 16384)+"(the kernels printed more than 256 KiB of values before this wait; the rest is left out)\n")
		p.launch(k, 1, 2)
		p.expect(p.dev.Sync(p.Context()), strings.Repeat("2\n", 8))
	})
}

func TestAssertEndsItsThreadAndIsAFault(t *testing.T) {
	k := talker("i32[], i32", `function(y, n)
		if local_id() == 0 then print("before") end
		assert(local_id() < n, 100 / 2 .. "% too far")
		y[local_id()] = group_sum(1)
	end`)
	eachPrinter(t, func(p *printer) {
		y := rig.Must(runtime.Upload(p.Context(), p.dev, make([]int32, 8)))
		p.launch(k, 1, y, 3)
		err := p.dev.Sync(p.Context())
		if p.expect(nil, "before\n"); !errors.Is(err, runtime.ErrKernelFault) || !strings.Contains(err.Error(), "talker:3: assertion failed: 50% too far") {
			p.Errorf("got %v, want the fault", err)
		}
		if got := rig.Must(runtime.Read[int32](p.Context(), y)); !slices.Equal(got, []int32{3, 3, 3, 0, 0, 0, 0, 0}) {
			p.Errorf("got %v, want the results of three threads", got)
		}
		p.launch(k, 1, y, 8)
		p.expect(p.dev.Sync(p.Context()), "before\n")
	})
}
