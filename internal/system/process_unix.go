//go:build unix

package system

import (
	"os"
	"os/exec"
	"syscall"
)

// OwnGroup keeps the terminal's Ctrl-C from a command and from all that it starts.
func OwnGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// members are found by their parents. So one that has left for the background, and whose parent has ended, is none.
type members struct{}

func (members) start(cmd *exec.Cmd) error { return cmd.Start() }

func (members) forget() {}

// kill stops them all first. A stopped process starts no other, and keeps its children and their numbers.
func (members) kill(root *os.Process) {
	if root.Signal(syscall.SIGSTOP) != nil {
		return // it has ended
	}
	stopped := map[int]bool{root.Pid: true}
	for known := 0; known < len(stopped); {
		known = len(stopped)
		for pid, parent := range parents() {
			if stopped[parent] && !stopped[pid] && syscall.Kill(pid, syscall.SIGSTOP) == nil {
				stopped[pid] = true
			}
		}
	}
	for pid := range stopped {
		_ = syscall.Kill(pid, syscall.SIGKILL) // another may have killed it
	}
}
