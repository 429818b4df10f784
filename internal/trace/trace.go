// Package trace writes Chrome's trace event format, which Perfetto opens.
package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gorun-gpu/gorun/internal/system"
)

// Writer streams one trace. It is safe across goroutines, and drops the events
// that come after Close.
type Writer struct {
	start time.Time

	mu        sync.Mutex
	out       *bufio.Writer // nil once closed
	separator string
	line      string
	made      int // processes and tracks
}

// Track is a row of spans within a Process. Its spans must not overlap.
type Track struct{ process, id int }

// Process groups tracks and counters.
type Process int

type event struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Track    int            `json:"tid"`
	Time     float64        `json:"ts"`
	Duration *float64       `json:"dur,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

// New starts a trace, whose clock starts now.
func New(out io.Writer) *Writer {
	w := &Writer{start: system.Now(), out: bufio.NewWriterSize(out, 1<<16)}
	_, _ = w.out.WriteString(`{"displayTimeUnit":"ns","otherData":{"format":"gorun-trace","version":1},"traceEvents":[`)
	return w
}

// Now reads the trace's clock, in seconds.
func (w *Writer) Now() float64 { return system.Since(w.start).Seconds() }

// SetLine notes the script's present line.
func (w *Writer) SetLine(file string, line int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.line = fmt.Sprintf("%s:%d", file, line)
}

// Line returns what SetLine noted last, as "file:line".
func (w *Writer) Line() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.line
}

func (w *Writer) nextID() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.made++
	return w.made
}

// NewProcess adds a group of tracks.
func (w *Writer) NewProcess(name string) Process {
	id := w.nextID()
	w.write(event{Phase: "M", Name: "process_name", Process: id, Args: map[string]any{"name": name}})
	return Process(id)
}

// NewTrack adds a track.
func (w *Writer) NewTrack(p Process, name string) Track {
	t := Track{int(p), w.nextID()}
	w.write(event{Phase: "M", Name: "thread_name", Process: t.process, Track: t.id, Args: map[string]any{"name": name}})
	return t
}

// Span records something that took from start to end, and the line that asked for it.
func (w *Writer) Span(t Track, category, name string, start, end float64, line string) {
	e := event{Phase: "X", Name: name, Category: category, Process: t.process, Track: t.id, Time: micro(start)}
	e.Duration = new(micro(max(end-start, 0)))
	if line != "" {
		e.Args = map[string]any{"line": line}
	}
	w.write(e)
}

// Count records a counter's value now.
func (w *Writer) Count(p Process, name, series string, value int64) {
	w.write(event{Phase: "C", Name: name, Process: int(p), Time: micro(w.Now()), Args: map[string]any{series: value}})
}

// micro turns seconds into microseconds, to a whole nanosecond.
func micro(seconds float64) float64 { return float64(int64(seconds*1e9)) / 1e3 }

func (w *Writer) write(e event) {
	text, err := json.Marshal(e)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.out == nil || err != nil {
		return
	}
	// The buffer keeps a write's error for Close.
	_, _ = w.out.WriteString(w.separator + "\n")
	_, _ = w.out.Write(text)
	w.separator = ","
}

// Close ends the trace, and returns the first error in writing it. It may be repeated.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	out := w.out
	if out == nil {
		return nil
	}
	w.out = nil
	_, _ = out.WriteString("\n]}\n")
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot write the trace: %w", err)
	}
	return nil
}
