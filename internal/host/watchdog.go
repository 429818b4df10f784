package host

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
)

// FinishTime is how long a failed call waits for the work that it queued, and StopTime
// how long any call waits for work that it has tried to stop.
const (
	FinishTime = time.Second
	StopTime   = 20 * time.Millisecond
)

// Watchdog stops the kernels of a call whose context has ended, when the call cannot do
// so itself: CUDA holds up a neighbour's load of a kernel, and all who wait behind it,
// until the running kernels end. It looks every StopTime, and only while calls use
// devices, so that one call costs it no timer.
type Watchdog struct {
	// next is the present call's context, until the call first uses a device.
	next     context.Context
	watching bool
	// stopped is the context's error, from when the kernels are asked to stop until End.
	stopped atomic.Pointer[error]

	mu      sync.Mutex // guards the rest
	devices []*device.Device
	ctx     context.Context
	overdue bool // the last look found ctx ended
	timer   *time.Timer
	ticking bool
}

// Add lists a handle that the state queues work through.
func (w *Watchdog) Add(session *device.Device) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.devices = append(w.devices, session)
}

// Begin comes before a call.
func (w *Watchdog) Begin(ctx context.Context) { w.next = ctx }

// Use comes before each use of a device.
func (w *Watchdog) Use() {
	if w.next != nil {
		w.start()
	}
}

func (w *Watchdog) start() {
	ctx := w.next
	if w.next = nil; ctx.Done() == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching, w.ctx, w.overdue = true, ctx, false
	if w.timer == nil {
		w.timer = time.AfterFunc(StopTime, w.look)
	} else if !w.ticking {
		w.timer.Reset(StopTime)
	}
	w.ticking = true
}

func (w *Watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ticking = w.ctx != nil && !w.overdue; w.ticking {
		w.overdue = w.ctx.Err() != nil
		w.timer.Reset(StopTime)
	} else if w.ctx != nil {
		w.stopped.Store(new(base.FromContext(w.ctx)))
		w.ask()
	}
}

// ask needs the lock, and no device's.
func (w *Watchdog) ask() {
	for _, d := range w.devices {
		d.AskToStop()
	}
}

// AskAll starts to stop the kernels of every device, before a wait for any one's lock.
func (w *Watchdog) AskAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ask()
}

// Err is not nil once what the call reads may come from a kernel that was stopped.
func (w *Watchdog) Err() error {
	if stopped := w.stopped.Load(); stopped != nil {
		return *stopped
	}
	return nil
}

// End reports whether the kernels were asked to stop, and so need an Interrupt.
func (w *Watchdog) End() (stopped bool) {
	if w.next = nil; !w.watching {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching, w.ctx = false, nil
	return w.stopped.Swap(nil) != nil
}
