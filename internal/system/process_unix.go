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

// kill stops them all first, since a stopped process keeps its children and their numbers. One that was
// in the middle of a fork still ends it, so kill looks again until it finds nobody new.
func (m *members) kill(root *os.Process) {
	var found []int
	if root.Signal(syscall.SIGSTOP) == nil {
		found = append(found, root.Pid)
	}
	known := map[int]bool{root.Pid: len(found) > 0}
	for {
		before := len(found)
		for pid, parent := range parents() {
			if !known[pid] && (known[parent] || inherited(pid, m.variable)) && syscall.Kill(pid, syscall.SIGSTOP) == nil {
				known[pid], found = true, append(found, pid)
			}
		}
		if len(found) == 0 {
			return
		} else if len(found) == before {
			for _, pid := range found {
				_ = syscall.Kill(pid, syscall.SIGKILL) // another may have killed it
			}
			found = nil
		}
	}
}
