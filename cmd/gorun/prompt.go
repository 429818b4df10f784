package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// prompt reads statements and expressions until Ctrl-D. Ctrl-C and --timeout stop
// the one that is running.
func prompt(f *flags, options bindings.Options) error {
	L := luavm.New(luavm.Options{Dir: options.Dir})
	module, err := bindings.Preload(L, options)
	if err != nil {
		return err
	}
	preamble, err := luavm.Load(L, "prompt", []byte(`gpu = require "gpu"`))
	if err == nil {
		err = evaluate(context.Background(), L, preamble)
	}
	if err != nil {
		return err
	}
	editor := newEditor()
	defer editor.close()
	fmt.Printf("gorun %s\nThe module is in the global gpu. Ctrl-D leaves.\n", version())
	for {
		chunk, err := editor.readChunk(L)
		if errors.Is(err, io.EOF) {
			fmt.Println()
			return leave(module, nil)
		}
		if chunk == nil {
			report(err)
			continue
		}
		returned, err := interruptible(f.timeout, func(ctx context.Context) error {
			err := evaluate(ctx, L, chunk)
			if ctx.Err() != nil {
				_ = module.Sync(ctx) // stops the kernels that can be stopped
			}
			return err
		})
		if !returned {
			return err
		}
		if _, exits := errors.AsType[*luavm.Exit](err); exits {
			return leave(module, err)
		}
		report(err)
	}
}

// leave closes the module, and returns exit unless that fails.
func leave(module *bindings.Module, exit error) error {
	if _, err := interruptible(0, func(context.Context) error { return module.Close() }); err != nil {
		return err
	}
	return exit
}

// evaluate runs a chunk and prints its results.
func evaluate(ctx context.Context, L *lua.LState, chunk *lua.LFunction) error {
	L.SetContext(ctx)
	defer L.SetTop(0)
	L.Push(L.GetGlobal("print"))
	L.Push(chunk)
	if err := luavm.Call(L, 0, lua.MultRet); err != nil || L.GetTop() == 1 {
		return err
	}
	return luavm.Call(L, L.GetTop()-1, 0)
}
