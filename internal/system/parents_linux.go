package system

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// parents returns each process's parent, as far as the system tells. A container often has no ps.
func parents() map[int]int {
	found := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "pid (name) state parent ...", and a name may hold any character.
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		var state string
		var parent int
		if _, err := fmt.Sscan(string(line[bytes.LastIndexByte(line, ')')+1:]), &state, &parent); err == nil {
			found[pid] = parent
		}
	}
	return found
}

// inherited reports whether a process began with a variable, and is no daemon, which takes a session of its own.
func inherited(pid int, variable string) bool {
	ours, _ := unix.Getsid(0)
	if its, _ := unix.Getsid(pid); its != ours {
		return false
	}
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environment, []byte(variable))
}
