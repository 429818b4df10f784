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
)

// scriptCommand runs a file, -e, standard input or the prompt.
func scriptCommand(f *flags, args []string) (err error) {
	file, err := f.file()
	if err != nil {
		return err
	}
	options := bindings.Options{Config: file, Overrides: f.overrides, Logger: logger, Dir: ".", Args: args}
	if f.traceFile != "" {
		out, openErr := createTrace(f.traceFile)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, out.Close()) }()
		options.Trace = out
	}
	name, fromStdin := "stdin", false
	var source []byte
	switch {
	case f.code != nil:
		name, source = "(command line)", append([]byte{}, *f.code...)
	case len(args) == 0 && term.IsTerminal(int(os.Stdin.Fd())):
		return prompt(f, options)
	case len(args) == 0 || args[0] == "-":
		fromStdin, options.Args = true, args[min(len(args), 1):]
	default:
		name, options.Dir, options.Args = args[0], "", args[1:]
		if command, likely := base.Nearest(name, slices.Collect(maps.Keys(commands))); likely {
			if _, err := os.Stat(name); err != nil {
				return usagef("there is no script or command %q; did you mean %s?", name, command)
			}
		}
	}
	_, err = interruptible(f.timeout, func(ctx context.Context) (err error) {
		if fromStdin {
			if source, err = luavm.ReadSource(os.Stdin); err != nil {
				return err
			}
		}
		return bindings.Run(ctx, name, source, options)
	})
	return err
}

// createTrace refuses a script's name, since "--trace script.lua" with the file
// left out would otherwise overwrite the script.
func createTrace(path string) (*os.File, error) {
	if strings.EqualFold(filepath.Ext(path), ".lua") {
		return nil, usagef("--trace: got the script %s, want a file to write, such as trace.json", path)
	}
	target, err := fileio.FindOutput(path)
	var out *os.File
	if err == nil {
		out, err = target.Open()
	}
	if err != nil {
		return nil, usagef("--trace: %v", err)
	}
	return out, nil
}
