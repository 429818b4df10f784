package device

import (
	"context"
	"slices"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Queue is the state of a stream. Its commands are numbered from 1, and those
// numbers are the values of the driver's counter.
type Queue struct {
	Resource
	drv   driver.Stream
	index int // in the device's queues

	seq       uint64 // the last command submitted
	signalled uint64 // the last one that the driver was told to start
	completed uint64 // the last one known to have finished
	fenced    uint64 // the last one that a barrier has already followed
	// awaited holds how far later commands already wait for other queues.
	awaited []awaited

	session *session // nil for the device's reader
	unheard meter

	faultState
	printState
	stats     StreamStats
	waiters   int  // calls that are in the driver's Wait
	closed    bool // its owner has freed it
	destroyed bool
}

type awaited struct {
	q   *Queue
	seq uint64
}

func (d *Core) newQueue(priority int) (*Queue, error) {
	drv, err := d.drv.NewStream(d.partition, priority)
	if err != nil {
		return nil, d.card.note(err)
	}
	q := &Queue{drv: drv, index: len(d.queues)}
	q.Init(d, q)
	d.queues = append(d.queues, q)
	return q, nil
}

// Closed reports whether the queue's stream was freed.
func (q *Queue) Closed() bool { return q.closed }

// Destroy is part of Destroyer.
func (q *Queue) Destroy() {
	d := q.dev
	if q.waiters > 0 || q.completed < q.seq {
		d.retired = append(d.retired, &q.Resource)
		return
	}
	q.destroyed, q.awaited, q.uses = true, nil, nil
	if d.trace != nil {
		d.trace.forget(q)
	}
	q.drv.Close()
	q.dropRecord()
	if q.session != nil {
		q.session.leave()
	}
	last := len(d.queues) - 1
	d.queues[last].index, d.queues[q.index] = q.index, d.queues[last]
	d.queues = slices.Delete(d.queues, last, last+1)
}

// submit queues w after all that it conflicts with. It waits on the host only
// when the queue is full, or for work on another device.
func (q *Queue) submit(ctx context.Context, w *Work) error {
	if other, _ := q.mustAwait(w); other == nil && !w.inDoubt() {
		return q.enqueue(w)
	}
	q.Retain()
	w.retain()
	defer q.Release()
	defer w.release()
	if err := q.vet(ctx, w); err != nil {
		return err
	}
	if err := q.admit(ctx, w); err != nil {
		return err
	}
	return q.enqueue(w)
}

// admit waits until enqueue may be called. The caller retains q and w.
func (q *Queue) admit(ctx context.Context, w *Work) error {
	for {
		other, seq := q.mustAwait(w)
		if other == nil {
			return nil
		}
		if err := other.await(ctx, seq); err != nil {
			return err
		}
		if err := q.dev.Usable(); err != nil {
			return err
		}
	}
}

// mustAwait returns what the host has to wait for before w can be queued.
func (q *Queue) mustAwait(w *Work) (*Queue, uint64) {
	d := q.dev
	if most := uint64(d.card.InFlight); q.seq-q.completed >= most {
		if q.poll() != nil || q.seq-q.completed >= most {
			return q, q.seq - most + 1
		}
	}
	if seq := q.inTheWayOf(w.log); seq != 0 {
		return q, seq
	}
	if d.mu.Load() == &d.own {
		return nil, 0
	}
	for i := range w.accesses {
		a := &w.accesses[i]
		for j := range a.res.uses {
			if u := &a.res.uses[j]; u.q.dev != d && u.conflicts(a) && !u.finished() {
				return u.q, u.seq
			}
		}
	}
	return nil, 0
}

func (q *Queue) enqueue(w *Work) error {
	if err := q.order(w); err != nil {
		return err
	}
	return q.push(w)
}

// order makes the queue's next command, w, follow all that it conflicts with.
func (q *Queue) order(w *Work) error {
	w.Barrier, w.counts = w.log != nil && len(q.logs) > 0, false // so that it prints in its turn
	for i := range w.accesses {
		a := &w.accesses[i]
		for j := range a.res.uses {
			switch u := &a.res.uses[j]; {
			case !u.conflicts(a) || u.finished():
			case u.q == q:
				if u.seq > q.fenced {
					w.Barrier, w.counts = true, w.counts || !a.res.internal && !w.follows
				}
			default:
				if err := q.follow(u.q, u.seq); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (q *Queue) push(w *Work) error {
	w.Crowded = q.dev.mu.Load().crowded()
	var err error
	if t := q.dev.trace; t != nil {
		err = t.submit(q, w)
	} else {
		err = q.drv.Submit(&w.Command)
	}
	if err != nil {
		return q.dev.card.note(err)
	}
	if w.Barrier {
		q.fenced = q.seq
	}
	if w.counts {
		q.stats.Barriers++
	}
	q.seq++
	for i := range w.accesses {
		w.accesses[i].record(q, q.seq)
	}
	if !w.aside {
		q.noteDoubts(w)
	}
	if q.seq-q.signalled >= uint64(q.dev.card.Batch) {
		_ = q.flush(q.seq) // the command is queued; the next wait meets the error
	}
	return nil
}

// follow makes q's later commands wait, on the device, for command seq of
// another queue of the same device.
func (q *Queue) follow(other *Queue, seq uint64) error {
	q.awaited = slices.DeleteFunc(q.awaited, func(a awaited) bool {
		return a.seq <= a.q.completed || a.q == other && a.seq < seq
	})
	if seq <= other.completed || slices.ContainsFunc(q.awaited, func(a awaited) bool { return a.q == other }) {
		return nil
	}
	if err := other.flush(seq); err != nil {
		return err
	}
	if err := q.drv.Await(other.drv, seq); err != nil {
		return q.dev.card.note(err)
	}
	q.awaited = append(q.awaited, awaited{other, seq})
	// The wait counts as a command, which keeps the other stream alive.
	q.seq++
	(&access{res: &other.Resource}).record(q, q.seq)
	return nil
}

// flush makes sure that the driver will reach seq without further calls.
func (q *Queue) flush(seq uint64) error {
	if seq <= q.signalled {
		return nil
	}
	if err := q.drv.Signal(q.seq); err != nil {
		return q.dev.card.note(err)
	}
	q.signalled = q.seq
	q.stats.Submits++
	return nil
}

// poll learns how far the queue has come.
func (q *Queue) poll() error {
	if q.completed == q.signalled {
		return nil
	}
	completed, err := q.drv.Completed()
	if err != nil {
		return q.dev.card.note(err)
	}
	q.advance(completed)
	return nil
}

func (q *Queue) advance(completed uint64) {
	if completed > q.completed {
		if q.completed = completed; completed == q.seq {
			q.unheard = 0
		}
		q.inspectFaults()
		if t := q.dev.trace; t != nil {
			t.resolve(q, completed)
		}
	}
}

// await waits on the host for command seq. Work that is already done succeeds
// even when ctx has ended.
func (q *Queue) await(ctx context.Context, seq uint64) error {
	if seq <= q.completed {
		return nil
	}
	d := q.dev
	if err := d.Usable(); err != nil {
		return err
	}
	if err := q.flush(seq); err != nil {
		return err
	}
	q.stats.HostWaits++
	// A freed queue has no references, so waiters are counted apart.
	q.waiters++
	defer q.stopWaiting()
	if d.trace != nil {
		defer d.trace.onHost("wait", "wait")()
	}
	for {
		patience := 5 * time.Millisecond
		if deadline, ok := ctx.Deadline(); ok {
			patience = max(min(patience, time.Until(deadline)), 0)
		}
		d.Leave()
		completed, err := q.drv.Wait(seq, patience)
		if closed := d.Rejoin(); err != nil || closed != nil {
			return firstError(d.card.note(err), closed)
		}
		if q.advance(completed); seq <= q.completed {
			return nil
		}
		if err := base.FromContext(ctx); err != nil {
			return base.Prefix(err, "waiting for %s", d.info.Name)
		}
	}
}

func (q *Queue) stopWaiting() {
	q.waiters--
	if d := q.dev; len(d.retired) > 0 && d.closed == nil {
		d.reclaim()
	}
}

// sync is await for a user's wait, which also writes what kernels printed, and raises
// a kernel's fault.
func (q *Queue) sync(ctx context.Context, seq uint64) error {
	if err := q.await(ctx, seq); err != nil {
		return err
	}
	if q.printedFrom != 0 && q.printedFrom <= seq {
		if err := q.deliverPrints(ctx, seq); err != nil {
			return err
		}
	}
	return q.raiseFault(ctx, seq)
}
