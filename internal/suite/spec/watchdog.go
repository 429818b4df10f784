package spec

import (
	"context"
	"time"
)

// watchdog is the one context of a state, so that a coroutine may outlive the
// step that made it. Its deadline moves on with each step.
type watchdog struct {
	context.Context
	limit time.Duration
	timer *time.Timer
}

func newWatchdog() *watchdog {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watchdog{Context: ctx, timer: time.AfterFunc(time.Hour, cancel)}
	w.timer.Stop()
	return w
}

func (w *watchdog) restart(limit time.Duration) {
	if w.limit = limit; limit > 0 {
		w.timer.Reset(limit)
	}
}

// Err makes the end of the context a timeout.
func (w *watchdog) Err() error {
	if w.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}
