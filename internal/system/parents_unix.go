//go:build unix && !linux

package system

import (
	"fmt"
	"os/exec"
	"strings"
)

// parents returns each process's parent, as far as the system tells.
func parents() map[int]int {
	found := map[int]int{}
	table, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=").Output()
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		if _, err := fmt.Sscan(line, &pid, &parent); err == nil {
			found[pid] = parent
		}
	}
	return found
}

// inherited is never known here, so a process whose parent has ended is not found.
func inherited(int, string) bool { return false }
