package device

import (
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Stream is a sequence of work on one device. A command returns before it has
// run, and commands take effect in order.
type Stream struct {
	dev    *Device
	q      *Queue
	anchor *Anchor
	// priority is as granted.
	priority int
}

type StreamStats struct{ Launches, Barriers, Submits, HostWaits int64 }

// NewStream makes a stream.
func (d *Device) NewStream(given *int) (*Stream, error) {
	c := d.core
	if err := c.Enter(); err != nil {
		return nil, err
	}
	defer c.Unlock()
	priority := c.info.Priority
	if given != nil {
		priority = *given
	}
	if err := c.checkPriority(priority); err != nil {
		return nil, err
	}
	// The garbage collector does not see what a stream costs the driver.
	const fewStreams = 256
	if c.streams >= max(c.collectStreamsAt, fewStreams) {
		if err := c.Collect(); err != nil {
			return nil, err
		}
		c.collectStreamsAt = 2 * c.streams
	}
	c.collectStreamsAt = min(c.collectStreamsAt, 2*c.streams+fewStreams)
	return d.newStream(priority, true)
}

func (d *Device) newStream(priority int, explicit bool) (*Stream, error) {
	c := d.core
	q, err := c.newQueue(priority)
	if err != nil {
		return nil, err
	}
	if len(d.queues) == cap(d.queues) {
		d.forgetQueues()
		d.queues = slices.Grow(d.queues, len(d.queues)) // the next pass is as far off as this one was long
	}
	d.queues, q.session = append(d.queues, q), d.session
	d.session.queues++
	s := &Stream{dev: d, q: q, anchor: c.Adopt(&q.Resource), priority: priority}
	if explicit {
		c.streams++
	}
	s.anchor.onFree = func() {
		q.closed = true
		if explicit {
			c.streams--
		}
		if c.Usable() == nil {
			_ = q.flush(q.seq) // the next wait meets the error
		}
	}
	return s, nil
}

// Enter takes the device's lock, unless it fails.
func (s *Stream) Enter() error {
	if s == nil {
		return NilError("stream")
	}
	return s.dev.core.EnterWith(s.anchor, "stream")
}

// EnterWith is Enter for a call on a handle that must not have been freed.
func (d *Core) EnterWith(a *Anchor, what string) error {
	if err := d.Enter(); err != nil {
		return err
	}
	if a.freed {
		d.Unlock()
		return FreedError(what)
	}
	return nil
}

// Free takes the lock, and drops the reference of the handle that has a.
func (d *Core) Free(a *Anchor) {
	d.Lock()
	defer d.Unlock()
	a.free()
}

func (s *Stream) Device() *Device { return s.dev }

// Queue returns the stream's state. It takes no lock.
func (s *Stream) Queue() *Queue { return s.q }

// Priority returns that which the stream was granted.
func (s *Stream) Priority() int { return s.priority }

func (s *Stream) Mode() string { return s.dev.core.card.Mode }

func (s *Stream) Stats() (StreamStats, error) {
	if err := s.Enter(); err != nil {
		return StreamStats{}, err
	}
	defer s.dev.core.Unlock()
	return s.q.stats, nil
}

func (s *Stream) Sync(ctx context.Context) error {
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.dev.core.Unlock()
	return s.q.sync(ctx, s.q.seq)
}

func (s *Stream) Done() (bool, error) {
	if err := s.Enter(); err != nil {
		return false, err
	}
	defer s.dev.core.Unlock()
	q := s.q
	if err := q.flush(q.seq); err != nil {
		return false, err
	}
	err := q.poll()
	return q.completed == q.seq, err
}

func (s *Stream) Copy(ctx context.Context, dst, src *Buffer) error {
	if err := s.Enter(); err != nil {
		return err
	}
	d, q := s.dev.core, s.q
	defer d.Unlock()
	if err := d.checkCopy(dst, src); err != nil {
		return err
	}
	to, from := dst.region, src.region
	if to.Range == from.Range || !to.Overlaps(from) {
		return q.CopyResult(ctx, to, from, false)
	}
	q.Retain()
	to.Alloc.Retain()
	defer q.Release()
	defer to.Alloc.Release()
	scratch, err := d.allocate(ctx, q, &d.heaps[driver.Default], from.Size, Label("scratch for an overlapping copy"))
	if err != nil {
		return err
	}
	defer scratch.Release()
	if err := q.CopyResult(ctx, scratch.Region(), from, true); err != nil {
		return err
	}
	return q.CopyResult(ctx, to, scratch.Region(), false)
}

func (d *Core) checkCopy(dst, src *Buffer) error {
	if err := d.CheckBuffer(dst, true); err != nil {
		return base.Prefix(err, "copy: the destination")
	}
	if err := d.CheckBuffer(src, false); err != nil {
		return base.Prefix(err, "copy: the source")
	}
	if dst.region.Size != src.region.Size || dst.dtype != src.dtype && dst.dtype != base.U8 && src.dtype != base.U8 {
		return base.Invalidf("copy: got the source %s (%d bytes), want the type and size of the destination %s (%d bytes)",
			src.describe(), src.region.Size, dst.describe(), dst.region.Size)
	}
	return nil
}

func (q *Queue) copy(ctx context.Context, to, from Region) error {
	if to.Size == 0 || to.Range == from.Range {
		return nil
	}
	w := q.dev.newCopy(to, from)
	defer q.dev.recycle(w)
	return q.submit(ctx, w)
}

func (s *Stream) Free() { s.dev.core.Free(s.anchor) }
