//go:build linux && cgo

package vulkan

// #include "bridge.h"
import "C"

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	vk "github.com/vulkan-go/vulkan"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// pollTime is how long a wait polls before it blocks. Waking from a block takes
// tens of microseconds, which is little beside a wait this long.
const pollTime = time.Millisecond

// timeline is a semaphore whose value is start plus a stream's counter. It
// outlives the stream, since another's submit may still name it, and serves the
// next new one.
type timeline struct {
	semaphore vk.Semaphore
	start     uint64
}

type stream struct {
	device *device
	queue  *queue
	timeline
	signalled atomic.Uint64 // the last value given to Signal
	reached   atomic.Uint64 // the counter when last read
	polled    atomic.Uint64 // the last value that a wait polled for

	// The next submit. open is nil until it has a command.
	open        *recording
	awaited     []C.VkHandle
	awaitValues []C.uint64_t
	awaitStages []C.uint32_t

	mu      sync.Mutex   // guards running and marks, and writes to reached
	running []*recording // in order of value
	marks   []uint64     // the values given to Signal that are not known to be reached
}

func (d *device) NewStream(_ driver.Partition, priority int) (driver.Stream, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	t, ok := d.timelines.take()
	if !ok {
		var err error
		if t.semaphore, err = d.createTimeline(); err != nil {
			return nil, err
		}
	}
	return &stream{device: d, queue: d.joinQueue(priority), timeline: t}, nil
}

func (d *device) createTimeline() (semaphore vk.Semaphore, err error) {
	var next chain
	defer next.free()
	link[C.VkSemaphoreTypeCreateInfo](&next, C.VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO).semaphoreType = C.VK_SEMAPHORE_TYPE_TIMELINE
	info := vk.SemaphoreCreateInfo{SType: vk.StructureTypeSemaphoreCreateInfo, PNext: next.head()}
	defer info.Free()
	err = d.check(vk.CreateSemaphore(d.handle, &info, nil, &semaphore), base.OutOfMemory, "make a semaphore")
	return semaphore, err
}

func (s *stream) Submit(c *driver.Command) error {
	if err := s.device.Err(); err != nil {
		return err
	}
	if s.open == nil {
		if err := s.openBatch(); err != nil {
			return err
		}
	}
	if err := s.open.add(c); err != nil || s.device.deferred {
		return err
	}
	return s.open.flush()
}

func (s *stream) openBatch() error {
	// Reading the counter hands finished batches back for use.
	_, err := s.Completed()
	if err == nil {
		s.open, err = s.device.begin(false)
	}
	return err
}

// Signal loses the device when it fails, since commands that were accepted will
// then never run.
func (s *stream) Signal(value uint64) error {
	d := s.device
	if err := d.Err(); err != nil {
		return err
	}
	var buffer C.VkCommandBuffer
	if batch := s.open; batch != nil {
		if err := batch.end(); err != nil {
			return d.lose(err)
		}
		s.open, batch.value, buffer = nil, value, batch.buffer
		s.mu.Lock()
		s.running = append(s.running, batch)
		s.mu.Unlock()
	}
	s.mu.Lock()
	s.marks = append(s.marks, value)
	s.mu.Unlock()
	s.signalled.Store(value)
	s.queue.submitting.Lock()
	r := C.gvk_submit(d.table, s.queue.handle, buffer, cast[C.VkHandle](s.semaphore), C.uint64_t(s.start+value),
		C.uint32_t(len(s.awaited)), unsafe.SliceData(s.awaited), unsafe.SliceData(s.awaitValues), unsafe.SliceData(s.awaitStages))
	s.queue.submitting.Unlock()
	s.awaited, s.awaitValues, s.awaitStages = s.awaited[:0], s.awaitValues[:0], s.awaitStages[:0]
	if err := failure(vk.Result(r), base.DeviceLost, "submit work"); err != nil {
		return d.lose(err)
	}
	return nil
}

// Await holds up the whole of the next submit, its earlier commands too.
func (s *stream) Await(other driver.Stream, value uint64) error {
	o := other.(*stream)
	if value > o.reached.Load() {
		semaphore, at := cast[C.VkHandle](o.semaphore), C.uint64_t(o.start+o.mark(value))
		if i := slices.Index(s.awaited, semaphore); i >= 0 {
			s.awaitValues[i] = max(s.awaitValues[i], at)
		} else {
			s.awaited, s.awaitValues = append(s.awaited, semaphore), append(s.awaitValues, at)
			s.awaitStages = append(s.awaitStages, C.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT)
		}
	}
	return s.device.Err()
}

// mark returns the first value at or above value that the counter really takes.
// Waiting for one in between is the same, but stalls older validation layers.
func (s *stream) mark(value uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reached := s.reached.Load(); value <= reached {
		return reached
	}
	i, _ := slices.BinarySearch(s.marks, value)
	return s.marks[i]
}

func (s *stream) Completed() (uint64, error) { return s.Wait(s.signalled.Load(), 0) }

// maxPollers leaves half the cores to other work, however many goroutines wait.
var maxPollers = int32(max(1, runtime.GOMAXPROCS(0)/2))

func (s *stream) Wait(value uint64, timeout time.Duration) (uint64, error) {
	d := s.device
	if reached, err := s.reached.Load(), d.Err(); reached >= value || err != nil {
		return reached, err
	}
	value = s.mark(value)
	// A software device needs the cores that polling would take, and a wait that
	// comes in slices polls in the first alone.
	if timeout > 0 && !d.card.Software && s.polled.Swap(value) != value {
		if reached, err := s.poll(value, min(timeout, pollTime)); reached >= value || err != nil {
			return reached, err
		}
	}
	return s.read(value, 0, timeout)
}

func (s *stream) poll(value uint64, limit time.Duration) (uint64, error) {
	defer s.device.pollers.Add(-1)
	if s.device.pollers.Add(1) > maxPollers {
		limit = 0
	}
	return s.read(value, limit, 0)
}

// read waits as gvk_wait does, and releases the batches that are done.
func (s *stream) read(value uint64, poll, block time.Duration) (uint64, error) {
	d := s.device
	counter := C.gvk_wait(d.table, cast[C.VkHandle](s.semaphore), C.uint64_t(s.start+value), C.int64_t(poll), C.int64_t(block))
	if err := d.check(vk.Result(counter.result), base.Unavailable, "wait for work"); err != nil {
		return s.reached.Load(), err
	}
	reached := uint64(counter.value) - s.start
	if reached > s.signalled.Load() {
		// Some drivers tell of a loss by raising every semaphore to its highest value.
		return s.reached.Load(), d.lose(errors.New("the Vulkan driver abandoned its work"))
	}
	return s.retire(reached), nil
}

// retire returns the counter, which another goroutine may have seen higher.
func (s *stream) retire(reached uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := 0
	for ; done < len(s.running) && s.running[done].value <= reached; done++ {
		s.running[done].release()
	}
	s.running = slices.Delete(s.running, 0, done)
	reached = max(reached, s.reached.Load())
	passed, _ := slices.BinarySearch(s.marks, reached+1)
	s.marks = slices.Delete(s.marks, 0, passed)
	s.reached.Store(reached)
	return reached
}

// Abort does nothing: Vulkan cannot stop a kernel.
func (s *stream) Abort() {}

func (s *stream) Close() {
	last := s.signalled.Load()
	s.retire(last)
	if s.open != nil {
		s.open.release()
	}
	s.device.timelines.put(timeline{s.semaphore, s.start + last})
	s.device.leaveQueue(s.queue)
}
