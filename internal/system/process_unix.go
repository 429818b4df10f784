//go:build unix

package system

import (
	"crypto/rand"
	"os"
	"os/exec"
	"syscall"
)

// OwnGroup keeps the terminal's Ctrl-C from a command and from all that it starts.
func OwnGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// members are found by their parents, and those whose parent has ended by a variable that they inherit.
type members struct{ variable string }

func (m *members) start(cmd *exec.Cmd) error {
	m.variable = "_GORUN_" + rand.Text() + "=1"
	cmd.Env = append(cmd.Environ(), m.variable)
	return cmd.Start()
}

// kill stops them all first. A stopped process starts no other, and keeps its children and their numbers.
func (m *members) kill(root *os.Process) {
	stopped := map[int]bool{}
	if root.Signal(syscall.SIGSTOP) == nil {
		stopped[root.Pid] = true
	}
	for known := -1; known < len(stopped); {
		known = len(stopped)
		for pid, parent := range parents() {
			if !stopped[pid] && (stopped[parent] || inherited(pid, m.variable)) && syscall.Kill(pid, syscall.SIGSTOP) == nil {
				stopped[pid] = true
			}
		}
	}
	for pid := range stopped {
		_ = syscall.Kill(pid, syscall.SIGKILL) // another may have killed it
	}
}
