// Command gorun runs Lua scripts that drive GPUs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"

	"github.com/gorun-gpu/gorun/internal/system"
)

const usage = `Usage:
  gorun [flags] script.lua [args...]   run a script
  gorun [flags] -e CODE [args...]      run the code
  gorun [flags] - [args...]            run standard input
  gorun [flags]                        a prompt
  gorun devices [--json]               list the devices, with their ids and memory
  gorun doctor                         try each back end and compiler
  gorun inspect MODEL.onnx             its inputs, outputs, memory, and what gorun lacks
  gorun test [paths]                   run *_spec.lua and *_test.lua
  gorun bench [paths]                  run *_bench.lua
  gorun merge REPORT.json...           join the reports of shards into one verdict

Flags:
  --config FILE              TOML settings (default: gorun.toml beside the script)
  --backend NAME             auto, cuda, vulkan or cpu
  --visible-devices LIST     platform ids or UUID prefixes, such as 2,0
  --virtual-per-physical N   make N virtual devices of each card
  --require-gpu              fail rather than use a software device
  --sanitize                 run on the cpu back end with every check on
  --timeout DURATION         stop after this long, such as 30s
  --trace FILE               write a Chrome trace of the script's work
  --version

Flags of inspect:
  --dim NAME=N               the size of a named axis; one for each
  --dtype TYPE               as in dev:load_model, such as f16

Flags of test and bench:
  --backend LIST             such as cuda,vulkan; all means those that work here
  --timeout DURATION         for each test (default 2m; 0 for none)
  --filter PATTERN           only tests whose names match a Lua pattern or have the text
  --tags LIST                only tests with one of these #tags
  --exclude-tags LIST        no tests with one of these
  --list                     name the tests and run none
  --junit FILE, --json FILE  write reports (also for merge)
  --jobs N                   files at a time (default: the cores, or 1 on a GPU)
  --shard I/N                the Ith of N parts, from 1; auto asks Slurm or Kubernetes
Flags of test:
  --update                   write the goldens that are missing or differ
  --repeat N                 run each file N times
  --shuffle, --seed N        run the tests in a random order, or in a seed's
Flags of bench:
  --save FILE                add the results to a baseline
  --baseline FILE            compare with one; a run that then fails saves nothing
  --threshold PERCENT        how much slower is allowed (default 10%)

Exit codes: 0 success, 1 a script or a test failed, 2 usage or configuration,
3 no usable device, 4 slower than the baseline, 130 interrupted.
`

// commands holds those that the first word names. Each parses the words after it
// into flags that already hold what came before it.
var commands = map[string]func(f *flags, args []string) error{
	"devices": devicesCommand,
	"doctor":  doctorCommand,
	"inspect": inspectCommand,
	"test":    testCommand,
	"bench":   benchCommand,
	"merge":   mergeCommand,
}

func main() {
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
	os.Exit(report(dispatch(os.Args[1:])))
}

func dispatch(args []string) error {
	f := newFlags()
	args, err := f.parse(args)
	switch {
	case err != nil:
	case len(args) > 0 && f.code == nil && commands[args[0]] != nil:
		f.command = args[0]
		f.set.SetInterspersed(true)
		err = commands[args[0]](f, args[1:])
	default:
		err = scriptCommand(f, args)
	}
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Print(usage)
	case errors.Is(err, errVersion):
		fmt.Println("gorun", version())
	default:
		return err
	}
	return nil
}

// version names the module's version and, where the build knows it, the commit.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown version)"
	}
	text := info.Main.Version
	for _, s := range info.Settings {
		if s.Key == "vcs.revision" {
			text += " commit " + s.Value
		}
	}
	return text + " " + info.GoVersion
}

// interruptible runs work under a context that Ctrl-C and the timeout end. It
// gives up on work that is stuck where no context reaches, such as a read of
// standard input, and then reports false: the process must exit.
func interruptible(timeout time.Duration, work func(context.Context) error) (returned bool, err error) {
	ctx, stop := system.Interruptible()
	defer stop()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	result := make(chan error, 1)
	go func() { result <- work(ctx) }()
	select {
	case err = <-result:
		returned = true
	case <-ctx.Done():
		select {
		case err = <-result:
			returned = true
		case <-time.After(time.Second):
		}
	}
	if ctx.Err() != nil && (err != nil || !returned) {
		err = &stopped{timedOut: errors.Is(ctx.Err(), context.DeadlineExceeded), limit: timeout, at: err}
	}
	return returned, err
}
