package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gorun-gpu/gorun/internal/suite/measure"
	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/suite/spec"
	"github.com/gorun-gpu/gorun/internal/suite/worker"
)

// unit is one file on one back end. It takes as many workers, one after another, as
// its tests cost.
type unit struct {
	suite   *run
	file    string
	target  *target
	job     spec.Job
	entries []report.Entry

	// step is the present worker's last. It is open until it has a result.
	step   *spec.Step
	open   bool
	began  time.Time
	output worker.Output
}

// newUnit lets only the first back end change a golden: the others are then checked
// against what it wrote.
func (r *run) newUnit(file string, t *target, first bool) *unit {
	u := &unit{suite: r, file: file, target: t, job: r.Job}
	if u.job.Overrides = t.overrides; !first {
		u.job.Update = min(u.job.Update, spec.UpdateMissing)
	}
	return u
}

func (u *unit) run(ctx context.Context, slot *worker.Slot) {
	for ctx.Err() == nil && u.runWorker(ctx, slot) {
		u.job.After = u.step.Position
	}
	if rest := report.Text(u.output.Take()); rest != "" {
		u.suite.locked(func() { u.suite.printer.Output(rest) })
		if len(u.entries) > 0 {
			u.entries[len(u.entries)-1].Output += rest
		}
	}
}

// runWorker reports whether another worker must go on after the last step.
func (u *unit) runWorker(ctx context.Context, slot *worker.Slot) (again bool) {
	u.step, u.open, u.began = nil, false, time.Now()
	end, err := slot.Run(ctx, u.file, u.job, u.handle)
	switch {
	case err == nil && end.Err() != nil:
		u.suite.noteProblem(end.Err())
		return false
	case err == nil:
		return end.Unfit && u.unfinished()
	case ctx.Err() != nil:
		if u.open {
			u.lose(report.Skip, "interrupted")
		}
		return false
	case errors.Is(err, worker.ErrHung):
		u.lose(report.Timeout, err.Error())
	default:
		u.lose(report.Crash, err.Error())
	}
	return u.unfinished()
}

// unfinished reports whether anything of the file can come after the last step.
func (u *unit) unfinished() bool {
	return u.step != nil && (len(u.step.Position) > 1 || u.step.Position[0]+1 < u.job.Repeat)
}

func (u *unit) handle(e worker.Event, output string) {
	u.output.Add(output)
	switch {
	case e.Begin != nil:
		u.step, u.open, u.began = e.Begin, true, time.Now()
		u.suite.locked(func() { u.suite.printer.Running(e.Begin.Entry.Place()) })
	case e.Result != nil && u.step != nil:
		u.open = false
		u.add(*e.Result, u.step.Filter)
	}
}

// lose reports the step that a worker did not come back from.
func (u *unit) lose(status report.Status, message string) {
	e, filter := report.Entry{File: report.Text(u.file), Name: "(worker)", Device: u.target.device}, ""
	if u.open {
		e, filter = u.step.Entry, u.step.Filter
	}
	e.Status, e.Message, e.Seconds = status, message, time.Since(u.began).Seconds()
	u.add(e, filter)
}

func (u *unit) add(e report.Entry, filter string) {
	r := u.suite
	e.Output = report.Text(u.output.Take())
	r.locked(func() {
		r.refuseTwin(&e)
		if e.Status.Bad() {
			e.Rerun = r.Rerun.command(u, &e, filter)
		}
		if u.job.List && e.Status == report.Pass {
			r.printer.Listed(&e)
		} else {
			r.printer.Entry(&e)
		}
	})
	u.entries = append(u.entries, e)
}

// refuseTwin fails a benchmark that a baseline could not tell from an earlier one.
func (r *run) refuseTwin(e *report.Entry) {
	if e.Benchmark == nil {
		return
	}
	key := fmt.Sprintf("%#v", measure.Key(e))
	if earlier, taken := r.benchmarks[key]; taken {
		e.Status, e.Benchmark = report.Fail, nil
		e.Message = "a baseline could not tell it from " + earlier + ": give one of them another name"
		return
	}
	r.benchmarks[key] = e.Place()
}
