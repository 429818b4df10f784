//go:build (linux || windows) && cgo

package vulkan

import (
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/internal/driver"
)

func repeated(n int, c *driver.Command) (list []*driver.Command) {
	for range n {
		list = append(list, c)
	}
	return list
}

// assume makes c's class take so long, until it is next timed.
func assume(c *driver.Command, t time.Duration) {
	k, _ := estimateOf(c)
	k.learn(t, t)
}

// heldBack counts the calls of vkQueueSubmit that the commands and a sync take. None
// runs until all are queued, so that no estimate changes meanwhile.
func (l *lane) heldBack(commands ...*driver.Command) int {
	s := l.stream.(*stream)
	before := s.sent.Load()
	s.device.unbounded, s.patience = false, time.Hour // only estimates end a batch
	s.device.courier.working.Lock()
	l.submit(commands...)
	s.device.courier.working.Unlock()
	l.sync()
	return int(s.sent.Load() - before)
}

func TestSubmitsAreBoundedByTheirEstimate(t *testing.T) {
	inBothModes(t, func(r *rig) {
		y := r.filled(4, 0)
		step := after(axpy(r.loadAxpy(), y, r.filled(4, f32(1)), 1))
		if got := r.heldBack(repeated(12, step)...); got != 12 {
			r.Errorf("12 launches that were never timed took %d submits, want one each", got)
		}
		for each, want := range map[time.Duration]int{time.Microsecond: 1, submitTime / 4: 3, 3 * submitTime: 12} {
			assume(step, each)
			if got := r.heldBack(repeated(12, step)...); got != want {
				r.Errorf("12 launches of %v took %d submits, want %d", each, got, want)
			}
		}
		r.wantWords(y, f32(4*12))
	})
}

func TestOnlyLongWorkGoesAheadOfASlowHost(t *testing.T) {
	inBothModes(t, func(r *rig) {
		s, y := r.stream.(*stream), r.filled(4, 0)
		step := after(axpy(r.loadAxpy(), y, r.filled(4, f32(1)), 1))
		s.device.unbounded = false
		for each, want := range map[time.Duration]uint64{worthASubmit / 2: 1, worthASubmit: 2} {
			r.sync()
			assume(step, each)
			before := s.sent.Load()
			s.device.courier.working.Lock()
			r.submit(step)
			time.Sleep(2 * firstPatience)
			r.submit(step)
			if s.handedOver.Load() != s.sent.Load() {
				r.Errorf("a batch of %v was left to the courier", each)
			}
			s.device.courier.working.Unlock()
			if r.sync(); s.sent.Load()-before != want {
				r.Errorf("two launches of %v took %d submits, want %d", each, s.sent.Load()-before, want)
			}
		}
		r.wantWords(y, f32(4))
	})
}

func TestASlowHostHoldsNoLongRunBack(t *testing.T) {
	inBothModes(t, func(r *rig) {
		s, y := r.stream.(*stream), r.filled(4, 0)
		step := after(axpy(r.loadAxpy(), y, r.filled(4, f32(1)), 1))
		s.device.unbounded = false
		r.submit(repeated(batchSize, step)...)
		r.sync()
		before := s.sent.Load()
		s.device.courier.working.Lock() // so that no estimate changes
		assume(step, mostPatience)
		for range 12 {
			r.submit(step)
			time.Sleep(2 * mostPatience)
		}
		s.device.courier.working.Unlock()
		if r.sync(); s.sent.Load()-before != 12 {
			r.Errorf("12 launches with pauses took %d submits after a burst, want one each", s.sent.Load()-before)
		}
		r.wantWords(y, f32(batchSize+12))
	})
}

