package cpu

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/driver/cpu/launch"
	"github.com/gorun-gpu/gorun/internal/system"
)

// stream runs its tasks one after another, on a goroutine that lives only while
// there are some. A brief one that has nothing to wait for runs as it is submitted.
type stream struct {
	counter counter

	mu      sync.Mutex
	pending batch
	busy    bool // the goroutine has been started and has not decided to end

	// start is drain as a value, which a go statement takes without allocating.
	start func()
	// The goroutine owns these while it is busy.
	running batch
	runner  *launch.Runner
	begun   bool // the runner has run some or all of the next launch
}

func newStream() *stream {
	s := new(stream)
	s.start, s.runner = s.drain, launch.NewRunner()
	return s
}

func (s *stream) Submit(c *driver.Command) error {
	if c.Op == driver.OpGemm {
		return base.Errorf(base.Unsupported, "the cpu back end has no BLAS library")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.pending.add(c); !s.busy && !c.Crowded && s.begin(t) {
		s.perform(t)
		s.pending.reset()
		return nil
	}
	s.wake()
	return nil
}

// What takes less than these is quicker than waking a goroutine.
const (
	briefBytes = 64 << 10 // of a copy or a fill
	briefGraph = 10 * time.Microsecond
)

// begin runs a task for a moment, and reports whether what is left of it is brief.
func (s *stream) begin(t *task) bool {
	if t.op != driver.OpGraph {
		return s.beginOne(t, t.stop())
	}
	for start := system.Now(); len(t.nodes) > 0; t.nodes = t.nodes[1:] {
		if system.Since(start) > briefGraph || !s.beginOne(t.nodes[0], t.stop()) {
			return false
		}
		if !s.run(t.nodes[0], t.stop()) {
			return true // and the graph is reported as stopped
		}
	}
	t.op, t.halt = opNothing, nil
	return true
}

func (s *stream) beginOne(t *task, stop *atomic.Bool) bool {
	switch t.op {
	case driver.OpLaunch:
		if stop != nil && stop.Load() {
			return true
		}
		progress := s.runner.Begin(t.code, t.launch(stop))
		s.begun = progress != launch.Declined
		return progress == launch.Done
	case driver.OpCopy, driver.OpFill:
		return len(t.buffers[0].Bytes) <= briefBytes
	}
	return t.op == driver.OpTimestamp
}

func (s *stream) perform(t *task) {
	if !s.run(t, t.stop()) {
		t.halt.StopAt(t.value)
	}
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
			if s.perform(t); t.signal != 0 {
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

// run reports whether the task came to its end before stop, which may be nil, was set.
func (s *stream) run(t *task, stop *atomic.Bool) (whole bool) {
	if s.begun && t.op == driver.OpLaunch {
		s.begun = false
		return s.runner.Finish()
	}
	if !s.begun && stop != nil && stop.Load() {
		return false
	}
	switch t.op {
	case driver.OpLaunch:
		return s.runner.Run(t.code, t.launch(stop))
	case driver.OpCopy:
		copyBuffer(t.buffers[0], t.buffers[1])
	case driver.OpFill:
		fillBuffer(t.buffers[0], t.word)
	case driver.OpDiscard:
		t.buffers[0].Mark(false)
	case driver.OpTimestamp:
		t.timer.at = system.Now()
	case driver.OpGraph:
		for _, node := range t.nodes {
			if !s.run(node, stop) {
				return false
			}
		}
	case opAwait:
		for t.other.counter.wait(t.value, time.Hour) < t.value {
		}
	}
	return true
}
