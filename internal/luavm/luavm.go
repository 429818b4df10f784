// Package luavm makes gopher-lua states that behave as Lua 5.1 does, and in
// which a script's mistake cannot harm the host.
//
// The state, its values, its tables, its bytecode and the API that host
// functions use are gopher-lua's, unchanged. The parts that hold its faults are
// replaced from outside: the compiler (package compiler), the loop that runs
// the bytecode, and the standard library. Functions from either compiler run
// on either loop and call each other freely.
//
// A state belongs to one goroutine at a time.
package luavm

import (
	"io"
	"io/fs"
	"os"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// Options says what a state sees of its host.
type Options struct {
	// Each stream that is nil is the process's own, or in a confined state, empty.
	Stdout, Stderr io.Writer
	Stdin          io.Reader
	// Dir is where require looks. If it is empty and FS is nil, require finds no files.
	Dir string
	// FS confines the state: every path is relative to Dir within FS, files can
	// only be read, and whatever would run a program or end the host is refused.
	FS fs.FS
}

// New returns a state with all the standard libraries and bit.
func New(options Options) *lua.LState {
	L := newState(1024) // frames for gopher-lua's own loop; ours adds more as it needs them
	m := machineOf(L)
	m.dense = false
	m.configure(options)
	m.openLibraries(true)
	return L
}

// Mend gives a host's own state the behaviour of one from New. It grants the
// script nothing but bit: a library that the host has not opened stays closed,
// and a function that the host has removed or replaced stays so.
//
// L.DoString and L.Load still use gopher-lua's compiler. L.SetContext puts
// gopher-lua's loop back until the next Call.
func Mend(L *lua.LState, options Options) {
	const frames = 4096
	m := machineOf(L)
	if t := m.main; t.segmented() == nil && t.currentFrame == nil && len(t.fixed().array) < frames {
		t.fixed().array = make([]frame, frames)
	}
	m.configure(options)
	m.openLibraries(false)
}

func (m *machine) configure(options Options) {
	var stdin io.Reader = os.Stdin
	var stdout, stderr io.Writer = os.Stdout, os.Stderr
	if options.FS != nil {
		stdin, stdout, stderr = strings.NewReader(""), io.Discard, io.Discard
		m.maxString = maxConfinedString
	}
	if options.Stdin == nil {
		options.Stdin = stdin
	}
	if options.Stdout == nil {
		options.Stdout = stdout
	}
	if options.Stderr == nil {
		options.Stderr = stderr
	}
	m.options, m.standardInput = options, nil
}

// FormatNumber writes x as tostring does.
func FormatNumber(x float64) string { return number.Format(x) }

// ParseNumber reads text as tonumber does.
func ParseNumber(text string) (float64, bool) { return number.Parse(text) }
