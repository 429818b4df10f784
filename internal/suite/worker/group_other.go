//go:build !unix

package worker

import (
	"os"
	"os/exec"
)

// Without process groups, what a test starts outlives its worker.

func ownGroup(*exec.Cmd) {}

func killGroup(p *os.Process) {
	_ = p.Kill() // it may be gone
}

func killSelf() { os.Exit(1) }
