package system

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// OwnGroup keeps the console's Ctrl-C from a command and from all that it starts.
func OwnGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

// members are those of a job.
type members struct{ job windows.Handle }

// Go closes the handle of a new process's thread, which ResumeThread would need.
var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// start has the command join the job before it runs, so that nothing it starts is left out.
func (m *members) start(cmd *exec.Cmd) (err error) {
	if m.job, err = NewJob(windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK); err != nil {
		return err
	}
	runtime.AddCleanup(m, func(job windows.Handle) { _ = windows.CloseHandle(job) }, m.job)
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	if err := cmd.Start(); err != nil {
		return err
	}
	var resumed uintptr
	err = cmd.Process.WithHandle(func(process uintptr) {
		_ = windows.AssignProcessToJobObject(m.job, windows.Handle(process)) // the job that we are in may forbid it
		resumed, _, _ = resumeProcess.Call(process)
	})
	if status := windows.NTStatus(resumed); status != windows.STATUS_SUCCESS {
		err = status
	}
	if err != nil {
		m.kill(cmd.Process)
		_ = cmd.Wait()
	}
	return err
}

func (m *members) kill(root *os.Process) {
	_, _ = windows.TerminateJobObject(m.job, 1), root.Kill() // they may have ended
	runtime.KeepAlive(m)
}

// NewJob makes a job with some JOB_OBJECT_LIMIT flags. What a member starts joins the job.
func NewJob(flags uint32) (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	// The address is passed as a number, so it must not be that of a stack, which moves.
	var pinned runtime.Pinner
	pinned.Pin(&limits)
	defer pinned.Unpin()
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}
