package worker

import (
	"os"

	"golang.org/x/sys/windows"

	"github.com/gorun-gpu/gorun/internal/system"
)

// takeInput returns standard input, and leaves NUL in its place. A DLL asks about its standard input as it
// loads, and the answer for a pipe would wait behind the worker's read of the next order.
func takeInput() *os.File {
	orders := os.Stdin
	if null, err := os.Open(os.DevNull); err == nil && windows.SetStdHandle(windows.STD_INPUT_HANDLE, windows.Handle(null.Fd())) == nil {
		os.Stdin = null
	}
	return orders
}

// leadGroup puts this process in a job, so that all that a test starts ends with it.
func leadGroup() error {
	job, err := system.NewJob(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE) // its one handle closes with this process
	if err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(job, windows.CurrentProcess())
}

func killGroup(p *os.Process) {
	_ = p.Kill() // it may be gone
}

func killSelf() { os.Exit(1) }
