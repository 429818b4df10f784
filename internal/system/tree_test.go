package system

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	_ "github.com/gorun-gpu/gorun/internal/testenv" // for Wine
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// again runs the test once more, in a role.
func again(t *testing.T, role string, in, out *os.File) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env, cmd.Stdin, cmd.Stdout = append(os.Environ(), "ROLE="+role), in, out
	return cmd
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// Each member holds a pipe, which so ends only when all have.
func TestTheEndOfAContextKillsATree(t *testing.T) {
	if next, starts := map[string]string{"root": "child", "child": "grandchild"}[os.Getenv("ROLE")]; starts {
		must(t, again(t, next, os.Stdin, os.Stdout).Run())
		return
	} else if os.Getenv("ROLE") != "" {
		fmt.Println("started")
		time.Sleep(time.Minute)
		fmt.Println("outlived its tree")
		return
	}
	input, _ := pipe(t)
	r, w := pipe(t)
	tree, err := Start(again(t, "root", input, w))
	must(t, err)
	must(t, w.Close())
	lines := bufio.NewReader(r)
	first, _ := lines.ReadString('\n')
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err = tree.Wait(ctx)
	if rest, _ := io.ReadAll(lines); err == nil || first != "started\n" || len(rest) > 0 {
		t.Errorf("got %v, %q and then %q", err, first, rest)
	}
}

func TestWhatACommandLeavesRunningStays(t *testing.T) {
	switch os.Getenv("ROLE") {
	case "root":
		must(t, again(t, "child", os.Stdin, os.Stdout).Start())
		os.Exit(0)
	case "child":
		_, _ = io.Copy(os.Stdout, os.Stdin)
		os.Exit(0)
	}
	input, typed := pipe(t)
	r, w := pipe(t)
	tree, err := Start(again(t, "root", input, w))
	must(t, err)
	must(t, w.Close())
	ctx, cancel := context.WithCancel(t.Context())
	must(t, tree.Wait(ctx))
	cancel()
	_, err = typed.WriteString("still here")
	must(t, err)
	must(t, typed.Close())
	if got, _ := io.ReadAll(r); string(got) != "still here" {
		t.Errorf("got %q", got)
	}
}
