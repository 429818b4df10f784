package toolchain

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/system"
)

// program is a compiler that runs as a process of its own.
type program struct {
	name, path string
	// env is added to its environment.
	env []string
}

// run returns all that the program prints. The end of ctx kills it, and what it has started.
func (p program) run(ctx context.Context, dir string, args ...string) (string, error) {
	var log boundedLog
	cmd := exec.Command(p.path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	cmd.Env = append(cmd.Environ(), p.env...)
	cmd.WaitDelay = time.Second // a wrapper's children may hold the pipe open
	system.OwnGroup(cmd)
	tree, err := system.Start(cmd)
	if err == nil {
		err = tree.Wait(ctx)
	}
	var exit *exec.ExitError
	switch {
	case err == nil:
		return string(log), nil
	case ctx.Err() != nil:
		return "", base.FromContext(ctx)
	case !errors.As(err, &exit):
		return "", base.Errorf(base.Unavailable, "cannot run %s: %w", p.name, err)
	case len(log) == 0 || !exit.Exited():
		return "", refusal(p.name + " ended with " + err.Error() + "\n" + string(log))
	default:
		return "", refusal(string(log))
	}
}

// boundedLog keeps a little more than maxLog of what is written to it.
type boundedLog []byte

func (l *boundedLog) Write(p []byte) (int, error) {
	if len(*l) <= maxLog {
		*l = append(*l, p...)
	}
	return len(p), nil
}

// writeFiles returns a new temporary directory that holds the files, for the named compiler.
func writeFiles(compiler string, files []File) (string, error) {
	dir, err := os.MkdirTemp("", "gorun-compile-")
	for i := 0; i < len(files) && err == nil; i++ {
		path := filepath.Join(dir, files[i].Name)
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i].Text), 0o600))
	}
	if err != nil {
		_ = os.RemoveAll(dir) // the first error says more
		return "", base.Errorf(base.Unavailable, "%s needs a temporary directory, which %s can name: %w", compiler, system.Choose("TMPDIR", "TMP"), err)
	}
	return dir, nil
}
