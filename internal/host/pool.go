package host

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/internal/base"
)

// pool lends out the slots of one version. While one is free, a call takes it
// with no lock, and touches no memory that other processors write. Otherwise
// calls stand in line, and the first is handed the next slot that comes back.
// Until the second has woken to take its place, running goroutines reuse their
// slots: so nobody starves, and a crowd does not cost a switch at every call.
type pool struct {
	slots []slot
	// hints holds the slot that each processor used last, which may be busy.
	hints sync.Pool

	line   chan struct{} // the first in line holds its token
	wanted atomic.Bool   // the first in line awaits a slot; who clears it sends one
	handed chan *slot

	retired atomic.Bool
	gone    chan struct{} // closed with retired
	open    atomic.Int32  // slots that are not yet closed
	// onEmpty runs once a retired pool has closed all its slots.
	onEmpty func()
}

// slot is a place for one state. Whoever sets busy owns it.
type slot struct {
	busy  atomic.Bool
	state State     // nil until needed
	_     [104]byte // keeps slots on separate cache lines
}

func (p *pool) init(size int, onEmpty func()) {
	p.slots, p.onEmpty = make([]slot, size), onEmpty
	p.line, p.handed, p.gone = make(chan struct{}, 1), make(chan *slot, 1), make(chan struct{})
	p.open.Store(int32(size))
}

func (s *slot) take() bool { return !s.busy.Load() && s.busy.CompareAndSwap(false, true) }

// acquire returns a slot, or nil when the pool is retired.
func (p *pool) acquire(ctx context.Context) (s *slot, err error) {
	if s, _ = p.hints.Get().(*slot); s == nil || !s.take() {
		s = p.firstFree()
	}
	if s == nil {
		s, err = p.wait(ctx)
	}
	if s != nil && p.retired.Load() {
		p.release(s)
		return nil, nil
	}
	return s, err
}

// firstFree searches in order, so that states are made only as calls overlap.
func (p *pool) firstFree() *slot {
	for i := range p.slots {
		if p.slots[i].take() {
			return &p.slots[i]
		}
	}
	return nil
}

func (p *pool) wait(ctx context.Context) (s *slot, err error) {
	select {
	case p.line <- struct{}{}:
	case <-p.gone:
		return nil, nil
	case <-ctx.Done():
		return nil, errWaiting(ctx)
	}
	defer func() { <-p.line }()
	// This sets wanted and then looks at the slots, and release does the reverse, so
	// one of them sees the other.
	p.wanted.Store(true)
	if s = p.firstFree(); s == nil {
		select {
		case s = <-p.handed:
			return s, nil
		case <-p.gone:
		case <-ctx.Done():
			err = errWaiting(ctx)
		}
	}
	if !p.wanted.CompareAndSwap(true, false) {
		p.release(<-p.handed)
	}
	return s, err
}

func errWaiting(ctx context.Context) error {
	return base.Prefix(base.FromContext(ctx), "waiting for a free Lua state")
}

func (p *pool) release(s *slot) {
	for {
		if p.retired.Load() {
			p.close(s)
			return
		}
		if p.wanted.Load() && p.wanted.CompareAndSwap(true, false) {
			p.handed <- s
			return
		}
		s.busy.Store(false)
		if !p.wanted.Load() && !p.retired.Load() {
			p.hints.Put(s)
			return
		}
		if !s.take() {
			return
		}
	}
}

// retire closes the idle slots, and each other one when it comes back.
func (p *pool) retire() {
	p.retired.Store(true)
	close(p.gone)
	for i := range p.slots {
		if p.slots[i].take() {
			p.close(&p.slots[i])
		}
	}
}

// close leaves s busy for good.
func (p *pool) close(s *slot) {
	s.discard()
	if p.open.Add(-1) == 0 {
		p.onEmpty()
	}
}

func (s *slot) discard() {
	if s.state != nil {
		s.state.Close()
		s.state = nil
	}
}
