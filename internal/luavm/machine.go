package luavm

import (
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

// The limits on a running script. Those on its source are in package compiler.
const (
	maxFrames         = 20_000  // calls in progress in one coroutine
	maxNesting        = 1000    // of those, calls through Go: pcall, metamethods, coroutines
	maxRegisters      = 1 << 22 // values on one coroutine's stack
	maxResults        = 1 << 20 // of unpack and string.byte
	maxString         = 1 << 30
	maxConfinedString = 1 << 28

	// handlerReserve is how far a message handler may go past the first two.
	handlerReserve = 100
	// pollInterval is how many steps of a library function may pass between looks at the context.
	pollInterval = 32
)

// machine is what the threads of one state share beyond gopher-lua's own
// Global. Like the state, it belongs to one goroutine at a time.
type machine struct {
	options Options
	main    *thread
	loop    func(*lua.LState, *frame) // run
	onError func(*lua.LState)         // intercept
	redone  bool                      // the panic in flight is only to leave gopher-lua's loop

	nesting   int
	reserve   int // handlerReserve while a message handler runs
	countdown int // to the next look at the context
	maxString int

	random         rand.PCG
	next, nextItem *lua.LFunction // the iterators of pairs and ipairs
	packages       *lua.LTable    // the package library
	loading        lua.LValue     // stands in package.loaded for a module that is being loaded
	files
}

// machineKey files the machine among the metatables of types, out of any script's sight.
const machineKey = -1

func (*machine) String() string       { return "machine" }
func (*machine) Type() lua.LValueType { return lua.LTUserData }

// machineOf returns the state's machine, and makes one for a state that has
// none: that mends how code runs, and leaves the libraries alone.
func machineOf(L *lua.LState) *machine {
	if err := layoutError(); err != nil {
		panic(err)
	}
	g := threadOf(L).globals()
	if m, ok := g.builtinMts[machineKey].(*machine); ok {
		return m
	}
	if g.MainThread == nil {
		g.MainThread, g.CurrentThread = L, L
	}
	m := &machine{main: threadOf(g.MainThread), maxString: maxString}
	m.loop, m.onError = m.run, m.intercept
	m.adopt(m.main, 1<<15)
	g.builtinMts[machineKey] = m
	return m
}

// adopt puts run around a thread's loop, and lets its registers grow by a step.
// Each step copies them all.
func (m *machine) adopt(t *thread, step int) {
	t.mainLoop = m.loop
	t.reg.maxSize = max(t.reg.maxSize, maxRegisters)
	t.reg.growBy = max(t.reg.growBy, step)
	// gopher-lua's default writes a traceback at every error, in quadratic time.
	t.Panic = func(L *lua.LState) { panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: L.Get(-1)}) }
}

// tick counts a step of work that might go on for ever.
func (m *machine) tick(t *thread) {
	if m.countdown--; m.countdown < 0 {
		m.countdown = pollInterval
		t.Poll()
	}
}

// checkLength refuses to make a string of that many bytes.
func (m *machine) checkLength(t *thread, length float64) {
	if length > float64(m.maxString) {
		t.fail("resulting string too large (%s bytes; the limit is %d)", FormatNumber(length), m.maxString)
	}
}
