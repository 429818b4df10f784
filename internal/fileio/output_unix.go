//go:build unix

package fileio

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

func newPendingFile(path string) (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// isDevice leaves that to the file system.
func isDevice(string) bool { return false }

// isHeldOpen is false, since no open file hinders another program here.
func isHeldOpen(error) bool { return false }

// openStream shares one of this process's descriptors. Linux would open its file
// anew, at a position that the next write to the descriptor overwrites.
func openStream(path string) (*os.File, error) {
	own, _ := filepath.EvalSymlinks("/dev/fd")
	fd, err := strconv.ParseUint(filepath.Base(path), 10, 31)
	if err != nil || filepath.Dir(path) != own {
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
	shared, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(shared), path), nil
}
