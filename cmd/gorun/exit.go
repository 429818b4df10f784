package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNoDevice    = 3
	exitSlower      = 4
	exitInterrupted = 130
)

// stopped is the end of a run by --timeout or Ctrl-C.
type stopped struct {
	timedOut bool
	limit    time.Duration
	at       error // says where the script was; may be nil
}

func (s *stopped) Error() string {
	text := "interrupted"
	if s.timedOut {
		text = fmt.Sprintf("timeout: stopped after %v", s.limit)
	}
	if s.at != nil {
		text += ": " + s.at.Error()
	}
	return text
}

// exitCode ends the command with no more to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func (c exitCode) ExitCode() int { return int(c) }

type exitCoder interface {
	error
	ExitCode() int
}

var hasLine = regexp.MustCompile(`:\d+:`)

// report prints err, and returns the exit code that it stands for.
func report(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitCoder](err); ok {
		return exit.ExitCode()
	}
	if exit, ok := errors.AsType[*luavm.Exit](err); ok {
		return exit.Code
	}
	stop, wasStopped := errors.AsType[*stopped](err)
	_, setup := errors.AsType[*base.SetupError](err)
	text := err.Error()
	if kind := base.KindOf(err); kind != "" && (!setup || kind != base.InvalidArgument) {
		text = string(kind) + ": " + text
	}
	if raised, ok := errors.AsType[*luavm.Error](err); ok {
		// A traceback of one frame adds nothing to a message that has its own line.
		if frames := strings.TrimSpace(raised.Traceback); strings.Count(frames, "\n") > 2 || frames != "" && !hasLine.MatchString(text) {
			text += "\n" + frames
		}
	}
	fmt.Fprintln(os.Stderr, "gorun: "+text)
	switch {
	case wasStopped && !stop.timedOut:
		return exitInterrupted
	case setup && errors.Is(err, base.Unavailable):
		return exitNoDevice
	case setup:
		return exitUsage
	default:
		return exitFailed
	}
}
