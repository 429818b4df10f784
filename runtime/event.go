package runtime

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Event is a point in a stream's work, with the device's time there.
type Event struct {
	q      *queue
	seq    uint64
	timer  driver.Timer // nil where the device has no clock
	anchor *anchor
}

// Record starts what is pending, and returns an event that is reached when all
// the stream's work so far has finished.
func (s *Stream) Record(ctx context.Context) (*Event, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	d, q := s.dev.core, s.q
	defer d.unlock()
	e, free := &Event{q: q}, func() {}
	if d.card.Features[driver.FeatureTimestamps] {
		timer, err := d.drv.NewTimer()
		if err != nil {
			return nil, d.card.note(err)
		}
		e.timer, free = timer, timer.Free
	}
	object := d.newObject(free)
	var err error
	if e.timer != nil {
		w := d.newWork(driver.OpTimestamp)
		defer d.recycle(w)
		w.Timer = e.timer
		w.keep(&object.resource)
		err = q.submit(ctx, w)
	}
	if err == nil {
		err = q.flush(q.seq)
	}
	if err != nil {
		object.release()
		return nil, err
	}
	e.seq, e.anchor = q.seq, d.adopt(&object.resource)
	return e, nil
}

func (e *Event) enter() error {
	if e == nil {
		return errNil("recorded event")
	}
	return e.q.dev.enterWith(e.anchor, "event")
}

// Wait makes the stream's later work wait for e. For an event of another device
// it waits on the host.
func (s *Stream) Wait(ctx context.Context, e *Event) error {
	if err := e.enter(); err != nil {
		return err
	}
	var err error
	foreign := s == nil || e.q.dev != s.dev.core
	if foreign {
		err = e.q.await(ctx, e.seq)
	}
	e.q.dev.unlock()
	if err != nil {
		return err
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.dev.core.unlock()
	if foreign || e.q == s.q {
		return nil
	}
	return s.q.follow(e.q, e.seq)
}

// Sync waits until the event is reached, and returns a fault of the kernels
// before it.
func (e *Event) Sync(ctx context.Context) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.q.dev.unlock()
	return e.q.sync(ctx, e.seq)
}

// Elapsed waits for two events of one device, and returns the seconds from the
// first to the second by the device's clock.
func Elapsed(ctx context.Context, from, to *Event) (float64, error) {
	if from == nil || to == nil {
		return 0, errNil("recorded event")
	}
	d := from.q.dev
	if other := to.q.dev; other != d {
		return 0, base.Invalidf("got events of %s and %s, want two of one device", d.info.Name, other.info.Name)
	}
	if err := firstError(from.Sync(ctx), to.Sync(ctx)); err != nil {
		return 0, err
	}
	if err := from.enter(); err != nil {
		return 0, err
	}
	defer d.unlock()
	switch {
	case to.anchor.freed:
		return 0, errFreed("event")
	case to.timer == nil:
		return 0, unsupportedf("%s has no clock to time work with", d.card.Name)
	}
	seconds, err := to.timer.Since(from.timer)
	return seconds, d.card.note(err)
}

// Free gives the event up.
func (e *Event) Free() { e.q.dev.free(e.anchor) }
