package fileio

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sys/windows"
)

// pendingFile is renameio's, which does not build on Windows.
type pendingFile struct {
	*os.File
	target string
}

func newPendingFile(path string) (pendingFile, error) {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err == nil {
		copyAccess(f.Name(), path)
	}
	return pendingFile{f, path}, err
}

// copyAccess gives a file the access list of another, where that exists and its file system has such lists.
func copyAccess(to, from string) {
	var what windows.SECURITY_INFORMATION = windows.DACL_SECURITY_INFORMATION
	old, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, what)
	if err != nil || old == nil {
		return
	}
	if control, _, _ := old.Control(); control&windows.SE_DACL_PROTECTED != 0 {
		what |= windows.PROTECTED_DACL_SECURITY_INFORMATION // it inherits nothing from its directory
	}
	if list, _, err := old.DACL(); err == nil {
		_ = windows.SetNamedSecurityInfo(to, windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
	}
}

func (f pendingFile) Cleanup() error { return errors.Join(f.Close(), os.Remove(f.Name())) }

// CloseAtomicallyReplace waits a while for other programs, since Windows moves and replaces no
// file that is open, and a virus scanner opens each new one.
func (f pendingFile) CloseAtomicallyReplace() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	for pause := time.Millisecond; ; pause *= 2 {
		err := os.Rename(f.Name(), f.target)
		if !errors.Is(err, windows.ERROR_ACCESS_DENIED) && !isHeldOpen(err) {
			return err
		}
		if pause > time.Second {
			return fmt.Errorf("Windows does not replace a file that a program has open: %w", errors.Unwrap(err)) //nolint:staticcheck // a name
		}
		time.Sleep(pause)
	}
}

func isHeldOpen(err error) bool { return errors.Is(err, windows.ERROR_SHARING_VIOLATION) }

// standardStreams have no names on Windows, and get those of Linux.
var standardStreams = map[string]uint32{"/dev/stdout": windows.STD_OUTPUT_HANDLE, "/dev/stderr": windows.STD_ERROR_HANDLE}

// device matches a whole path such as \\.\NUL or \\.\pipe\name.
var device = regexp.MustCompile(`^\\\\\.\\[^:]*$`)

// isDevice goes by the name, since asking about a pipe would use up its reader.
func isDevice(path string) bool {
	whole, _ := filepath.Abs(path)
	return standardStreams[path] != 0 || device.MatchString(whole)
}

func openStream(path string) (*os.File, error) {
	if standardStreams[path] == 0 {
		return os.OpenFile(path, os.O_WRONLY, 0)
	}
	self := windows.CurrentProcess()
	handle, err := windows.GetStdHandle(standardStreams[path])
	if err == nil {
		err = windows.DuplicateHandle(self, handle, self, &handle, 0, false, windows.DUPLICATE_SAME_ACCESS)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}
