package runtime

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
)

// Stream is a sequence of work on one device. A command returns before it has
// run, and commands take effect in order.
type Stream device.Stream

func (s *Stream) inner() *device.Stream { return (*device.Stream)(s) }

// StreamOptions configure a new stream.
type StreamOptions struct {
	// Priority is more urgent when lower. Nil means the device's.
	Priority *int
}

// StreamStats count what a stream has done since it was made.
type StreamStats struct {
	Launches  int64 // kernels, also those of graphs
	Barriers  int64 // commands that had to follow earlier ones on this stream
	Submits   int64 // batches of commands that were sent off; Vulkan may cut one into several
	HostWaits int64 // times that the host waited for this stream
}

// NewStream makes a stream.
func (d *Device) NewStream(options StreamOptions) (*Stream, error) {
	s, err := d.inner().NewStream(options.Priority)
	return (*Stream)(s), err
}

// Stream returns the handle's implicit stream, which also zeroes and writes the
// buffers made through it. If it is freed, the next use makes another.
func (d *Device) Stream() (*Stream, error) {
	s, err := d.inner().Stream()
	return (*Stream)(s), err
}

// Launch queues a kernel and returns before it has run. It blocks only to
// compile, when thousands of commands are in flight, and for work that another
// device does on an imported buffer.
//
// The arguments follow the kernel's parameter list: a *Buffer, a Go number or a
// *float64 that the parameter's type can hold, a bool, and for a vector, matrix,
// array or struct a slice, a map by member name, or its bytes. A pointer in one
// takes a *Buffer, and a uniform block or an array of pointers a []any, a []*Buffer or a map.
// Bytes as the last argument may stand for all of a shader's push constants. Once warm, a launch
// with buffers and numbers does not allocate.
func (s *Stream) Launch(ctx context.Context, k *Kernel, extent Extent, args ...any) error {
	// The arguments are converted on the stack. In a slice, or by a helper, the caller's
	// numbers would move to the heap.
	var few [24]any
	if len(args) > len(few) {
		return s.launchMany(ctx, k, &extent, args)
	}
	for i, arg := range args {
		few[i] = innerLaunchArg(arg)
	}
	return s.inner().Launch(ctx, k.inner(), &extent.inner.Known, few[:len(args)])
}

// launchMany keeps its large frame out of the usual launch.
//
//go:noinline
func (s *Stream) launchMany(ctx context.Context, k *Kernel, extent *Extent, args []any) error {
	var many [4096]any
	if len(args) > len(many) {
		return base.Invalidf("got %d arguments, want at most %d", len(args), len(many))
	}
	for i, arg := range args {
		many[i] = innerLaunchArg(arg)
	}
	return s.inner().Launch(ctx, k.inner(), &extent.inner.Known, many[:len(args)])
}

// Copy copies src to dst, which may overlap it. They have the same size in
// bytes, and the same type unless one is U8.
func (s *Stream) Copy(ctx context.Context, dst, src *Buffer) error {
	return s.inner().Copy(ctx, dst.inner(), src.inner())
}

// Sync waits for all the stream's work, and returns a kernel's fault.
func (s *Stream) Sync(ctx context.Context) error { return s.inner().Sync(ctx) }

// Done starts what is pending and reports, without waiting, whether all the
// stream's work has finished.
func (s *Stream) Done() (bool, error) { return s.inner().Done() }

// Device returns the handle that the stream was made through.
func (s *Stream) Device() *Device { return (*Device)(s.inner().Device()) }

// Mode says how launches are recorded: "immediate" or "deferred".
func (s *Stream) Mode() string { return s.inner().Mode() }

// Stats returns the stream's counters.
func (s *Stream) Stats() (StreamStats, error) {
	stats, err := s.inner().Stats()
	return StreamStats(stats), err
}

// Free gives the stream up. Its work still runs.
func (s *Stream) Free() { s.inner().Free() }

// Event is a point in a stream's work, with the device's time there.
type Event device.Event

func (e *Event) inner() *device.Event { return (*device.Event)(e) }

// Record starts what is pending, and returns an event that is reached when all
// the stream's work so far has finished.
func (s *Stream) Record(ctx context.Context) (*Event, error) {
	e, err := s.inner().Record(ctx)
	return (*Event)(e), err
}

// Wait makes the stream's later work wait for e. For an event of another device
// it waits on the host.
func (s *Stream) Wait(ctx context.Context, e *Event) error { return s.inner().Wait(ctx, e.inner()) }

// Sync waits until the event is reached, and returns a fault of the kernels
// before it.
func (e *Event) Sync(ctx context.Context) error { return e.inner().Sync(ctx) }

// Elapsed waits for two events of one device, and returns the seconds from the
// first to the second by the device's clock.
func Elapsed(ctx context.Context, from, to *Event) (float64, error) {
	return device.Elapsed(ctx, from.inner(), to.inner())
}

// Free gives the event up.
func (e *Event) Free() { e.inner().Free() }
