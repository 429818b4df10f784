package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/system"
)

// scriptCommand runs a file, -e, standard input or the prompt.
func scriptCommand(f *flags, args []string) error {
	file, err := f.file()
	if err != nil {
		return err
	}
	options := bindings.Options{Config: file, Overrides: f.overrides, Logger: logger, Dir: ".", Args: args}
	if strings.EqualFold(filepath.Ext(f.traceFile), ".lua") { // its own file was left out, and it would overwrite the script
		return usagef("--trace: got the script %s, want a file to write, such as trace.json", f.traceFile)
	}
	name, read := "stdin", func() ([]byte, error) { return luavm.ReadSource(os.Stdin) }
	switch {
	case f.code != nil:
		name, read = "(command line)", func() ([]byte, error) { return append([]byte{}, *f.code...), nil }
	case len(args) == 0 && term.IsTerminal(int(os.Stdin.Fd())):
		return traced(f, options, func(options bindings.Options) error { return prompt(f, options) })
	case len(args) == 0 || args[0] == "-":
		options.Args = args[min(len(args), 1):]
	default:
		name, options.Dir, options.Args = args[0], "", args[1:]
		read = func() ([]byte, error) { return luavm.ReadScript(name) }
		if command, likely := base.Nearest(name, slices.Collect(maps.Keys(commands))); likely {
			if _, err := os.Stat(name); err != nil {
				return usagef("there is no script or command %q; did you mean %s?", name, command)
			}
		}
	}
	_, err = interruptible(f.timeout, func(ctx context.Context) error {
		source, err := read()
		if err != nil {
			return err
		}
		system.AwaitInterrupt(ctx, false) // it may have cut short a script from a pipe
		return traced(f, options, func(options bindings.Options) error { return bindings.Run(ctx, name, source, options) })
	})
	return err
}

// traced calls run with the file of --trace among its options. That empties the file, so it comes after the script is read.
func traced(f *flags, options bindings.Options, run func(bindings.Options) error) error {
	if f.traceFile == "" {
		return run(options)
	}
	target, err := fileio.FindOutput(f.traceFile)
	var out *os.File
	if err == nil {
		out, err = target.Open()
	}
	if err != nil {
		return usagef("--trace: %v", err)
	}
	options.Trace = out
	return errors.Join(run(options), out.Close())
}
