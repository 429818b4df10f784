package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

func TestLibrariesComeFromPATHAndNeverFromTheWorkingDirectory(t *testing.T) {
	system32, err := windows.GetSystemDirectory()
	must(t, err)
	code, err := os.ReadFile(filepath.Join(system32, "version.dll"))
	must(t, err)
	dir := filepath.Join(t.TempDir(), "Zoë 文")
	must(t, errors.Join(os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "planted.dll"), code, 0o600), os.WriteFile(filepath.Join(dir, "cut.dll"), code[:10], 0o600)))
	t.Chdir(dir)
	t.Setenv("PATH", ".;")
	if _, err := Open("planted.dll"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("from the working directory: got %v, want no library", err)
	}
	t.Setenv("PATH", dir)
	library, err := Open("planted.dll")
	must(t, err)
	must(t, windows.FreeLibrary(windows.Handle(library.Handle)))
	if library.Path != filepath.Join(dir, "planted.dll") {
		t.Errorf("got the path %s", library.Path)
	}
	if _, err := Open("cut.dll"); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v, want a fault that names the file", err)
	}
}

// However slow the machine is, one step among many is short.
func TestNowHasFineSteps(t *testing.T) {
	least := time.Hour
	for range 1000 {
		start, step := Now(), time.Duration(0)
		for step == 0 {
			step = Since(start)
		}
		least = min(least, step)
	}
	if least < 0 || least > 100*time.Microsecond {
		t.Errorf("the least step is %v", least)
	}
}
