package cpu

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/driver/cpu/simt"
)

// stream runs its tasks one after another, on a goroutine that lives only while
// there are some.
type stream struct {
	counter counter
	aborts  atomic.Uint64

	mu      sync.Mutex
	pending batch
	busy    bool // the goroutine has been started and has not decided to end

	// start is drain as a value, which a go statement takes without allocating.
	start func()
	// The goroutine owns these.
	running batch
	runner  *simt.Runner
}

func newStream() *stream {
	s := new(stream)
	s.start, s.runner = s.drain, simt.NewRunner(&s.aborts)
	return s
}

func (s *stream) Submit(c *driver.Command) error {
	if c.Op == driver.OpGemm {
		return base.Errorf(base.Unsupported, "the cpu back end has no BLAS library")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.add(c).value = s.aborts.Load()
	s.wake()
	return nil
}

func (s *stream) Signal(value uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.busy {
		s.counter.raise(value)
		return nil
	}
	if len(s.pending.tasks) == 0 {
		s.pending.tasks = append(s.pending.tasks, task{op: opNothing})
	}
	s.pending.tasks[len(s.pending.tasks)-1].signal = value
	return nil
}

func (s *stream) Await(other driver.Stream, value uint64) error {
	o := other.(*stream)
	if o.counter.value.Load() >= value {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.tasks = append(s.pending.tasks, task{op: opAwait, other: o, value: value})
	s.wake()
	return nil
}

func (s *stream) Completed() (uint64, error) { return s.counter.value.Load(), nil }

func (s *stream) Wait(value uint64, timeout time.Duration) (uint64, error) {
	return s.counter.wait(value, timeout), nil
}

// Abort is safe from any goroutine at any time.
func (s *stream) Abort() { s.aborts.Add(1) }

// Close has nothing to stop: the goroutine ends with the work.
func (*stream) Close() {}

// wake needs s.mu.
func (s *stream) wake() {
	if !s.busy {
		s.busy = true
		go s.start()
	}
}

func (s *stream) drain() {
	for s.take() {
		for i := range s.running.tasks {
			t := &s.running.tasks[i]
			s.run(t, t.value)
			if t.signal != 0 {
				s.counter.raise(t.signal)
			}
		}
		s.running.reset()
	}
}

// take moves the pending tasks to s.running, or marks the stream idle.
func (s *stream) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending, s.running = s.running, s.pending
	s.busy = len(s.running.tasks) > 0
	return s.busy
}

func (s *stream) run(t *task, aborts uint64) {
	switch t.op {
	case driver.OpLaunch:
		s.runner.Run(t.code, simt.Launch{Grid: t.grid, Args: t.args, Buffers: t.buffers, Aborts: aborts})
	case driver.OpCopy:
		copyBuffer(t.buffers[0], t.buffers[1])
	case driver.OpFill:
		fillBuffer(t.buffers[0], t.word)
	case driver.OpDiscard:
		t.buffers[0].Mark(false)
	case driver.OpTimestamp:
		t.timer.at = time.Now()
	case driver.OpGraph:
		for _, node := range t.nodes {
			s.run(node, aborts)
		}
	case opAwait:
		for t.other.counter.wait(t.value, time.Hour) < t.value {
		}
	}
}
