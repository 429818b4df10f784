// Package gorun runs the gorun command for the black-box tests.
package gorun

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Command is one run of gorun.
type Command struct {
	Args []string
	// Wrapper is a program and its arguments, to which gorun and Args are added.
	Wrapper []string
	// Env has NAME=value entries, which go over the clean environment.
	Env []string
	// Dir is the working directory; by default the test's own.
	Dir   string
	Stdin string
	// Timeout fails the test when it passes. Zero means two minutes.
	Timeout time.Duration
}

// Result is what a run left.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 if a signal ended the process
}

// String shows the whole result, for a test's failure message.
func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Root returns the checkout's root: the nearest directory at or above the one
// that the test started in that has go.mod, or else tests and scripts.
func Root() string { return root }

var root = findRoot()

func findRoot() string {
	start, _ := os.Getwd() // without one, relative paths still work
	has := func(dir, name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if has(dir, "go.mod") || has(dir, "tests") && has(dir, "scripts") {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return start
		}
	}
}

// Binary returns the path of the command: $GORUN_BINARY, or one that is built
// once for the test process.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("GORUN_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	// Each test package of a checkout has one place, so that runs leave no pile of
	// binaries, and go build skips the link when nothing has changed.
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	owner := sha256.Sum256([]byte(root + "\x00" + filepath.Base(os.Args[0])))
	dir := filepath.Join(cache, "gorun-tests", fmt.Sprintf("%x", owner[:8]))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir+string(filepath.Separator), "./cmd/gorun")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building gorun (set GORUN_BINARY to use one that is built): %w\n%s", err, out)
	}
	return exec.LookPath(filepath.Join(dir, "gorun"))
})

// Environ returns the process's environment without gorun's settings, with a
// private GORUN_CACHE_DIR, and then with extra.
func Environ(t testing.TB, extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GORUN_") || strings.HasPrefix(entry, "GE_USE_STATIC_MEMORY=")
	})
	return slices.Concat(env, []string{"GORUN_CACHE_DIR=" + t.TempDir()}, extra)
}

// Run runs the command to its end.
func Run(t testing.TB, c Command) Result {
	t.Helper()
	words := slices.Concat(c.Wrapper, []string{Binary(t)}, c.Args)
	if c.Timeout == 0 {
		c.Timeout = 2 * time.Minute
	}
	ctx, cancel := context.WithTimeout(t.Context(), c.Timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.Dir, Environ(t, c.Env...), 5*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	err := cmd.Run()
	result := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if ctx.Err() != nil {
		t.Fatalf("gorun %q did not end within %v\n%v", c.Args, c.Timeout, result)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("gorun %q: %v", c.Args, err)
	}
	return result
}
