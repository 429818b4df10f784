package spec

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/suite/report"
)

// runner runs one round of a file. As in busted, a block's body runs when its turn
// comes, after the setup of the block around it.
type runner struct {
	host
	file     string
	job      Job
	listener Listener
	round    int
	// globals holds those that the file sets.
	globals *lua.LTable
	// spyMeta is the metatable of spies and stubs.
	spyMeta *lua.LTable
	// peaks holds those that have been measured.
	peaks map[report.Device]peaks

	// declaring is the block whose body is running. current is it, the block whose
	// setup or teardown is running, or the test.
	declaring, current *node
	entry              report.Entry
	began              time.Time
	// metLoss is set once assert.has_error has caught device_lost.
	metLoss bool
	// halt, once set, ends the round.
	halt error
}

func (r *runner) run(at Position) error {
	r.watchdog = newWatchdog()
	defer r.watchdog.timer.Stop()
	r.device.Backend, _ = r.job.Overrides["backend"].(string)
	root := &node{at: at}
	r.beginWithin(r.job.StartLimit(), root, "")
	if err := r.start(); err != nil {
		r.finish(verdict{report.Fail, err.Error()})
		return &base.SetupError{Err: err}
	}
	if main, err := r.load(r.file); err != nil {
		r.finish(verdict{report.Fail, err.Error()})
	} else {
		root.body, r.globals = main, main.Env
		r.block(root)
	}
	if r.halt != nil {
		return r.halt
	}
	r.beginWithin(r.job.StartLimit(), root, "closing")
	r.L.Close()
	if err := errors.Join(r.module.Close(), r.log.take()); err != nil {
		r.report(verdict{report.Fail, err.Error()})
	}
	return nil
}

// start opens the state and the runtime. A runtime that does not open is left for
// the file to configure, unless the back end that it must use is missing.
func (r *runner) start() error {
	if err := r.open(); err != nil || r.job.List {
		return err
	}
	if _, err := r.firstDevice(); errors.Is(err, base.Unavailable) && r.device.Backend != "" {
		return err
	}
	return nil
}

// begin starts a step of n. Part names it, unless it is n's test or body.
func (r *runner) begin(n *node, part string) { r.beginWithin(r.job.Timeout, n, part) }

func (r *runner) beginWithin(limit time.Duration, n *node, part string) {
	r.current = n
	r.entry = report.Entry{File: report.Text(r.file), Line: n.line, Name: report.Text(n.name), Device: r.device}
	n.bench.label(&r.entry)
	if r.job.Repeat > 1 {
		r.entry.Round = r.round + 1
	}
	filter := "^" + quotePattern(n.name) + "$"
	switch {
	case n.parent == nil:
		r.entry.Name, filter = "("+cmp.Or(part, "top level")+")", ""
	case !n.isTest:
		r.entry.Name, filter = r.entry.Name+" ("+cmp.Or(part, "describe")+")", strings.TrimSuffix(filter, "$")+" "
	}
	// The time that a listener takes is not the step's.
	r.watchdog.timer.Stop()
	r.listener.Begin(Step{Position: n.at, Entry: r.entry, Filter: filter, Limit: limit})
	r.watchdog.restart(limit)
	r.began = time.Now()
}

// finish reports the step, on the device that it ended with.
func (r *runner) finish(v verdict) {
	r.refreshDevice()
	r.report(v)
}

func (r *runner) refreshDevice() {
	if r.gpuDevice != nil && r.halt == nil && !r.job.List {
		_, _ = r.firstDevice() // without a runtime, there is no device to name
	}
}

func (r *runner) report(v verdict) {
	r.watchdog.timer.Stop()
	e := r.entry
	e.Device, e.Seconds = r.device, time.Since(r.began).Seconds()
	e.Status, e.Message = cmp.Or(v.status, e.Status, report.Pass), report.Text(clip(cmp.Or(v.message, e.Message)))
	r.listener.Result(e)
}

func clip(message string) string {
	const most = 32 << 10
	if len(message) > most {
		return fmt.Sprintf("%s\n[%d more bytes]", message[:most], len(message)-most)
	}
	return message
}

// block runs a file or a describe.
func (r *runner) block(n *node) {
	defer r.isolate(n)()
	r.begin(n, "")
	r.declaring = n
	v := r.call(n.body).then(r.settle())
	r.declaring = nil
	if n.skipped() != "" && r.halt == nil {
		// What follows an unmet requirement may well fail, and declare no more tests.
		if !v.passed() && len(n.children) == 0 && r.selects(n.name) {
			r.finish(verdict{report.Skip, n.skipped()})
		}
	} else if !v.passed() {
		r.finish(v)
		return
	}
	r.refreshDevice()
	if r.job.Seed != nil {
		shuffle(n.children, *r.job.Seed+uint64(r.round), n.at)
	}
	runsHooks := n.skipped() == "" && !r.job.List
	if !runsHooks || r.once(n, setup) {
		for i, child := range n.children {
			n.children[i], child.at = nil, append(slices.Clip(n.at), i)
			r.child(child)
		}
	}
	if n.lazy != notYet {
		r.once(n, lazyTeardown)
	}
	if runsHooks {
		r.once(n, teardown)
	}
}

func (r *runner) child(n *node) {
	switch {
	case r.halt != nil || n.at.before(r.job.After) || hasTag(n.name, r.job.Selection.ExcludeTags):
	case !n.isTest:
		r.block(n)
	case r.selects(n.name):
		r.test(n)
	}
}

