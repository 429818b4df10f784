package launch

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/internal/system"
)

// These are in the units of a Plan's Cost.
const (
	// briefCost is the most that Begin takes on.
	briefCost = 1 << 16
	// shareCost is the least that is worth another core, and claimCost the least that is worth a claim.
	shareCost, claimCost = 1 << 17, 1 << 14
)

const (
	// recruitAfter is how long a goroutine works before it calls for another, where a launch takes
	// longer than its cost showed. Workers then double at this pace.
	recruitAfter = 20 * time.Microsecond
	// briefFor is how long Begin goes on.
	briefFor = 5 * time.Microsecond
	// yieldAfter is how long a goroutine works before it lets others run, which
	// Go's scheduler alone would do only after ten milliseconds.
	yieldAfter = 250 * time.Microsecond
	// pollTicks is how many of Tick make one Poll.
	pollTicks = 16
	// pollEvery is what Stretch aims at. Up to mostStretch, work that suddenly gets slow still polls soon.
	pollEvery, mostStretch = 16 * time.Microsecond, 8
)

// Runner runs launches one at a time.
type Runner struct {
	crew
	// These describe the running launch.
	program Program
	launch  Launch
	plan    Plan
	cores   int
	least   uint64 // items in a claim
	// The goroutine that calls the Runner works with these.
	machine Machine
	worker  Worker

	next    atomic.Uint64 // the first item that nobody has taken
	called  atomic.Int32  // helpers
	stopped atomic.Bool   // a machine has left work undone

	mu    sync.Mutex
	fault Fault
}

// NewRunner returns an idle Runner.
func NewRunner() *Runner {
	r := new(Runner)
	r.open(r.helpOut)
	return r
}

// Run returns when the launch has ended, and reports whether it ran whole. It does
// not allocate once warm, except under the sanitizer.
func (r *Runner) Run(p Program, l Launch) (whole bool) {
	r.prepare(p, l)
	r.bind()
	return r.Finish()
}

// Progress is how far Begin has come.
type Progress uint8

// The outcomes of Begin. Finish must follow the last two, and after Done it returns at once.
const (
	Declined Progress = iota
	Paused
	Done
)

// Begin runs a launch that looks brief, for about as long as handing it to another goroutine and back would take.
func (r *Runner) Begin(p Program, l Launch) Progress {
	if r.prepare(p, l); !r.plan.Pauses || r.cost() > briefCost {
		r.program, r.launch = nil, Launch{}
		return Declined
	}
	r.bind()
	r.worker.brief, r.worker.since = true, system.Now()
	if r.machine.Work(&r.worker); r.worker.paused {
		return Paused
	}
	return Done
}

// Finish is the rest of Run.
func (r *Runner) Finish() (whole bool) {
	if w := &r.worker; !w.brief || w.paused {
		w.brief = false
		for range min(r.cost()/shareCost, uint64(r.cores)) - min(r.cost()/shareCost, 1) {
			r.recruit()
		}
		// Loops hide a launch's cost. But one that has paused is long, and a helper that is awake costs little.
		if r.plan.Loops && (w.paused || r.isAwake()) {
			w.staffed = !r.recruit()
		}
		if !r.stopped.Load() {
			r.machine.Work(w)
		}
	}
	if r.called.Load() > 0 {
		r.dismiss()
	}
	if r.fault.Keep(r.machine.Unbind()); r.fault.Found && r.plan.Faults {
		r.launch.publish(r.fault)
	}
	r.program, r.launch, r.machine = nil, Launch{}, nil
	return !r.stopped.Swap(false)
}

func (r *Runner) prepare(p Program, l Launch) {
	r.program, r.launch, r.fault, r.cores = p, l, Fault{}, 1
	r.plan = p.Plan(&r.launch)
	r.plan.Items = min(r.plan.Items, math.MaxInt64) // which takes centuries
	if r.least = 1; !r.plan.Loops {
		r.least = uint64(claimCost/r.plan.Cost) + 1
	}
	if !r.plan.Alone && r.plan.Items > r.least {
		r.cores = runtime.GOMAXPROCS(0) // which follows a container's quota
	}
	r.next.Store(0)
	r.called.Store(0)
}

// cost returns that of the whole launch, or for a huge one enough for any number of cores.
func (r *Runner) cost() uint64 { return min(r.plan.Items, 1<<32) * uint64(r.plan.Cost) }

func (r *Runner) bind() {
	r.machine, r.worker = r.program.Machine(), Worker{runner: r}
	r.machine.Bind(&r.launch)
}

// recruit calls for one more goroutine, and reports whether there was a use for it.
func (r *Runner) recruit() bool {
	if r.next.Load() >= r.plan.Items || int(r.called.Add(1)) >= int(min(uint64(r.cores), r.plan.Items)) {
		return false
	}
	r.call()
	return true
}

func (r *Runner) helpOut(w *Worker) {
	if r.next.Load() >= r.plan.Items {
		return
	}
	m := r.program.Machine()
	*w = Worker{runner: r}
	m.Bind(&r.launch)
	m.Work(w)
	fault := m.Unbind()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault.Keep(fault)
}

// Worker is one goroutine's part in a launch.
type Worker struct {
	runner *Runner
	ticks  int
	// brief says that it has to return soon, and paused that it did so early.
	brief, paused bool
	staffed       bool // no more helpers are needed
	// since is when it began or first polled, or last recruited or yielded.
	since time.Time
	// It has made so many polls since then, with 1 + spare times the usual work for each.
	polls, spare int
}

// Stretch returns how many times the usual work may come before the next Poll. That is more where the work is quick.
func (w *Worker) Stretch() int { return 1 + w.spare }

// Claim returns the next items to run, or none. Claims shrink with what is left, so that workers end together.
func (w *Worker) Claim() (from, to uint64) {
	const shares = 4 // for each core
	r := w.runner
	for {
		from = r.next.Load()
		left := r.plan.Items - from
		switch {
		case r.cores == 1:
			to = r.plan.Items
		case r.plan.Ordered:
			to = from + min(left, 1)
		default:
			to = from + min(left, max(r.least, left/uint64(shares*r.cores)))
		}
		if from == to || r.next.CompareAndSwap(from, to) {
			return from, to
		}
	}
}

// Poll is called at least once a millisecond, and reports whether Work has to return.
func (w *Worker) Poll() bool {
	r := w.runner
	if r.launch.Stop != nil && r.launch.Stop.Load() {
		r.stopped.Store(true)
		return true
	}
	if w.since.IsZero() {
		w.since = system.Now()
		return false
	}
	passed := system.Since(w.since)
	switch w.polls++; {
	case w.brief:
		w.paused = passed >= briefFor
		return w.paused
	case !w.staffed && passed >= recruitAfter:
		w.staffed = !r.recruit()
	case w.staffed && passed >= yieldAfter:
		runtime.Gosched()
	default:
		return false
	}
	stretch := int(time.Duration(w.polls*w.Stretch()) * pollEvery / passed)
	w.since, w.polls, w.spare = system.Now(), 0, min(max(stretch, 1), mostStretch)-1
	return false
}

// Tick is Poll for a place that may come too often for that.
func (w *Worker) Tick() bool {
	w.ticks++
	return w.ticks%pollTicks == 0 && w.Poll()
}
