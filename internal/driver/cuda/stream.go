//go:build (linux || windows) && cgo

package cuda

/*
#cgo nocallback gcu_submit
#cgo nocallback gcu_poll
#cgo nocallback gcu_spin
#include "bridge.h"
*/
import "C"

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/system"
)

// directCommands is how many unfinished commands make a burst. Below it, waking
// the worker would take longer than the commands do.
const directCommands = 16

// A wait polls without pause for hotWait, in slices between which other
// goroutines can run. Then it sleeps for 1/napDivisor of the time gone by, which
// bounds how late it returns, and for at most longestNap.
const (
	hotWait    = 2 * time.Millisecond
	spinSlice  = 50 * time.Microsecond
	napDivisor = 64
	longestNap = time.Millisecond
)

// waiters counts the process's goroutines in Wait. Past crowd they share the
// processors instead of holding a thread each.
var (
	waiters atomic.Int32
	crowd   = int32(max(1, runtime.GOMAXPROCS(0)/2))
)

type stream struct {
	card    *card
	lane    *C.gcu_lane
	handle  *C.gcu_stream
	encoder encoder
}

func (d *device) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	return d.newStream(part, priority, directCommands)
}

func (d *device) newStream(part driver.Partition, priority, direct int) (driver.Stream, error) {
	lane := C.gcu_whole_card(d.handle)
	if part != nil {
		lane = part.(*partition).lane
	}
	var handle *C.gcu_stream
	if code := C.gcu_stream_new(lane, C.int(priority), C.uint(direct), &handle); code != C.CUDA_SUCCESS {
		return nil, d.fail(code, "making a stream")
	}
	return &stream{card: d.card, lane: lane, handle: handle}, nil
}

// Submit has no use for Barrier: a CUDA stream keeps all its work in order.
func (s *stream) Submit(c *driver.Command) error {
	if c.Op == driver.OpGraph && c.Graph.(*graph).loose > 0 {
		if sent, err := s.runLoose(c.Graph.(*graph), c.Crowded); sent || err != nil {
			return err
		}
	}
	s.encoder.reset()
	if err := s.encoder.add(c, 0); err != nil {
		return err
	}
	out := s.encoder.first()
	out.crowded = C.bool(c.Crowded)
	return s.send(out)
}

func (s *stream) Signal(value uint64) error { return s.sendCounter(C.GCU_SIGNAL, nil, value) }

func (s *stream) Await(other driver.Stream, value uint64) error {
	return s.sendCounter(C.GCU_AWAIT, other.(*stream).handle, value)
}

func (s *stream) sendCounter(op C.uint8_t, other *C.gcu_stream, value uint64) error {
	s.encoder.reset()
	out, _ := s.encoder.begin(op, 0, 0)
	out.object, out.value = C.uintptr_t(uintptr(unsafe.Pointer(other))), C.uint64_t(value)
	return s.send(out)
}

func (s *stream) send(c *C.gcu_command) error {
	if code := C.gcu_submit(s.handle, c); code != C.CUDA_SUCCESS {
		return s.card.fail(code, "the driver refused %s", s.card.commandName(c.op, c.object))
	}
	return nil
}

func (s *stream) Completed() (uint64, error) { return s.result(C.gcu_poll(s.handle)) }

func (s *stream) result(p C.gcu_progress) (uint64, error) {
	if p.error != C.CUDA_SUCCESS {
		return uint64(p.counter), s.card.fail(p.error, "the driver refused %s that was queued earlier, which did not run",
			s.card.commandName(p.op, p.object))
	}
	return uint64(p.counter), nil
}

func (s *stream) Wait(value uint64, timeout time.Duration) (uint64, error) {
	waiters.Add(1)
	defer waiters.Add(-1)
	start := system.Now()
	for waited := time.Duration(0); ; {
		crowded := waiters.Load() > crowd
		var spin time.Duration
		if waited < hotWait && !crowded {
			spin = min(spinSlice, timeout-waited)
		}
		counter, err := s.result(C.gcu_spin(s.handle, C.uint64_t(value), C.int64_t(spin)))
		if counter >= value || err != nil {
			return counter, err
		}
		if waited = system.Since(start); waited >= timeout {
			return counter, nil
		}
		if waited >= hotWait {
			nap(min(waited/napDivisor, longestNap, timeout-waited), crowded)
		} else if crowded {
			runtime.Gosched()
		}
	}
}

// nap sleeps on the thread where it may, since Go's timers wake an idle process
// only by whole milliseconds.
func nap(d time.Duration, crowded bool) {
	if crowded || d >= longestNap {
		time.Sleep(d)
		return
	}
	sleepOnThread(d)
}

func (s *stream) Close() { s.card.free(C.gcu_stream_close(s.handle)) }
