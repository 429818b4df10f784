//go:build (linux || windows) && cgo

package vulkan

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/system"
)

const (
	// submitTime is how long one submit may be expected to run. Drivers reset a card
	// after about 2 s, which leaves room for an estimate that is far too low.
	submitTime = 100 * time.Millisecond
	// slowestBus is the bytes that any card copies or fills in a nanosecond.
	slowestBus = 4
	// farthest is how many sizes away a measurement still gives an estimate.
	farthest = 16
)

// timings holds how long a program or a graph took at each size. An entry is the
// size above the nanoseconds, or 0.
type timings [256]atomic.Uint64

// class is the runs of one program or graph that are expected to take about as long.
type class struct {
	of   *timings
	size int
}

// sizeOf is about the logarithm of the product of all that may count a command's
// work: its groups, its buffers' sizes, and its arguments, which may bound a loop.
func sizeOf(c *driver.Command) (size int) {
	for _, b := range c.Buffers {
		size += bits.Len64(uint64(b.Size))
	}
	if c.Op != driver.OpLaunch {
		return size
	}
	for args := c.Args; len(args) >= 4; args = args[4:] {
		size += bits.Len32(binary.LittleEndian.Uint32(args))
	}
	return size + bits.Len64(uint64(c.Grid[0])*uint64(c.Grid[1])*uint64(c.Grid[2]))
}

func (c class) entry() *atomic.Uint64 { return &c.of[uint(c.size)%uint(len(c.of))] }

// measured returns 0 for a class that was never timed.
func (c class) measured() time.Duration {
	if e := c.entry().Load(); int(e>>32) == c.size {
		return time.Duration(uint32(e))
	}
	return 0
}

// estimate doubles the nearest measurement for each size between. With none near, a
// run gets a submit to itself.
func (c class) estimate() time.Duration {
	if t := c.measured(); t > 0 {
		return t
	}
	for away := 1; away <= farthest; away++ {
		if t := max(class{c.of, c.size - away}.measured(), class{c.of, c.size + away}.measured()); t > 0 {
			return min(t<<away, submitTime)
		}
	}
	return submitTime
}

// learn moves the class's time no further than the bounds demand, so that a host
// which looks late does not make quick work seem slow.
func (c class) learn(least, most time.Duration) {
	if t := c.measured(); t > 0 {
		most = min(most, max(t, least))
	}
	c.entry().Store(uint64(c.size)<<32 | uint64(min(max(most, 1), math.MaxUint32)))
}

// estimateOf also returns the class of a command that has one.
func estimateOf(c *driver.Command) (class, time.Duration) {
	switch c.Op {
	case driver.OpLaunch:
		k := class{&c.Program.(*program).timings, sizeOf(c)}
		return k, k.estimate()
	case driver.OpGraph:
		return c.Graph.(*graph).estimate()
	case driver.OpCopy, driver.OpFill:
		return class{}, time.Duration(c.Buffers[0].Size / slowestBus)
	}
	return class{}, 0
}

// workload is what a batch runs.
type workload struct {
	estimate time.Duration
	counts   []count
	ends     []longRun // the graphs that were submitted node by node, and end here
	sent     time.Duration
}

type count struct {
	class
	runs int
}

type longRun struct {
	class
	began time.Duration
}

func (w *workload) note(k class, estimate time.Duration) {
	if w.estimate += estimate; k.of == nil {
		return
	}
	for i := len(w.counts) - 1; i >= 0; i-- {
		if w.counts[i].class == k {
			w.counts[i].runs++
			return
		}
	}
	w.counts = append(w.counts, count{k, 1})
}

func (w *workload) reset() {
	clear(w.counts)
	clear(w.ends)
	*w = workload{counts: w.counts[:0], ends: w.ends[:0]}
}

var epoch = system.Now()

func clock() time.Duration { return system.Since(epoch) }

// stopwatch times a stream's batches by when the host looks at its semaphore, which
// costs the device nothing.
type stopwatch struct {
	looked time.Duration
	// The last batch to finish did so between these two looks.
	before, after time.Duration
	runs          map[class]int
}

// look takes the batches that have finished since the last look. Nothing tells how
// their classes shared the time, so each is charged all of it.
func (w *stopwatch) look(finished []*recording, now time.Duration) {
	looked := w.looked
	if w.looked = now; len(finished) == 0 {
		return
	}
	sent := finished[0].work.sent
	least, most := looked-max(sent, w.after), now-max(sent, w.before)
	w.before, w.after = looked, now
	if w.runs == nil {
		w.runs = map[class]int{}
	}
	for _, batch := range finished {
		for _, c := range batch.work.counts {
			w.runs[c.class] += c.runs
		}
		for _, run := range batch.work.ends {
			run.learn(0, now-run.began)
		}
	}
	for k, runs := range w.runs {
		k.learn(least/time.Duration(runs), most/time.Duration(runs))
	}
	clear(w.runs)
}
