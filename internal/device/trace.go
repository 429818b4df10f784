package device

import (
	"fmt"
	"time"

	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/trace"
)

// deviceTrace puts a device's work into a trace. A device that is not traced has
// none, and pays a test for nil. The device's lock guards it.
type deviceTrace struct {
	*trace.Writer
	dev      *Core
	process  trace.Process
	host     trace.Track
	hostBusy bool
	queues   map[*Queue]*queueTrace
	streams  int
	// anchor is a reading of the device's clock that the trace's has as anchoredAt.
	anchor     driver.Timer
	anchoredAt float64
}

type queueTrace struct {
	track   trace.Track
	pending []tracedCommand
	end     float64 // of the last span
}

type tracedCommand struct {
	seq                  uint64
	category, name, line string
	begin, end           driver.Timer
}

// startTrace follows the opening of the card. It ties the two clocks together.
func (d *Core) startTrace(w *trace.Writer) error {
	t := &deviceTrace{Writer: w, dev: d, queues: map[*Queue]*queueTrace{}}
	t.process = w.NewProcess(fmt.Sprintf("%s (%s, %s)", d.info.Name, d.info.Model, d.info.Backend))
	t.host = w.NewTrack(t.process, "host")
	d.trace = t
	if !d.card.Features[driver.FeatureTimestamps] {
		return nil
	}
	s, err := d.drv.NewStream(d.partition, 0)
	if err != nil {
		return err
	}
	defer s.Close()
	// The first reading takes long, and leaves the clocks far apart.
	for value := uint64(1); value <= 2 && err == nil; value++ {
		t.close()
		if t.anchor, err = t.stamp(s); err == nil {
			err = s.Signal(value)
		}
		for done := uint64(0); done < value && err == nil; {
			done, err = s.Wait(value, time.Second)
		}
		t.anchoredAt = w.Now()
	}
	return err
}

func (t *deviceTrace) stamp(s driver.Stream) (driver.Timer, error) {
	timer, err := t.dev.drv.NewTimer()
	if err != nil {
		return nil, err
	}
	if err := s.Submit(&driver.Command{Op: driver.OpTimestamp, Timer: timer}); err != nil {
		timer.Free()
		return nil, err
	}
	return timer, nil
}

var opNames = map[driver.Op]string{
	driver.OpLaunch: "launch", driver.OpCopy: "copy", driver.OpFill: "fill", driver.OpGraph: "graph", driver.OpGemm: "matmul",
}

// submit gives the driver w between two readings of its clock. A reading that
// fails leaves the command out of the trace.
func (t *deviceTrace) submit(q *Queue, w *Work) error {
	c := tracedCommand{seq: q.seq + 1, category: opNames[w.Op], name: opNames[w.Op], line: t.Line()}
	if t.anchor == nil || c.category == "" {
		return q.drv.Submit(&w.Command)
	}
	if w.Op == driver.OpLaunch || w.Op == driver.OpGraph {
		c.name = w.name
	}
	if t.queues[q] == nil {
		t.streams++
		t.queues[q] = &queueTrace{track: t.NewTrack(t.process, fmt.Sprintf("stream %d", t.streams))}
	}
	c.begin, _ = t.stamp(q.drv)
	err := q.drv.Submit(&w.Command)
	if err == nil {
		c.end, _ = t.stamp(q.drv)
	}
	t.queues[q].pending = append(t.queues[q].pending, c)
	return err
}

// resolve writes the spans of q's commands up to seq, which have finished.
func (t *deviceTrace) resolve(q *Queue, seq uint64) {
	qt := t.queues[q]
	for qt != nil && len(qt.pending) > 0 && qt.pending[0].seq <= seq {
		c := &qt.pending[0]
		if c.begin != nil && c.end != nil && t.dev.card.lost.Load() == nil {
			t.span(qt, c)
		}
		for _, timer := range []driver.Timer{c.begin, c.end} {
			if timer != nil {
				timer.Free()
			}
		}
		qt.pending = qt.pending[1:]
	}
}

func (t *deviceTrace) span(qt *queueTrace, c *tracedCommand) {
	since, err := c.begin.Since(t.anchor)
	took, err2 := c.end.Since(c.begin)
	if err != nil || err2 != nil {
		return
	}
	start := max(t.anchoredAt+since, qt.end+1e-9)
	qt.end = start + max(took, 0)
	t.Span(qt.track, c.category, c.name, start, qt.end, c.line)
	// CUDA gives a difference as a 32-bit float, so the anchor stays near.
	if since > 1 {
		t.anchor, c.begin, t.anchoredAt = c.begin, t.anchor, t.anchoredAt+since
	}
}

// forget ends the track of a queue whose work is all done.
func (t *deviceTrace) forget(q *Queue) {
	t.resolve(q, q.seq+1)
	delete(t.queues, q)
}

// onHost starts a span of the host's, and returns what ends it. Of spans that
// overlap, only the first is recorded.
func (t *deviceTrace) onHost(category, name string) (end func()) {
	if t.hostBusy {
		return func() {}
	}
	start, line := t.Now(), t.Line()
	t.hostBusy = true
	return func() {
		t.hostBusy = false
		t.Span(t.host, category, name, start, t.Now(), line)
	}
}

func (t *deviceTrace) memoryChanged(a *account) {
	if a == &t.dev.charged {
		t.Count(t.process, "memory", "used", a.used)
	}
}

func (t *deviceTrace) close() {
	for q := range t.queues {
		t.forget(q)
	}
	if t.anchor != nil {
		t.anchor.Free()
		t.anchor = nil
	}
}
