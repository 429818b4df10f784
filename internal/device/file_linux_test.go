package device_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestASaveReplacesNoPipeAndNoReadOnlyFile(t *testing.T) {
	b := must(runtime.Upload(ctx, rig.Open(t, config.Config{Backend: "cpu"}).Devices()[0], []int16{1, 2, 3}))
	for _, extension := range []string{".npy", ".npz", ".safetensors", ".bin"} {
		dir := t.TempDir()
		file, pipe := filepath.Join(dir, "file"+extension), filepath.Join(dir, "pipe"+extension)
		rig.Check(b.Save(ctx, file))
		want := must(os.ReadFile(file))

		// The pipe holds so small a file until it is read.
		rig.Check(syscall.Mkfifo(pipe, 0o600))
		reader := must(os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0))
		rig.Check(b.Save(ctx, pipe))
		got, err := io.ReadAll(reader)
		if mode := must(os.Lstat(pipe)).Mode(); errors.Join(err, reader.Close()) != nil || !bytes.Equal(got, want) || mode.Type() != os.ModeNamedPipe {
			t.Errorf("%s: the pipe gave %q, %v and has the mode %s; want %q", extension, got, err, mode, want)
		}

		rig.Check(os.Chmod(file, 0o444))
		err = must(b.View(0, []int{1}, 0)).Save(ctx, file)
		if !errors.Is(err, runtime.ErrInvalidArgument) || !strings.Contains(err.Error(), "read-only") || !bytes.Equal(must(os.ReadFile(file)), want) {
			t.Errorf("%s: saving over a read-only file gave %v, or changed it", extension, err)
		}
	}
}
