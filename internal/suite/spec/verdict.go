package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/suite/report"
)

// verdict is how a step went. The zero value is a pass.
type verdict struct {
	status  report.Status
	message string
}

func (v verdict) passed() bool { return v.status == "" }

var gravity = map[report.Status]int{report.Skip: 1, report.ExpectedFailure: 1, report.Fail: 2, report.Crash: 3, report.Timeout: 3}

// then returns the graver verdict, or of two that are alike the first.
func (v verdict) then(next verdict) verdict {
	if gravity[next.status] > gravity[v.status] {
		return next
	}
	return v
}

// judge gives the verdict that an error stands for, and halts after one that
// leaves the process unfit.
func (r *runner) judge(err error) verdict {
	if err == nil || errors.Is(r.halt, ErrUnfit) {
		return verdict{}
	}
	raised, _ := errors.AsType[*luavm.Error](err)
	exit, exited := errors.AsType[*luavm.Exit](err)
	_, panicked := errors.AsType[*luavm.Panic](err)
	setup, _ := errors.AsType[*base.SetupError](err)
	text := err.Error()
	if kind := base.KindOf(err); kind != "" {
		text = string(kind) + ": " + text
	}
	switch {
	case r.watchdog.Err() != nil:
		r.halt = ErrUnfit
		return verdict{report.Timeout, fmt.Sprintf("timed out after %v: %v", r.watchdog.limit, err)}
	case panicked || errors.Is(err, base.DeviceLost):
		r.halt = ErrUnfit
		return verdict{report.Crash, text}
	case exited:
		r.current.exited = true
		return verdict{report.Fail, fmt.Sprintf("it called os.exit(%d), which a spec may not", exit.Code)}
	case isSkip(err):
		return verdict{report.Skip, r.current.skip}
	case setup != nil && r.device.Model == "":
		r.halt = setup
	case raised != nil:
		text += callers(raised.Traceback)
	}
	return verdict{report.Fail, text}
}

// callers returns the Lua frames of a traceback, unless there is only the one that
// the message names.
func callers(traceback string) string {
	frames := slices.DeleteFunc(strings.Split(strings.TrimSpace(traceback), "\n"), func(frame string) bool {
		return !strings.HasPrefix(frame, "\t") || strings.HasPrefix(frame, "\t[")
	})
	if len(frames) < 2 {
		return ""
	}
	return "\nstack traceback:\n" + strings.Join(frames, "\n")
}
