package spec

import (
	"cmp"
	"errors"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/suite/measure"
	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/tune"
	"github.com/gorun-gpu/gorun/runtime"
)

// benchmark is what a test has if it is one, or one choice of a sweep.
type benchmark struct {
	// bytes and flops are those of one call.
	bytes, flops float64
	cold         bool
	// sweep is the name without the choice.
	sweep  string
	choice tune.Choice
}

func (r *runner) bench(L *lua.LState, word string) {
	r.function(L, word, 2)
	o := r.options(L, word, L.Get(3), "bytes", "flops", "over", "cold")
	choices := []tune.Choice{nil}
	if o.has("over") {
		var err error
		if choices, err = tune.Choices(o.values["over"]); err != nil {
			raise(L, "%s: over: %v", word, err)
		}
	}
	for _, choice := range choices {
		figure := func(key string) float64 {
			if choice == nil || !o.has(key) || !callable(L, o.values[key]) {
				return o.figure(key)
			}
			return o.asFigure(key, append(mustCall(L, o.values[key], choice.Table(L)), lua.LNil)[0])
		}
		b := &benchmark{bytes: figure("bytes"), flops: figure("flops"), cold: o.flag("cold"), choice: choice}
		n := r.declare(L, word)
		if n.isTest, n.bench = true, b; choice != nil {
			b.sweep, n.name = n.name, n.name+"/"+choice.String()
		}
	}
}

// label puts a sweep's name and choice into an entry.
func (b *benchmark) label(e *report.Entry) {
	if b == nil || b.choice == nil {
		return
	}
	e.Sweep, e.Params = report.Text(b.sweep), map[string]any{}
	for _, s := range b.choice {
		switch v := s.Value.(type) {
		case lua.LNumber:
			e.Params[report.Text(s.Name)] = float64(v)
		case lua.LBool:
			e.Params[report.Text(s.Name)] = bool(v)
		default:
			e.Params[report.Text(s.Name)] = report.Text(v.String())
		}
	}
}

// runBench makes a benchmark's first call, which may configure, compile and keep what it
// makes. Then it measures, if the job says so.
func (r *runner) runBench(n *node) error {
	t := &timer{runner: r, fn: n.body}
	if n.bench.choice != nil {
		t.args = []lua.LValue{n.bench.choice.Table(r.L)}
	}
	results, err := call(r.L, t.fn, t.args...)
	if t.args != nil && len(results) > 0 {
		switch results[0].Type() {
		case lua.LTNil:
			n.skip = "its function returned nil"
			return nil
		case lua.LTFunction:
			t.fn, t.args = results[0], nil // so far the choice was only set up
			_, err = call(r.L, t.fn)
		}
	}
	if err != nil || r.job.Gate == nil {
		return err
	}
	return t.measure(n.bench)
}

// timer times calls of a benchmark's function.
type timer struct {
	*runner
	fn   lua.LValue
	args []lua.LValue
	// scoped is set when each call makes buffers, which are then freed as it ends.
	scoped bool
}

func (t *timer) measure(b *benchmark) error {
	d, err := t.firstDevice()
	if err == nil {
		err = t.findScope(d)
	}
	if err != nil {
		return err
	}
	clock := tune.NewClock(d, t.module.Sync)
	subject := measure.Subject{Bytes: b.bytes, Flops: b.flops, Time: func(calls int) (float64, error) {
		return clock.Time(t.watchdog, func() error { return t.repeat(calls) })
	}}
	if _, err := d.Telemetry(); err == nil {
		subject.Telemetry = d.Telemetry
	}
	if !t.device.IsGPU() {
		subject.Machine = measure.ThisMachine{}
	}
	peaks, err := t.findPeaks(d, clock, b)
	if err != nil {
		return err
	}
	if b.cold {
		s, err := measure.NewScratch(t.watchdog, d)
		if err != nil {
			return base.Prefix(err, "cold")
		}
		defer s.Free()
		subject.Chill = func() error { return s.Evict(t.watchdog) }
	}
	t.entry.Device = t.device
	var first *report.Measurement
	return t.job.Gate.Judge(&t.entry, func() (*report.Measurement, error) {
		m, err := measure.Measure(subject)
		if err != nil {
			return nil, err
		}
		// Waiting for the energy counter takes longer than sampling, so it is done once.
		first, subject.Telemetry = cmp.Or(first, m), nil
		m.Clock, m.SMClock, m.MemoryClock, m.Joules = clock.Name(), first.SMClock, first.MemoryClock, first.Joules*m.Median/first.Median
		m.SetPeaks(peaks.bytes, peaks.flops)
		return m, nil
	})
}

// peaks are the bytes and the operations that a device manages in a second, or 0 where that is not known.
type peaks struct{ bytes, flops float64 }

// findPeaks measures those that b needs, unless the file has, or the device has no room for finding out.
func (t *timer) findPeaks(d *runtime.Device, clock tune.Clock, b *benchmark) (p peaks, err error) {
	p = t.peaks[t.device]
	unlessFull := func(err error) error {
		if errors.Is(err, base.OutOfMemory) {
			return nil
		}
		return err
	}
	if b.bytes > 0 && p.bytes == 0 {
		var s *measure.Scratch
		if s, err = measure.NewScratch(t.watchdog, d); err == nil {
			p.bytes, err = s.Bandwidth(t.watchdog, clock)
			s.Free()
		}
	}
	if err = unlessFull(err); err == nil && b.flops > 0 && p.flops == 0 {
		p.flops, err = measure.Arithmetic(t.watchdog, d, clock)
	}
	t.peaks[t.device] = p
	return p, unlessFull(err)
}

// findScope sees whether a second call allocates.
func (t *timer) findScope(d *runtime.Device) error {
	if err := t.module.Sync(t.watchdog); err != nil {
		return err
	}
	before, _ := d.Memory() // the call meets the same error
	if err := cmp.Or(t.repeat(1), t.module.Sync(t.watchdog)); err != nil {
		return err
	}
	after, err := d.Memory()
	t.scoped = after.Used != before.Used
	return err
}

func (t *timer) repeat(calls int) error {
	stack := append([]lua.LValue{t.fn}, t.args...)
	if t.scoped {
		// The scope would spare what the function returns.
		stack = []lua.LValue{t.gpuScope, t.L.NewFunction(func(L *lua.LState) int {
			mustCall(L, t.fn, t.args...)
			return 0
		})}
	}
	for range calls {
		if err := luavm.Call(t.L, push(t.L, stack...)-1, 0); err != nil {
			return err
		}
	}
	return nil
}
