package main

import (
	"context"
	"io"
	"os"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// scriptCommand runs a file, -e, standard input or the prompt.
func scriptCommand(f *flags, args []string) error {
	file, err := f.file()
	if err != nil {
		return err
	}
	options := bindings.Options{Config: file, Overrides: f.overrides, Logger: logger, Dir: ".", Args: args}
	name, fromStdin := "stdin", false
	var source []byte
	switch {
	case f.code != nil:
		name, source = "(command line)", append([]byte{}, *f.code...)
	case len(args) == 0 && isTerminal(os.Stdin):
		return prompt(f, options)
	case len(args) == 0 || args[0] == "-":
		fromStdin, options.Args = true, args[min(len(args), 1):]
	default:
		name, options.Dir, options.Args = args[0], "", args[1:]
	}
	_, err = interruptible(f.timeout, func(ctx context.Context) (err error) {
		if fromStdin {
			if source, err = io.ReadAll(io.LimitReader(os.Stdin, luavm.MaxSource+1)); err != nil {
				return err
			}
		}
		return bindings.Run(ctx, name, source, options)
	})
	return err
}

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}
