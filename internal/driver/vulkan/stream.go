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

// submit is one call of vkQueueSubmit.
type submit struct {
	stream *stream
	value  uint64
	batch  *recording // nil until it has a command

	awaited     []C.VkHandle
	awaitValues []C.uint64_t
	awaitStages []C.uint32_t
}

func (s *submit) reset() {
	*s = submit{awaited: s.awaited[:0], awaitValues: s.awaitValues[:0], awaitStages: s.awaitStages[:0]}
}

type stream struct {
	device *device
	queue  *queue
	timeline
	signalled atomic.Uint64 // the last value given to Signal
	reached   atomic.Uint64 // the counter when last read
	// handedOver is the last value whose batch Go has done with. It orders that
	// before the batch's release, which otherwise only the device does.
	handedOver atomic.Uint64
	polled     atomic.Uint64 // the last value that a wait polled for

	next submit
	// commands counts those in the next submit. After a full batch the stream is in
	// a burst, and leaves the recording to the courier.
	commands int
	burst    bool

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
	if s.next.batch == nil {
		if err := s.openBatch(); err != nil {
			return err
		}
	}
	if err := s.next.batch.add(c); err != nil {
		return err
	}
	if s.commands++; s.device.deferred || s.burst {
		return nil
	}
	return s.next.batch.flush()
}

func (s *stream) openBatch() error {
	// Reading the counter hands finished batches back for use.
	_, err := s.Completed()
	if err == nil {
		s.next.batch, err = s.device.begin(false)
	}
	return err
}

func (s *stream) Signal(value uint64) error {
	d := s.device
	if err := d.Err(); err != nil {
		return d.settle(err)
	}
	s.mu.Lock()
	if batch := s.next.batch; batch != nil {
		batch.value = value
		s.running = append(s.running, batch)
	}
	s.marks = append(s.marks, value)
	s.mu.Unlock()
	s.signalled.Store(value)
	s.next.stream, s.next.value = s, value
	// An await takes a command's place in the runtime's count of a batch.
	s.burst, s.commands = s.commands+len(s.next.awaited) >= batchSize, 0
	err := d.send(&s.next, s.burst)
	s.next.reset()
	return d.settle(err)
}

// submit loses the device when it fails, since commands that were accepted will
// then never run.
func (d *device) submit(job *submit) error {
	s := job.stream
	var buffer C.VkCommandBuffer
	if job.batch != nil {
		if err := job.batch.end(); err != nil {
			return d.lose(err)
		}
		buffer = job.batch.buffer
	}
	s.handedOver.Store(job.value)
	s.queue.submitting.Lock()
	defer s.queue.submitting.Unlock()
	r := C.gvk_submit(d.table, s.queue.handle, buffer, cast[C.VkHandle](s.semaphore), C.uint64_t(s.start+job.value),
		C.uint32_t(len(job.awaited)), unsafe.SliceData(job.awaited), unsafe.SliceData(job.awaitValues), unsafe.SliceData(job.awaitStages))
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
		n := &s.next
		if i := slices.Index(n.awaited, semaphore); i >= 0 {
			n.awaitValues[i] = max(n.awaitValues[i], at)
		} else {
			n.awaited, n.awaitValues = append(n.awaited, semaphore), append(n.awaitValues, at)
			n.awaitStages = append(n.awaitStages, C.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT)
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
	if i, _ := slices.BinarySearch(s.marks, value); i < len(s.marks) {
		return s.marks[i]
	}
	return value
}

func (s *stream) Completed() (uint64, error) { return s.Wait(s.signalled.Load(), 0) }

// maxPollers leaves half the cores to other work, however many goroutines wait.
var maxPollers = int32(max(1, runtime.GOMAXPROCS(0)/2))

func (s *stream) Wait(value uint64, timeout time.Duration) (uint64, error) {
	reached, err := s.wait(value, timeout)
	return reached, s.device.settle(err)
}

func (s *stream) wait(value uint64, timeout time.Duration) (uint64, error) {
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
	done, free := 0, min(reached, s.handedOver.Load())
	for ; done < len(s.running) && s.running[done].value <= free; done++ {
		s.running[done].release()
	}
	s.running = slices.Delete(s.running, 0, done)
	reached = max(reached, s.reached.Load())
	passed, _ := slices.BinarySearch(s.marks, reached+1)
	s.marks = slices.Delete(s.marks, 0, passed)
	s.reached.Store(reached)
	return reached
}

// Abort stops nothing: Vulkan cannot stop a kernel.
func (s *stream) Abort() { _ = s.device.settle(s.device.Err()) }

func (s *stream) Close() {
	last := s.signalled.Load()
	// The device may finish the last batch before its submit has returned, and
	// nothing that a submit names may be destroyed until then.
	s.device.courier.pass()
	s.device.beforeFree()
	s.handedOver.Store(last)
	s.retire(last)
	if s.next.batch != nil {
		s.next.batch.release()
	}
	s.device.timelines.put(timeline{s.semaphore, s.start + last})
	s.device.leaveQueue(s.queue)
}