// shuffle depends only on the seed and the block's place in its round, so that a
// new process finds the same order.
func shuffle(nodes []*node, seed uint64, at Position) {
	var place uint64
	for _, i := range at[1:] {
		place = place*1_000_003 + uint64(i) + 1
	}
	source := rand.NewPCG(seed, place)
	for i := len(nodes) - 1; i > 0; i-- {
		j := source.Uint64() % uint64(i+1)
		nodes[i], nodes[j] = nodes[j], nodes[i]
	}
}

// isolate returns a function that drops the globals which n sets.
func (r *runner) isolate(n *node) (restore func()) {
	if n.exposed {
		return func() {}
	}
	restores := []func(){snapshot(r.L, r.globals)}
	if n.insulated {
		restores = append(restores, snapshot(r.L, r.L.G.Global))
		if loaded, ok := r.L.GetField(r.L.G.Registry, "_LOADED").(*lua.LTable); ok {
			restores = append(restores, snapshot(r.L, loaded))
		}
	}
	return func() {
		for _, restore := range restores {
			restore()
		}
	}
}

func (r *runner) selects(name string) bool {
	s := &r.job.Selection
	if len(s.Tags) > 0 && !hasTag(name, s.Tags) {
		return false
	}
	name = report.Line(name)
	return len(s.Filters) == 0 || slices.ContainsFunc(s.Filters, func(filter string) bool {
		found, err := call(r.L, r.find, lua.LString(name), lua.LString(filter))
		return err == nil && found[0] != lua.LNil || strings.Contains(name, filter)
	})
}

// once runs a block's hooks of one kind as a step, and reports whether its tests
// may go on.
func (r *runner) once(n *node, kind hook) bool {
	if len(n.hooks[kind]) == 0 || r.halt != nil {
		return r.halt == nil
	}
	r.begin(n, string(kind))
	if v := r.hooks(n, kind).then(r.settle()); !v.passed() && v.status.Bad() {
		r.finish(v)
		return false
	}
	r.refreshDevice()
	return true
}

// hooks calls all of a block's hooks of one kind, even after one fails.
func (r *runner) hooks(n *node, kind hook) (v verdict) {
	for _, fn := range n.hooks[kind] {
		if v.status != report.Skip {
			v = v.then(r.call(fn))
		}
	}
	return v
}

// lazySetup runs those that have not run yet, of n and the blocks around it.
func (r *runner) lazySetup(n *node) bool {
	if n.parent != nil && !r.lazySetup(n.parent) {
		return false
	}
	if n.lazy == notYet && n.skipped() == "" {
		if n.lazy = failed; r.once(n, lazySetup) {
			n.lazy = done
		}
	}
	return n.lazy != failed
}

func (r *runner) test(n *node) {
	if !r.job.List && n.skipped() == "" && !r.lazySetup(n.parent) {
		return
	}
	r.begin(n, "")
	var v verdict
	switch {
	case r.job.List:
	case n.skipped() != "":
		v = verdict{report.Skip, n.skipped()}
	default:
		err := r.inScope(func() { v = r.withHooks(n) })
		v = v.then(r.judge(err))
	}
	r.finish(v)
}

// withHooks runs a test between the before_each and after_each hooks. Those of a
// block whose before_each was never reached do not run.
func (r *runner) withHooks(n *node) (v verdict) {
	var blocks []*node
	for b := n.parent; b != nil; b = b.parent {
		blocks = append(blocks, b)
	}
	entered := len(blocks)
	for ; entered > 0 && v.passed(); entered-- {
		v = r.hooks(blocks[entered-1], beforeEach)
	}
	if v.passed() {
		v = r.body(n)
	}
	for _, b := range blocks[entered:] {
		v = v.then(r.hooks(b, afterEach))
	}
	return v.then(r.settle())
}

func (r *runner) body(n *node) (v verdict) {
	defer r.isolate(n)()
	if n.bench != nil && r.halt == nil {
		v = r.judge(r.runBench(n))
	} else {
		v = r.call(n.body)
	}
	if n.finally != nil {
		v = v.then(r.call(n.finally))
	}
	v = v.then(r.settle())
	switch reason := n.expectedFailure(); {
	case v.passed() && n.skip != "": // a pcall caught it, or a sweep left the choice out
		return verdict{report.Skip, n.skip}
	case reason == "" || n.exited:
	case v.passed():
		return verdict{report.Fail, "it passed, but is marked as an expected failure: " + reason}
	case v.status == report.Fail:
		return verdict{report.ExpectedFailure, reason + "\n" + v.message}
	}
	return v
}

func (r *runner) call(fn lua.LValue) verdict {
	if r.halt != nil {
		return verdict{}
	}
	_, err := call(r.L, fn)
	return r.judge(err)
}

// settle waits for the step's work, so that its fault is not the next step's.
func (r *runner) settle() verdict {
	if r.halt != nil {
		return verdict{}
	}
	err := r.module.Sync(r.watchdog)
	if r.metLoss && r.current.isTest && errors.Is(err, base.DeviceLost) {
		r.halt = ErrUnfit
		return verdict{}
	}
	if err != nil {
		err = fmt.Errorf("in the work that was left running: %w", err)
	}
	return r.judge(errors.Join(cmp.Or(err, base.FromContext(r.watchdog)), r.log.take()))
}
