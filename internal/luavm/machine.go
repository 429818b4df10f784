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
	maxResults        = 1 << 20 // of unpack, string.byte and string.unpack
	maxString         = 1 << 30
	maxConfinedString = 1 << 28

	// handlerReserve is how far a message handler may go past the first two.
	handlerReserve = 100
	// pollInterval is how many calls, turns of loops or steps of a library function may pass between checks.
	pollInterval = 32
)

// machine is what the threads of one state share beyond gopher-lua's own
// Global. Like the state, it belongs to one goroutine at a time.
type machine struct {
	options Options
	main    *thread
	loop    func(*lua.LState, *frame) // run
	// isHosts is set unless the state is from New.
	isHosts bool
	numbers []lua.LNumber // the rest of the block that box fills

	nesting   int
	reserve   int // handlerReserve while a message handler runs
	countdown int // to the next check
	maxString int

	random         rand.PCG
	seeded         bool           // by the script
	next, nextItem *lua.LFunction // the iterators of pairs and ipairs
	packages       *lua.LTable    // the package library
	loading        lua.LValue     // stands in package.loaded for a module that is being loaded
	provided       *lua.LTable    // see Provided
	json           jsonValues
	spelling       spelling
	programs       programs
	files
	account
	weakTables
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
	m := &machine{main: threadOf(g.MainThread), maxString: maxString, isHosts: true}
	m.loop, m.credit = m.run, math.MaxInt
	m.adopt(m.main, 1<<15)
	g.builtinMts[machineKey] = m
	return m
}

// adopt gives a thread this package's loop, and lets a host's pushes grow its
// registers by a step. Each step copies them all.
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
		m.check(t)
	}
}

// check ends the Call if its context is done, or its memory spent.
func (m *machine) check(t *thread) {
	m.countdown = pollInterval
	t.Poll()
	if m.credit < 0 || m.asked.Load() {
		m.audit(0)
	}
	if len(m.weak) > 0 {
		m.collectIfDue()
	}
}

const numbersInBlock = 32

var smallNumbers = func() (numbers [1024]lua.LNumber) {
	for i := range numbers {
		numbers[i] = lua.LNumber(i)
	}
	return numbers
}()

// isSmall reports whether x is one of smallNumbers, as -0 is not.
func isSmall(x lua.LNumber) bool {
	return math.Float64bits(float64(x)) == math.Float64bits(float64(int(x)&(len(smallNumbers)-1)))
}

// box makes a value for a register. Numbers are allocated in blocks, and one keeps its block alive.
func (m *machine) box(x lua.LNumber) lua.LValue {
	if isSmall(x) {
		return numberAt(&smallNumbers[int(x)])
	}
	if len(m.numbers) == 0 {
		m.numbers = make([]lua.LNumber, numbersInBlock)
	}
	p := &m.numbers[0]
	*p, m.numbers = x, m.numbers[1:]
	return numberAt(p)
}

// lasting takes a number out of its block, for a table to keep.
func (m *machine) lasting(value lua.LValue) lua.LValue {
	x, ok := value.(lua.LNumber)
	switch {
	case !ok:
		return value
	case isSmall(x):
		return numberAt(&smallNumbers[int(x)])
	}
	m.credit -= numberBytes
	return x
}

// checkLength refuses to make a string of that many bytes.
func (m *machine) checkLength(t *thread, length float64) {
	if length > float64(m.maxString) {
		t.fail("resulting string too large (%s bytes; the limit is %d)", FormatNumber(length), m.maxString)
	}
}
