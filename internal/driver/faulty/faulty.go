// Package faulty wraps a back end for tests: it fails one chosen call, and counts
// the objects that were made and not freed.
package faulty

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Plan says which call fails. Calls that can fail are counted from 1. After a
// DeviceLost, every later one fails too.
type Plan struct {
	Kind base.Kind
	At   int64

	calls, live atomic.Int64
}

// Struck reports whether the failing call has come.
func (p *Plan) Struck() bool { return p.calls.Load() >= p.At }

// Live returns how many objects were made and not freed.
func (p *Plan) Live() int64 { return p.live.Load() }

func (p *Plan) lost() error {
	if p.Kind == base.DeviceLost && p.Struck() {
		return base.Errorf(p.Kind, "the device was lost at call %d", p.At)
	}
	return nil
}

func (p *Plan) strike() error {
	if p.calls.Add(1) == p.At {
		return base.Errorf(p.Kind, "call %d failed", p.At)
	}
	return p.lost()
}

// try makes a call, unless it is to fail.
func try[T any](p *Plan, call func() (T, error)) (result T, err error) {
	if err = p.strike(); err != nil {
		return result, err
	}
	return call()
}

// create is try for a call that makes an object.
func create[T any](p *Plan, call func() (T, error), wrap func(T) T) (T, error) {
	object, err := try(p, call)
	if err != nil {
		return object, err
	}
	p.live.Add(1)
	return wrap(object), nil
}

// Wrap returns b with the plan's fault in it.
func (p *Plan) Wrap(b driver.Backend) driver.Backend { return backend{b, p} }

type backend struct {
	driver.Backend
	*Plan
}

func (b backend) FreeMemory(card int) (int64, error) {
	return try(b.Plan, func() (int64, error) { return b.Backend.FreeMemory(card) })
}

func (b backend) Open(card int) (driver.Device, error) {
	return create(b.Plan, func() (driver.Device, error) { return b.Backend.Open(card) },
		func(d driver.Device) driver.Device { return &device{Device: d, Plan: b.Plan} })
}

type device struct {
	driver.Device
	*Plan
	streams atomic.Pointer[[]*stream]
}

// settle waits for the real work, which a pretended loss does not stop.
func (d *device) settle() {
	if streams := d.streams.Load(); streams != nil && d.lost() != nil {
		for _, s := range *streams {
			s.drain()
		}
	}
}

// free counts an object as gone.
func (d *device) free(free func()) {
	d.settle()
	d.live.Add(-1)
	free()
}

func (d *device) wrapMemory(m driver.Memory) driver.Memory { return &memory{m, d} }

func (d *device) Alloc(size int64, kind driver.MemoryKind) (driver.Memory, error) {
	return create(d.Plan, func() (driver.Memory, error) { return d.Device.Alloc(size, kind) }, d.wrapMemory)
}

func (d *device) Import(h driver.Handle) (driver.Memory, error) {
	return create(d.Plan, func() (driver.Memory, error) { return d.Device.Import(h) }, d.wrapMemory)
}

func (d *device) Load(m *driver.Module) (driver.Program, error) {
	return create(d.Plan, func() (driver.Program, error) { return d.Device.Load(m) },
		func(p driver.Program) driver.Program { return &program{p, d} })
}

func (d *device) NewTimer() (driver.Timer, error) {
	return create(d.Plan, d.Device.NewTimer, func(t driver.Timer) driver.Timer { return &timer{t, d} })
}

func (d *device) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	return create(d.Plan, func() (driver.Stream, error) { return d.Device.NewStream(part, priority) },
		func(inner driver.Stream) driver.Stream {
			s := &stream{Stream: inner, dev: d}
			all := []*stream{s}
			if old := d.streams.Load(); old != nil {
				all = append(all, *old...)
			}
			d.streams.Store(&all)
			return s
		})
}

func (d *device) Err() error {
	if err := d.lost(); err != nil {
		return err
	}
	return d.Device.Err()
}

func (d *device) Close() error {
	d.live.Add(-1)
	return d.Device.Close()
}

type memory struct {
	driver.Memory
	dev *device
}

func (m *memory) Free() { m.dev.free(m.Memory.Free) }

type program struct {
	driver.Program
	dev *device
}

func (p *program) Free() { p.dev.free(p.Program.Free) }

type timer struct {
	driver.Timer
	dev *device
}

func (t *timer) Since(earlier driver.Timer) (float64, error) {
	return try(t.dev.Plan, func() (float64, error) { return t.Timer.Since(earlier.(*timer).Timer) })
}

func (t *timer) Free() { t.dev.free(t.Timer.Free) }

type graph struct {
	driver.Graph
	dev *device
}

func (g *graph) Update(nodes []driver.Node, changed []int) error {
	if err := g.dev.strike(); err != nil {
		return err
	}
	return g.Graph.Update(unwrapNodes(nodes), changed)
}

func (g *graph) Free() { g.dev.free(g.Graph.Free) }

type stream struct {
	driver.Stream
	dev       *device
	signalled uint64
	drained   bool
}

func (s *stream) Submit(c *driver.Command) error {
	if err := s.dev.strike(); err != nil {
		return err
	}
	return s.Stream.Submit(new(unwrap(*c)))
}

func (s *stream) Signal(value uint64) error {
	if err := s.dev.strike(); err != nil {
		return err
	}
	s.signalled = value
	return s.Stream.Signal(value)
}

func (s *stream) Await(other driver.Stream, value uint64) error {
	if err := s.dev.strike(); err != nil {
		return err
	}
	return s.Stream.Await(other.(*stream).Stream, value)
}

func (s *stream) Completed() (uint64, error) { return try(s.dev.Plan, s.Stream.Completed) }

func (s *stream) Wait(value uint64, timeout time.Duration) (uint64, error) {
	return try(s.dev.Plan, func() (uint64, error) { return s.Stream.Wait(value, timeout) })
}

func (s *stream) Record(nodes []driver.Node) (driver.Graph, error) {
	return create(s.dev.Plan, func() (driver.Graph, error) { return s.Stream.Record(unwrapNodes(nodes)) },
		func(g driver.Graph) driver.Graph { return &graph{g, s.dev} })
}

func (s *stream) drain() {
	if s.drained {
		return
	}
	s.drained = true
	s.signalled++
	for done, err := uint64(0), s.Stream.Signal(s.signalled); done < s.signalled && err == nil; {
		done, err = s.Stream.Wait(s.signalled, time.Second)
	}
}

func (s *stream) Close() {
	s.dev.free(s.Stream.Close)
	s.drained = true
}

// unwrap gives a command the real back end's own objects.
func unwrap(c driver.Command) driver.Command {
	c.Buffers = slices.Clone(c.Buffers)
	for i, r := range c.Buffers {
		if m, ok := r.Memory.(*memory); ok {
			c.Buffers[i].Memory = m.Memory
		}
	}
	if p, ok := c.Program.(*program); ok {
		c.Program = p.Program
	}
	if t, ok := c.Timer.(*timer); ok {
		c.Timer = t.Timer
	}
	if g, ok := c.Graph.(*graph); ok {
		c.Graph = g.Graph
	}
	return c
}

func unwrapNodes(nodes []driver.Node) []driver.Node {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Command = unwrap(nodes[i].Command)
	}
	return nodes
}