func TestALongGraphTakesSeveralSubmits(t *testing.T) {
	inBothModes(t, func(r *rig) {
		p, y, one := r.loadAxpy(), r.filled(4, 0), r.filled(4, f32(1))
		step := after(axpy(p, y, one, 1))
		g := r.record(append([]*driver.Command{axpy(p, y, one, 1)}, repeated(11, step)...)...)
		run := after(replay(g))
		if got := r.heldBack(run); got != 12 {
			r.Errorf("a run of 12 nodes that were never timed took %d submits, want one each", got)
		}
		if k, _ := estimateOf(run); k.measured() == 0 {
			r.Error("the run was not timed")
		}
		for each, want := range map[time.Duration][2]int{time.Microsecond: {1, 1}, submitTime / 16: {1, 2}, submitTime / 4: {3, 6}} {
			for runs := 1; runs <= 2; runs++ {
				assume(step, each)
				assume(run, 12*each)
				if got := r.heldBack(repeated(runs, run)...); got != want[runs-1] {
					r.Errorf("%d runs of 12 nodes of %v took %d submits, want %d", runs, each, got, want[runs-1])
				}
			}
		}
		r.wantWords(y, f32(10*12))

		// The nodes that are queued one by one are the newest, and the graph's own copies.
		step = after(axpy(p, y, one, -10))
		r.must(g.Update(nodes(repeated(12, step)...), nil))
		clear(step.Args)
		assume(run, time.Second)
		r.submit(run)
		r.wantWords(y, 0)
	})
}

func TestAnAwaitHoldsBackEverySubmitOfABatch(t *testing.T) {
	inBothModes(t, func(r *rig) {
		spin, result := r.spin()
		y, seen, other := r.filled(4, 0), r.filled(1, 0), r.newLane(-1)
		untimed := axpy(r.loadAxpy(), y, y, 1)
		other.submit(spin)
		r.must(r.stream.Await(other.stream, other.signal()))
		if got := r.heldBack(untimed, copyTo(seen, spin.Buffers[0])); got != 2 {
			r.Errorf("got %d submits, want 2", got)
		}
		r.wantWords(seen, result)
	})
}

func TestEstimatesFollowTheDevice(t *testing.T) {
	r := newRig(t, setup{unvalidated: true})
	spin, _ := r.spin()
	estimate := func() time.Duration { _, t := estimateOf(spin); return t }
	run := func() (took time.Duration) {
		began := time.Now()
		r.submit(after(spin))
		for value, reached, err := r.signal(), uint64(0), error(nil); reached < value; r.must(err) {
			reached, err = r.stream.Wait(value, 100*time.Microsecond)
		}
		return time.Since(began)
	}
	assume(spin, 4*time.Second)
	if took := run(); estimate() > took {
		t.Errorf("got the estimate %v after a run within %v", estimate(), took)
	}
	// A host that stalls may not see the kernel run, but not every time.
	assume(spin, 1)
	for try := 0; estimate() < time.Millisecond; try++ {
		if run(); try == 50 {
			t.Fatalf("the estimate stays at %v", estimate())
		}
	}
}

func TestMoreWorkIsExpectedToTakeLonger(t *testing.T) {
	p := &program{}
	command := func(groups, rounds uint32, bytes int64) *driver.Command {
		c := launch(p, words(rounds), driver.Range{Size: bytes})
		c.Grid[1] = groups
		return c
	}
	assume(command(1, 1, 4), 10*time.Microsecond)
	for c, want := range map[*driver.Command]time.Duration{
		command(1, 1, 4):                 10 * time.Microsecond,
		command(1024, 1, 4):              10240 * time.Microsecond,
		command(1, 1024, 4):              10240 * time.Microsecond,
		command(1, 1, 4096):              10240 * time.Microsecond,
		command(1024, 1<<20, 4):          submitTime,
		fill(driver.Range{Size: 4e9}, 0): time.Second,
	} {
		if _, got := estimateOf(c); got != want {
			t.Errorf("%+v: got %v, want %v", *c, got, want)
		}
	}
}

func TestALateLookSlowsNothing(t *testing.T) {
	const ms = time.Millisecond
	var w stopwatch
	k := class{new(timings), 40}
	for _, c := range []struct{ sent, busy, done, want time.Duration }{
		{0, 0, 40 * ms, 4 * ms},                                     // first timed
		{100 * ms, 100 * ms, 120 * ms, 2 * ms},                      // quicker
		{200 * ms, 200 * ms, 9000 * ms, 2 * ms},                     // the host slept
		{9000 * ms, 9500 * ms, 9505 * ms, 50 * ms},                  // seen to be slower
		{9000 * ms, 9600 * ms, 9605 * ms, 10500 * time.Microsecond}, // queued behind the last
	} {
		batch := &recording{work: workload{counts: []count{{k, 5}}, sent: c.sent}}
		w.look(nil, c.busy)
		if w.look([]*recording{batch, batch}, c.done); k.measured() != c.want {
			t.Errorf("%+v: got %v", c, k.measured())
		}
	}
}
