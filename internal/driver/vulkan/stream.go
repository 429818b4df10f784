//go:build (linux || windows) && cgo

package vulkan

// #include "bridge.h"
import "C"

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	vk "github.com/vulkan-go/vulkan"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// timeline is a semaphore that counts submits, whose numbers are their tickets. It
// outlives the stream, since another's submit may still name it, and serves the
// next new one.
type timeline struct {
	semaphore vk.Semaphore
	last      uint64 // the ticket at which the last stream left it
}

// mark is a value given to Signal, and the submit with which the counter reaches it.
type mark struct{ value, ticket uint64 }

// submit is one call of vkQueueSubmit.
type submit struct {
	stream *stream
	ticket uint64
	batch  *recording // nil until it has a command

	awaited     []C.VkHandle
	awaitValues []C.uint64_t
	awaitStages []C.uint32_t
}

func (s *submit) reset() {
	*s = submit{awaited: s.awaited[:0], awaitValues: s.awaitValues[:0], awaitStages: s.awaitStages[:0]}
}

type stream struct {
	device    *device
	queue     *queue
	semaphore vk.Semaphore
	sent      atomic.Uint64 // the last ticket given out
	passed    atomic.Uint64 // the semaphore when last read
	reached   atomic.Uint64 // the counter then
	// handedOver is the last ticket whose batch Go has done with. It orders that
	// before the batch's release, which otherwise only the device does.
	handedOver atomic.Uint64
	polled     atomic.Uint64 // the last ticket that a wait polled for

	next submit
	// commands counts those since the last Signal. After a full batch the stream is in
	// a burst, and leaves the recording to the courier.
	commands int
	burst    bool
	// The open batch goes ahead of its Signal once it has waited for so long.
	opened, patience time.Duration

	mu      sync.Mutex   // guards the rest, and writes to passed and reached
	running []*recording // in order of ticket
	marks   []mark       // those that are not known to be reached
	watch   stopwatch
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
	s := &stream{device: d, queue: d.joinQueue(priority), semaphore: t.semaphore, patience: firstPatience}
	s.sent.Store(t.last)
	s.passed.Store(t.last)
	return s, nil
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
	err := s.device.Err()
	if err == nil {
		err = s.add(c)
	}
	if err == nil {
		s.commands++
	}
	return s.device.settle(err)
}

// add puts c in the open batch, or in a new one if that would then run for too long.
func (s *stream) add(c *driver.Command) error {
	k, estimate := estimateOf(c)
	if s.device.unbounded {
		estimate = 0
	}
	if c.Op == driver.OpGraph && estimate > submitTime {
		return s.unroll(c.Graph.(*graph), k, c.Barrier)
	}
	if b := s.next.batch; b != nil {
		full := min(b.work.estimate, estimate) > 0 && b.work.estimate+estimate > submitTime
		if full || s.hasWaited(b) {
			// A few short launches would be over before the courier has woken, and their sync would wait for it.
			if err := s.cut(full || s.burst); err != nil {
				return err
			}
		}
	}
	if s.next.batch == nil {
		if err := s.openBatch(); err != nil {
			return err
		}
	}
	if err := s.next.batch.add(c); err != nil {
		return err
	}
	if s.next.batch.work.note(k, estimate); s.device.deferred || s.burst {
		return nil
	}
	return s.next.batch.flush()
}

// hasWaited reports whether the open batch is to go ahead, so that the device does not idle. A burst of short launches never reads the clock.
func (s *stream) hasWaited(b *recording) bool {
	if b.work.estimate < max(worthASubmit, s.patience) || clock()-s.opened <= s.patience {
		return false
	}
	s.patience = min(2*s.patience, mostPatience)
	return true
}

const (
	// firstPatience is how long the device may idle while the host records. It doubles with each batch that goes ahead, so those stay few.
	// At mostPatience, with which a burst starts, submits cost the host little, and no long run of work is held back until its end.
	firstPatience, mostPatience = 20 * time.Microsecond, 500 * time.Microsecond
	// worthASubmit is the least estimate of a batch that goes ahead. One short launch stays below it, though it is charged its submit's whole time.
	worthASubmit = 100 * time.Microsecond
)

// cut submits the open batch ahead of its Signal. Barriers and awaits reach from one
// submit into the next. Only long graphs make more batches than the runtime allows
// commands, and the host then waits for the oldest.
func (s *stream) cut(byCourier bool) error {
	err := s.dispatch(byCourier)
	for err == nil && s.sent.Load()-s.passed.Load() > inFlight {
		if _, err = s.read(s.sent.Load()-inFlight, 0, submitTime); err == nil {
			err = s.device.Err()
		}
	}
	return err
}

func (s *stream) openBatch() error {
	// Reading the counter hands finished batches back for use.
	_, err := s.Completed()
	if err == nil {
		s.next.batch, err = s.device.begin(false)
		s.opened = clock()
	}
	return err
}

func (s *stream) Signal(value uint64) error {
	d := s.device
	if err := d.Err(); err != nil {
		return d.settle(err)
	}
	s.mu.Lock()
	s.marks = append(s.marks, mark{value, s.sent.Load() + 1})
	s.mu.Unlock()
	// An await takes a command's place in the runtime's count of a batch.
	s.burst, s.commands, s.patience = s.commands+len(s.next.awaited) >= batchSize, 0, firstPatience
	if s.burst {
		s.patience = mostPatience
	}
	return d.settle(s.dispatch(s.burst))
}

// dispatch sends the next submit on its way.
func (s *stream) dispatch(byCourier bool) error {
	s.next.stream, s.next.ticket = s, s.sent.Add(1)
	if batch := s.next.batch; batch != nil {
		batch.ticket, batch.work.sent = s.next.ticket, clock()
		s.mu.Lock()
		s.running = append(s.running, batch)
		s.mu.Unlock()
	}
	err := s.device.send(&s.next, byCourier)
	s.next.reset()
	return err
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
	s.handedOver.Store(job.ticket)
	s.queue.submitting.Lock()
	defer s.queue.submitting.Unlock()
	r := C.gvk_submit(d.table, s.queue.handle, buffer, cast[C.VkHandle](s.semaphore), C.uint64_t(job.ticket),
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
		semaphore, at := cast[C.VkHandle](o.semaphore), C.uint64_t(o.ticketOf(value))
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

func (s *stream) Close() {
	last := s.sent.Load()
	// The device may finish the last batch before its submit has returned, and
	// nothing that a submit names may be destroyed until then.
	s.device.courier.pass()
	s.device.beforeFree()
	s.handedOver.Store(last)
	s.retire(last)
	if s.next.batch != nil {
		s.next.batch.release()
	}
	s.device.timelines.put(timeline{s.semaphore, last})
	s.device.leaveQueue(s.queue)
}
