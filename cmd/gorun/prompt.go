package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/peterh/liner"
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
	fmt.Printf("gorun %s\nThe module is in the global gpu. Ctrl-D leaves.\n", version())
	editor := newEditor()
	defer editor.Close()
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

// editor lasts for the whole prompt, since it has read ahead what was pasted.
type editor struct {
	*liner.State
	// The terminal's modes, which are nil where it has none.
	running, editing liner.ModeApplier
}

func newEditor() *editor {
	running, err := liner.TerminalMode()
	e := &editor{State: liner.NewLiner()}
	e.SetCtrlCAborts(true)
	if editing, editErr := liner.TerminalMode(); err == nil && editErr == nil {
		e.running, e.editing = running, editing
	}
	return e
}

// readChunk reads lines until they make an expression or whole statements. After
// Ctrl-C it returns nothing. The terminal is back in its own mode when it returns.
func (e *editor) readChunk(L *lua.LState) (*lua.LFunction, error) {
	if e.editing != nil && e.editing.ApplyMode() == nil {
		defer e.running.ApplyMode() //nolint:errcheck // the terminal is then gone
	}
	for source, mark := "", "> "; ; mark = ">> " {
		line, err := e.Prompt(mark)
		if errors.Is(err, liner.ErrPromptAborted) {
			return nil, nil
		}
		if err != nil {
			return nil, io.EOF
		}
		if strings.TrimSpace(line) != "" {
			e.AppendHistory(line)
		}
		source += line + "\n"
		chunk, asExpression := luavm.Load(L, "stdin", []byte("return "+strings.TrimPrefix(source, "=")))
		if asExpression == nil {
			return chunk, nil
		}
		if chunk, err := luavm.Load(L, "stdin", []byte(source)); err == nil || !luavm.Incomplete(err) && !luavm.Incomplete(asExpression) {
			return chunk, err
		}
	}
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
