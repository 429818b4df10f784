package fileio_test

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/rig"
)

func writing(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
		return result
	}
}

// wantOnlyFile checks a file's text, and that nothing was left beside it.
func wantOnlyFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); string(got) != want || err != nil || len(entries) != 1 {
		t.Errorf("got %q, %v among %v; want %q alone", got, err, entries, want)
	}
}

func TestFailedWriteLeavesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := fileio.WriteFileAtomic(path, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	rig.Refused(t, fileio.WriteFileAtomic(path, writing("half", io.ErrShortWrite)), base.Unavailable, "cannot write "+path)
	rig.Refused(t, fileio.WriteFileAtomic(path, writing("half", base.Errorf(base.DeviceLost, "gone"))), base.DeviceLost, "gone")
	func() {
		defer func() { _ = recover() }()
		_ = fileio.WriteFileAtomic(path, func(io.Writer) error { panic("a script's error") })
	}()
	wantOnlyFile(t, path, "old")

	rig.Refused(t, fileio.WriteFileAtomic(filepath.Dir(path), writing("", nil)), base.InvalidArgument, "it is a directory")
	rig.Refused(t, fileio.WriteFileAtomic(filepath.Join(path, "b"), writing("", nil)), base.InvalidArgument, "cannot write")
}

func TestWriteFollowsLinksAndKeepsTheMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and Unix modes")
	}
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "sub", "target")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.Mkdir(filepath.Dir(target), 0o700))
	must(os.Symlink("sub/target", link))
	must(fileio.WriteFileAtomic(link, writing("first", nil)))
	wantOnlyFile(t, target, "first")

	must(os.Chmod(target, 0o640))
	must(fileio.WriteFileAtomic(link, writing("second", nil)))
	wantOnlyFile(t, target, "second")
	if info, err := os.Stat(target); err != nil || info.Mode() != 0o640 {
		t.Errorf("got %v, %v; want the mode 0640", info, err)
	}

	loop := filepath.Join(dir, "loop")
	must(os.Symlink(loop, loop))
	rig.Refused(t, fileio.WriteFileAtomic(loop, writing("", nil)), base.InvalidArgument, "symbolic links")
}
