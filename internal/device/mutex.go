package device

import (
	"context"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/system"
)

// mutex is a lock for sections as long as a few calls of a driver. That is too
// long for sync.Mutex to spin through, and shorter than waking a thread, so its
// waiters would leave it idle. Here a few of them spin, where cores are to spare.
type mutex struct {
	sync.Mutex
	spinners atomic.Int32
}

const mostSpin = 200 * time.Microsecond

var mostSpinners = int32(min(goruntime.GOMAXPROCS(0)/4, 4))

func (m *mutex) Lock() {
	if !m.TryLock() && !m.spin() {
		m.Mutex.Lock()
	}
}

// crowded reports whether others spin for the lock.
func (m *mutex) crowded() bool { return mostSpinners > 0 && m.spinners.Load() > 0 }

func (m *mutex) spin() bool {
	defer m.spinners.Add(-1)
	if m.spinners.Add(1) > mostSpinners {
		return false
	}
	for start := system.Now(); system.Since(start) < mostSpin; {
		for range 64 {
			if m.TryLock() {
				return true
			}
		}
	}
	return false
}

// Gate is a lock whose waiters give up when their context ends.
type Gate chan struct{}

// NewGate returns an open one.
func NewGate() Gate { return make(Gate, 1) }

// Lock fails only when ctx ends.
func (g Gate) Lock(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	default:
	}
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return base.FromContext(ctx)
	}
}

// Unlock follows a Lock that has succeeded.
func (g Gate) Unlock() { <-g }
