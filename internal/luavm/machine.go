package luavm

import (
	"math"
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
	maxIndexChain     = 100 // of __index and __newindex tables

	// handlerReserve is how far a message handler may go past the first two.
	handlerReserve = 100
	// pollInterval is how many turns of a loop or calls may pass between looks
	// at the context. It is also looked at after every Go function.
	pollInterval = 32
)

// machine is what the threads of one state share beyond gopher-lua's own
// Global. Like the state, it belongs to one goroutine at a time.
type machine struct {
	options Options
	main    *thread
	loop    func(*lua.LState, *frame) // what gopher-lua calls to run a frame

	nesting   int
	reserve   int // handlerReserve while a message handler runs
	countdown int // to the next look at the context
	maxString int
	// dense keeps even a far-off integer key in a table's array, where a host
	// that owns the state will look for it with RawGetInt.
	dense bool

	numbers        []float64 // unused boxes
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
	m := &machine{main: threadOf(g.MainThread), maxString: maxString, dense: true}
	m.loop = m.runForGopher
	m.adopt(m.main)
	g.builtinMts[machineKey] = m
	return m
}

// adopt gives a thread this package's loop, and registers that grow.
func (m *machine) adopt(t *thread) {
	t.mainLoop = m.loop
	t.reg.maxSize = max(t.reg.maxSize, maxRegisters)
	t.reg.growBy = max(t.reg.growBy, 1024)
	// gopher-lua's default writes a traceback at every error, in quadratic time.
	t.Panic = func(L *lua.LState) { panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: L.Get(-1)}) }
}

// newState returns a state without libraries, whose stacks start small.
func newState(frames int) *lua.LState {
	return lua.NewState(lua.Options{
		SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: frames,
		RegistrySize: minRegisters, RegistryMaxSize: maxRegisters,
	})
}

var smallNumbers = func() (values [256]lua.LValue) {
	for i := range values {
		values[i] = lua.LNumber(i)
	}
	return values
}()

// number boxes x, at less cost than Go's own conversion.
func (m *machine) number(x float64) lua.LValue {
	if i := int(x); uint(i) < uint(len(smallNumbers)) && math.Float64bits(x) == math.Float64bits(float64(i)) {
		return smallNumbers[i]
	}
	if len(m.numbers) == 0 {
		m.numbers = make([]float64, 32)
	}
	box := &m.numbers[0]
	*box, m.numbers = x, m.numbers[1:]
	return boxed(box)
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
