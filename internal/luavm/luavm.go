// Package luavm makes gopher-lua states that behave as Lua 5.1 does, and in
// which a script's mistake cannot harm the host.
//
// gopher-lua supplies the values, the parser and the compiler, whose faults package
// compiler mends from outside. This package has the loop that runs the
// instructions, and stores into tables. Where one of gopher-lua's library
// functions is wrong or unsafe, one from this package takes its place.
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
	// Budget, if it is not nil, limits the memory of a state from New.
	Budget *Budget
}

// Check returns an error of kind base.Unsupported if the program is linked with a
// gopher-lua whose internals differ from those that this package knows. Compile
// returns it too. New and Mend may be called only where it is nil.
func Check() error { return layoutError() }

// New returns a state with all the standard libraries, bit and json.
func New(options Options) *lua.LState {
	L := lua.NewState(lua.Options{SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: lua.CallStackSize, RegistrySize: 1024})
	m := machineOf(L)
	m.isHosts = false
	m.configure(options)
	m.openLibraries(true)
	if options.Budget != nil {
		m.join(options.Budget)
	}
	return L
}

// Mend gives a host's own state the behaviour of one from New. It grants the
// script only what computes, such as bit and json: a library that the host has not
// opened stays closed, and a function that the host has removed or replaced stays so.
//
// L.DoString and L.Load still compile without the mends. After L.SetContext, and
// in a thread of the host's, gopher-lua's loop may run what they compile.
func Mend(L *lua.LState, options Options) {
	const frames = 4096
	m := machineOf(L)
	if t := m.main; t.segmented() == nil && t.currentFrame == nil {
		t.fixed().array = make([]frame, max(frames, L.Options.CallStackSize)+handlerReserve)
	}
	m.configure(options)
	m.openLibraries(false)
}

// Stdout returns where print writes.
func Stdout(L *lua.LState) io.Writer { return machineOf(L).options.Stdout }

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
