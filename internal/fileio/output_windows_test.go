package fileio_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/rig"
	_ "github.com/gorun-gpu/gorun/internal/testenv" // for Wine
)

func TestASaveWaitsForAReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := fileio.WriteFileAtomic(path, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	// It lets nobody write meanwhile, as an editor or a virus scanner may.
	handle, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	reader := os.NewFile(uintptr(handle), path)
	rig.Refused(t, fileio.WriteFileAtomic(path, writing("refused", nil)), base.Unavailable, "a program has open")
	wantOnlyFile(t, path, "old")

	err = fileio.WriteFileAtomic(path, func(w io.Writer) error {
		time.AfterFunc(50*time.Millisecond, func() { reader.Close() })
		return writing("new", nil)(w)
	})
	if err != nil {
		t.Fatal(err)
	}
	wantOnlyFile(t, path, "new")
}

func TestDevicesAreStreams(t *testing.T) {
	for path, stream := range map[string]bool{"NUL": true, `\\.\pipe\none`: true, "/dev/stdout": true, "nul_or_not": false, `\\.\C:\none`: false} {
		if o, err := fileio.FindOutput(path); o.Stream != stream || err != nil {
			t.Errorf("%s: got %+v, %v", path, o, err)
		}
	}
	if err := fileio.WriteFileAtomic("NUL", writing("lost", nil)); err != nil {
		t.Error(err)
	}
}
