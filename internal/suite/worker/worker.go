// Package worker runs a file in a process of its own, and tells the parent how it
// goes.
//
// The job comes on standard input, which stays open for as long as the parent
// lives. Events go back on the one pipe that also takes the worker's standard
// output and error, so that whatever a test, a driver or a dying process prints
// arrives in order with them.
package worker

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/suite/spec"
)

// Command is the first argument that makes gorun a worker.
const Command = "suite-worker"

// order is what a worker is given.
type order struct {
	// Mark starts each line that holds an event. No test can print it by chance.
	Mark string
	Job  spec.Job
}

// Event has one of its fields set.
type Event struct {
	Begin  *spec.Step    `json:",omitempty"`
	Result *report.Entry `json:",omitempty"`
	End    *End          `json:",omitempty"`
}

// End is a worker's last event.
type End struct {
	// Unfit asks for a new worker to go on with the file.
	Unfit bool
	// Problem is why the runtime did not open, and Kind is its kind.
	Problem string
	Kind    base.Kind
	// Device answers a job with no file.
	Device report.Device
}

// Err returns the problem as a *base.SetupError, or nil.
func (e *End) Err() error {
	if e.Problem == "" {
		return nil
	}
	return &base.SetupError{Err: base.Errorf(e.Kind, "%s", e.Problem)}
}

// Serve is the worker's side. It runs a file, or with none, looks for the job's
// device. The process ends if its parent does.
func Serve(file string) error {
	in := bufio.NewReader(os.Stdin)
	var o order
	if line, err := in.ReadBytes('\n'); err != nil || json.Unmarshal(line, &o) != nil || o.Mark == "" {
		return &base.SetupError{Err: errors.New(Command + " is started only by gorun test and gorun bench")}
	}
	go func() {
		_, _ = io.Copy(io.Discard, in) // however it ends, the parent is gone
		killSelf()
	}()
	out := &sender{w: os.Stdout, mark: o.Mark}
	var end End
	var err error
	if file == "" {
		end.Device, err = spec.Probe(o.Job)
	} else {
		err = spec.Run(file, o.Job, out)
	}
	if end.Unfit = errors.Is(err, spec.ErrUnfit); err != nil && !end.Unfit {
		end.Problem, end.Kind = err.Error(), base.KindOf(err)
	}
	out.send(Event{End: &end})
	return nil
}
