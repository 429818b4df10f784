package launch

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/system"
)

// linger is how long a goroutine looks for what it waits for before it sleeps or ends. Waking a thread
// takes about as long, and the next launch of a graph comes sooner.
const linger = 50 * time.Microsecond

// crew is the goroutines that help one Runner. It has none once it has been idle for a moment.
type crew struct {
	job func(*Worker)
	// start is serve as a value, which a go statement takes without allocating.
	start func()

	// These change under the lock, and are also read without it.
	calls   atomic.Int32 // that nobody has answered
	working atomic.Int32

	lock    sync.Mutex
	waiting int32 // goroutines that will see a call
	rested  sync.Cond
}

var workers = sync.Pool{New: func() any { return new(Worker) }}

func (c *crew) open(job func(*Worker)) { c.job, c.start, c.rested.L = job, c.serve, &c.lock }

// call has one more goroutine run the job, unless dismiss comes first.
func (c *crew) call() {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.calls.Add(1) > c.waiting {
		c.waiting++
		go c.start()
	}
}

// isAwake reports whether a goroutine would see a call.
func (c *crew) isAwake() bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.waiting > c.calls.Load()
}

// dismiss returns when nobody runs the job, or will.
func (c *crew) dismiss() {
	c.lock.Lock()
	c.calls.Store(0)
	c.lock.Unlock()
	await(func() bool { return c.working.Load() == 0 })
	c.lock.Lock()
	defer c.lock.Unlock()
	for c.working.Load() > 0 {
		c.rested.Wait()
	}
	c.calls.Store(0) // the last to work may have called for more
}

// await gives up after linger. Meanwhile other goroutines may have the core.
func await(done func() bool) {
	if done() {
		return
	}
	for start := system.Now(); !done() && system.Since(start) < linger; {
		runtime.Gosched()
	}
}

func (c *crew) serve() {
	w := workers.Get().(*Worker)
	for c.answer() {
		c.job(w)
		c.lock.Lock()
		c.waiting++
		c.working.Add(-1)
		c.lock.Unlock()
		c.rested.Signal()
	}
	*w = Worker{}
	workers.Put(w)
}

// answer waits a moment for a call, and takes it.
func (c *crew) answer() bool {
	await(func() bool { return c.calls.Load() > 0 })
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.waiting--; c.calls.Load() == 0 {
		return false
	}
	c.calls.Add(-1)
	c.working.Add(1)
	return true
}
