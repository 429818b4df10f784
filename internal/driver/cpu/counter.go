package cpu

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// counter is a rising number that any goroutine can wait for.
type counter struct {
	value   atomic.Uint64
	mu      sync.Mutex
	waiting []*waiter
	spare   []*waiter
}

// waiter is used again, so that a wait does not allocate.
type waiter struct {
	value uint64
	woken chan struct{} // holds one token once value is reached
	timer *time.Timer
}

func (c *counter) raise(value uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value.Store(value)
	c.waiting = slices.DeleteFunc(c.waiting, func(w *waiter) bool {
		if w.value <= value {
			w.woken <- struct{}{}
		}
		return w.value <= value
	})
}

// wait blocks until the counter reaches value or timeout passes, and returns
// the counter.
func (c *counter) wait(value uint64, timeout time.Duration) uint64 {
	if now := c.value.Load(); now >= value || timeout <= 0 {
		return now
	}
	if w := c.enlist(value); w != nil {
		w.timer.Reset(timeout)
		select {
		case <-w.woken:
		case <-w.timer.C:
		}
		w.timer.Stop()
		c.dismiss(w)
	}
	return c.value.Load()
}

// enlist returns nil if the value has been reached.
func (c *counter) enlist(value uint64) *waiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.value.Load() >= value {
		return nil
	}
	var w *waiter
	if last := len(c.spare) - 1; last >= 0 {
		w, c.spare = c.spare[last], c.spare[:last]
	} else {
		w = &waiter{woken: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
	}
	w.value = value
	c.waiting = append(c.waiting, w)
	return w
}

func (c *counter) dismiss(w *waiter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.waiting, w); i >= 0 {
		c.waiting = slices.Delete(c.waiting, i, i+1)
	}
	select {
	case <-w.woken: // the token came together with the timeout
	default:
	}
	c.spare = append(c.spare, w)
}
