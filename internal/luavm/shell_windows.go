package luavm

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
)

// shellCommand gives cmd.exe the line as it is, since it does not know Go's quoting. With /s it takes off only the outer quotes.
func shellCommand(line string) *exec.Cmd {
	command := exec.Command(cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /s /c "` + line + `"`}
	return command
}
