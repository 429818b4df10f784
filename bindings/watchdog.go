package bindings

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/runtime"
)

// watchdog stops the kernels of a call whose context has ended, when the call cannot do
// so itself: CUDA holds up a neighbour's load of a kernel, and all who wait behind it,
// until the running kernels end. It looks every stopTime, and only while calls use
// devices, so that one call costs it no timer.
type watchdog struct {
	// next is the present call's context, until the call first uses a device.
	next     context.Context
	watching bool
	// stopped is the context's error, from when the kernels are asked to stop until end.
	stopped atomic.Pointer[error]

	mu      sync.Mutex // guards the rest
	devices []*runtime.Device
	ctx     context.Context
	overdue bool // the last look found ctx ended
	timer   *time.Timer
	ticking bool
}

func (w *watchdog) add(session *runtime.Device) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.devices = append(w.devices, session)
}

// start is called only while next is set.
func (w *watchdog) start() {
	ctx := w.next
	if w.next = nil; ctx.Done() == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching, w.ctx, w.overdue = true, ctx, false
	if w.timer == nil {
		w.timer = time.AfterFunc(stopTime, w.look)
	} else if !w.ticking {
		w.timer.Reset(stopTime)
	}
	w.ticking = true
}

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ticking = w.ctx != nil && !w.overdue; w.ticking {
		w.overdue = w.ctx.Err() != nil
		w.timer.Reset(stopTime)
	} else if w.ctx != nil {
		w.stopped.Store(new(base.FromContext(w.ctx)))
		w.ask()
	}
}

// ask needs the lock, and no device's.
func (w *watchdog) ask() {
	for _, d := range w.devices {
		inner(d).AskToStop()
	}
}

// askAll starts to stop the kernels of every device, before a wait for any one's lock.
func (w *watchdog) askAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ask()
}

// err is not nil once what the call reads may come from a kernel that was stopped.
func (w *watchdog) err() error {
	if stopped := w.stopped.Load(); stopped != nil {
		return *stopped
	}
	return nil
}

// end reports whether the kernels were asked to stop, and so need an Interrupt.
func (w *watchdog) end() (stopped bool) {
	if w.next = nil; !w.watching {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching, w.ctx = false, nil
	return w.stopped.Swap(nil) != nil
}
