package device

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Event is a point in a stream's work, with the device's time there.
type Event struct {
	q      *Queue
	seq    uint64
	timer  driver.Timer // nil where the device has no clock
	anchor *Anchor
}

func (s *Stream) Record(ctx context.Context) (*Event, error) {
	if err := s.Enter(); err != nil {
		return nil, err
	}
	d, q := s.dev.core, s.q
	defer d.Unlock()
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
		w.keep(&object.Resource)
		err = q.submit(ctx, w)
	}
	if err == nil {
		err = q.flush(q.seq)
	}
	if err != nil {
		object.Release()
		return nil, err
	}
	e.seq, e.anchor = q.seq, d.Adopt(&object.Resource)
	return e, nil
}

func (e *Event) enter() error {
	if e == nil {
		return NilError("recorded event")
	}
	return e.q.dev.EnterWith(e.anchor, "event")
}

func (s *Stream) Wait(ctx context.Context, e *Event) error {
	if err := e.enter(); err != nil {
		return err
	}
	var err error
	foreign := s == nil || e.q.dev != s.dev.core
	if foreign {
		err = e.q.await(ctx, e.seq)
	}
	e.q.dev.Unlock()
	if err != nil {
		return err
	}
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.dev.core.Unlock()
	if foreign || e.q == s.q {
		return nil
	}
	return s.q.follow(e.q, e.seq)
}

func (e *Event) Sync(ctx context.Context) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.q.dev.Unlock()
	return e.q.sync(ctx, e.seq)
}

func Elapsed(ctx context.Context, from, to *Event) (float64, error) {
	if from == nil || to == nil {
		return 0, NilError("recorded event")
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
	defer d.Unlock()
	switch {
	case to.anchor.freed:
		return 0, FreedError("event")
	case to.timer == nil:
		return 0, unsupportedf("%s has no clock to time work with", d.card.Name)
	}
	seconds, err := to.timer.Since(from.timer)
	return seconds, d.card.note(err)
}

func (e *Event) Free() { e.q.dev.Free(e.anchor) }
