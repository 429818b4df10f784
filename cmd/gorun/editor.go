package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm"
)

const firstMark, furtherMark = "> ", ">> "

// editor reads what is typed at the prompt. It lasts for the whole prompt, since it
// has read ahead what was pasted.
type editor struct {
	lines *liner.State
	// The terminal's modes, which are nil where it has none.
	running, editing liner.ModeApplier
	// liner takes Ctrl-C as a key only while it edits a line. Between lines, and on a
	// dumb or narrow terminal, it is a signal, which must not end the process.
	interrupts chan os.Signal
}

func newEditor() *editor {
	e := &editor{interrupts: make(chan os.Signal, 1)}
	signal.Notify(e.interrupts, os.Interrupt)
	running, err := liner.TerminalMode()
	e.lines = liner.NewLiner()
	e.lines.SetCtrlCAborts(true)
	if editing, editErr := liner.TerminalMode(); err == nil && editErr == nil {
		e.running, e.editing = running, editing
	}
	return e
}

func (e *editor) close() {
	_ = e.lines.Close() // never fails
	signal.Stop(e.interrupts)
}

// readChunk reads lines until they make an expression or whole statements. Ctrl-C
// drops those read so far. The terminal is back in its own mode when it returns.
func (e *editor) readChunk(L *lua.LState) (*lua.LFunction, error) {
	if e.editing != nil && e.editing.ApplyMode() == nil {
		defer e.running.ApplyMode() //nolint:errcheck // the terminal is then gone
	}
	select {
	case <-e.interrupts: // it was meant for the statement before
	default:
	}
	for source := ""; ; {
		mark := furtherMark
		if source == "" {
			mark = firstMark
		}
		line, interrupted, err := e.readLine(mark)
		if errors.Is(err, liner.ErrPromptAborted) {
			source = ""
			continue
		}
		if err != nil {
			return nil, io.EOF
		}
		if interrupted {
			source = ""
		}
		if strings.TrimSpace(line) != "" {
			e.lines.AppendHistory(line)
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

// readLine also reports whether Ctrl-C came as a signal before the line. The read
// cannot be cancelled, so it goes on behind a new mark.
func (e *editor) readLine(mark string) (line string, interrupted bool, err error) {
	read := make(chan struct{})
	go func() {
		defer close(read)
		line, err = e.lines.Prompt(mark)
	}()
	for {
		select {
		case <-read:
			return line, interrupted, err
		case <-e.interrupts:
			interrupted = true
			fmt.Print("\n" + firstMark)
		}
	}
}
