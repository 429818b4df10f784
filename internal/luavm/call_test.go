package luavm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

// evaluateAs runs source and joins its results with spaces.
func evaluateAs(L *lua.LState, name, source string) (string, error) {
	fn, err := Load(L, name, []byte(source))
	if err != nil {
		return "", err
	}
	top := L.GetTop()
	L.Push(fn)
	err = Call(L, 0, lua.MultRet)
	var results []string
	for i := top + 1; i <= L.GetTop(); i++ {
		results = append(results, L.Get(i).String())
	}
	L.SetTop(top)
	return strings.Join(results, " "), err
}

func evaluate(L *lua.LState, source string) (string, error) { return evaluateAs(L, "s.lua", source) }

func expect(t *testing.T, L *lua.LState, source, want string) {
	t.Helper()
	if got, err := evaluate(L, source); err != nil || got != want {
		t.Errorf("%s\n got %q, %v\nwant %q", source, got, err, want)
	}
}

func expectError(t *testing.T, L *lua.LState, source, part string) {
	t.Helper()
	if got, err := evaluate(L, source); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%s\n got %q, %v\nwant an error with %q", source, got, err, part)
	}
}

func expectUsable(t *testing.T, L *lua.LState) {
	t.Helper()
	if m := machineOf(L); L.GetTop() != 0 || m.nesting != 0 || m.reserve != 0 || m.main.uvcache != nil || L.G.CurrentThread != L {
		t.Errorf("the state is not idle: top %d, nesting %d, reserve %d", L.GetTop(), m.nesting, m.reserve)
	}
	expect(t, L, "return coroutine.wrap(function() return pcall(math.max, 1, 2) end)()", "true 2")
}

// catchers are the places from which a script might survive what ends it.
// Each calls fault, and sets survived if it gets further.
var catchers = []string{
	"fault()",
	"pcall(fault)",
	"xpcall(fault, function() survived = true end)",
	"xpcall(error, fault)",
	"coroutine.resume(coroutine.create(fault))",
	"pcall(coroutine.wrap(function() pcall(fault) end))",
	"load(fault)",
	"pcall(table.sort, {1, 2, 3}, fault)",
	"pcall(string.gsub, 'x', '.', fault)",
	"package.preload.m = fault pcall(require, 'm')",
	"pcall(callback, fault)",
	"pcall(scope, fault)",
	"error(setmetatable({}, {__tostring = fault}))",
}

func newHost() *lua.LState {
	L := New(Options{})
	L.Register("callback", func(L *lua.LState) int {
		L.Call(L.GetTop()-1, lua.MultRet)
		return L.GetTop()
	})
	L.Register("scope", func(L *lua.LState) int {
		if err := Call(L, L.GetTop()-1, lua.MultRet); err != nil {
			Rethrow(L, err)
		}
		return L.GetTop()
	})
	return L
}

// throughCatchers defines fault on line 1, and checks the error of each catcher.
func throughCatchers(t *testing.T, body string, prepare func(*lua.LState), ok func(error) bool) {
	t.Helper()
	L := newHost()
	for _, catcher := range catchers {
		prepare(L)
		_, err := evaluate(L, "local function fault() "+body+" end\n"+catcher+"\nsurvived = true")
		if !ok(err) || L.GetGlobal("survived") != lua.LNil {
			t.Fatalf("%s in %s: got %v, survived = %v", body, catcher, err, L.GetGlobal("survived"))
		}
		L.RemoveContext()
		expectUsable(t, L)
	}
}

func TestExitCannotBeCaught(t *testing.T) {
	for argument, code := range map[string]int{"": 0, "3": 3, "true": 0, "false": 1} {
		throughCatchers(t, "os.exit("+argument+")", func(*lua.LState) {}, func(err error) bool {
			var exit *Exit
			return errors.As(err, &exit) && exit.Code == code
		})
	}
}

func TestPanicCannotBeCaught(t *testing.T) {
	register := func(L *lua.LState) { L.Register("boom", func(*lua.LState) int { panic(io.EOF) }) }
	throughCatchers(t, "boom()", register, func(err error) bool {
		var p *Panic
		return errors.As(err, &p) && p.Value == any(io.EOF) && p.Where == "s.lua:1" &&
			err.Error() == "s.lua:1: a host function panicked: EOF"
	})
}

// expiring is a context that is done after it has been asked a number of times.
type expiring struct {
	context.Context
	left int
}

func (e *expiring) Done() <-chan struct{} {
	if e.Err() == nil {
		return nil
	}
	done := make(chan struct{})
	close(done)
	return done
}

func (e *expiring) Err() error {
	if e.left--; e.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestDoneContextEndsEveryEndlessRun(t *testing.T) {
	for _, endless := range []string{
		"while true do end",
		"repeat until false",
		"for _ = 1, math.huge do end",
		"for _ in function() return 1 end do end",
		"for _ in type, 1 do end",
		"::again:: goto again",
		"local function f() return f() end f()",
		"local function f() pcall(f) pcall(f) end f()",
		"while true do pcall(error) end",
		"('a'):rep(50):find(('a*'):rep(50) .. 'b')",
		"('('):rep(1e6):find('%b()')",
		"table.insert({}, -2 ^ 50, 1)",
	} {
		limit := func(L *lua.LState) { L.SetContext(&expiring{context.Background(), 100}) }
		throughCatchers(t, endless, limit, func(err error) bool {
			return errors.Is(err, base.Timeout) && err.Error() == "s.lua:1: the time limit passed"
		})
	}
}

func TestHostErrorUnderDoneContextIsTheContexts(t *testing.T) {
	throughCatchers(t, "wait()", func(L *lua.LState) {
		ctx, cancel := context.WithCancel(context.Background())
		L.SetContext(ctx)
		L.Register("wait", func(L *lua.LState) int {
			cancel()
			L.RaiseError("gave up")
			return 0
		})
	}, func(err error) bool { return errors.Is(err, base.Canceled) && errors.Is(err, context.Canceled) })
}

func TestCoroutineRunsUnderTheCurrentContext(t *testing.T) {
	L := New(Options{})
	first, cancel := context.WithCancel(context.Background())
	L.SetContext(first)
	expect(t, L, "co = coroutine.wrap(function() coroutine.yield(1) coroutine.yield(2)\nwhile true do end end) return co()", "1")
	cancel()
	expectError(t, L, "ran = true", "canceled")
	L.SetContext(context.Background())
	expect(t, L, "return co(), ran", "2 nil")
	last, stop := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer stop()
	L.SetContext(last)
	if _, err := evaluate(L, "co()"); !errors.Is(err, base.Timeout) {
		t.Errorf("got %v", err)
	}
}

func TestDoneContextEndsAWaitForInput(t *testing.T) {
	input, typed := io.Pipe()
	L := New(Options{Stdin: input})
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	L.SetContext(ctx)
	expectError(t, L, "pcall(io.read)", "the time limit passed")
	L.RemoveContext()
	go func() {
		_, err := io.WriteString(typed, "late\nrest")
		typed.CloseWithError(err)
	}()
	expect(t, L, "return io.read('*l', '*a', '*l')", "late rest nil")
}

func TestErrorHasValueTextAndTraceback(t *testing.T) {
	L := New(Options{})
	_, err := evaluate(L, `local function inner(value) error(value) end
		raised = setmetatable({}, {__tostring = function() return "as text" end})
		local t = {method = function() inner(raised) end}
		t:method()`)
	const traceback = "stack traceback:\n\t[C]: in function 'error'\n\ts.lua:1: in function 'inner'\n" +
		"\ts.lua:3: in function 'method'\n\ts.lua:4: in main chunk"
	var e *Error
	if !errors.As(err, &e) || e.Value != L.GetGlobal("raised") || e.Error() != "as text" || e.Traceback != traceback {
		t.Errorf("got %#v", err)
	}
	expectError(t, L, "error(setmetatable({}, {__tostring = error}))", "(error object is a table value)")
	L.SetGlobal("wrapped", &lua.LUserData{Value: base.Invalidf("bad"), Metatable: lua.LNil})
	if _, err := evaluate(L, "error(wrapped)"); !errors.Is(err, base.InvalidArgument) {
		t.Errorf("got %v", err)
	}
	L.Push(lua.LNil)
	if err := Call(L, 0, 1); err == nil || err.Error() != "attempt to call a nil value" {
		t.Errorf("got %v", err)
	}
	expectUsable(t, L)
}

func TestEndlessRecursionIsAnError(t *testing.T) {
	host := lua.NewState()
	Mend(host, Options{})
	for _, L := range []*lua.LState{newHost(), host} {
		_, err := evaluate(L, "local function f(a, b, c) return 1 + f(a, b, c) end f()")
		var e *Error
		if !errors.As(err, &e) || e.Error() != "s.lua:1: stack overflow" || strings.Count(e.Traceback, "\n") > 25 {
			t.Errorf("got %v", err)
		}
		if size := len(threadOf(L).reg.array); size > 1<<16 {
			t.Errorf("the state keeps %d registers", size)
		}
		expectUsable(t, L)
	}
	L := newHost()
	L.Register("recurse", func(L *lua.LState) int {
		L.Push(L.GetGlobal("recurse"))
		L.Call(0, 0)
		return 0
	})
	expectError(t, L, "local function f() callback(f) end f()", "stack overflow")
	expectError(t, L, "coroutine.wrap(recurse)()", "stack overflow")
	expectUsable(t, L)
}

func TestHostErrorsKeepUpvalues(t *testing.T) {
	L := newHost()
	L.Register("fail", func(L *lua.LState) int { return L.CheckInt(1) })
	L.Register("own", func(L *lua.LState) int {
		L.Push(lua.LBool(L.PCall(0, 0, nil) == nil))
		return 1
	})
	for _, catch := range []string{"pcall(f)", "own(f)", "pcall(scope, f)", "pcall(callback, f)", "own(nil)"} {
		for depth := range 2 * lua.FramesPerSegment {
			expect(t, L, fmt.Sprintf(`local n, escaped = 0, function() return "kept" end
				local function up() n = n + 1 end
				local function f() local v = "kept"; escaped = function() return v end; fail() end
				local function deep(d) if d > 0 then return (deep(d - 1)) end return (%s) end
				local ok = deep(%d)
				up() n = n + 10 up()
				return ok, n, escaped()`, catch, depth), "false 12 kept")
		}
	}
	expectError(t, L, "local v = 7; function get() return v end; fail()", "s.lua:1: bad argument #1 to fail")
	expect(t, L, "local a, b, c = 1, 2, 3; return get()", "7")
}

func TestWhere(t *testing.T) {
	L := newHost()
	L.Register("where", func(L *lua.LState) int {
		file, line := Where(L)
		L.Push(lua.LString(fmt.Sprintf("%s:%d", file, line)))
		return 1
	})
	for _, call := range []string{"(where())", "where()", "(select(2, pcall(where)))", "callback(where)", "coroutine.wrap(where)()", "where(\n\n)"} {
		expect(t, L, "local function f()\nreturn "+call+"\nend\nreturn (f())", "s.lua:2")
	}
	if file, line := Where(L); file != "" || line != 0 {
		t.Errorf("an idle state is at %s:%d", file, line)
	}
}

func TestHostFunctionMayYield(t *testing.T) {
	L := New(Options{})
	L.Register("pause", func(L *lua.LState) int { return L.Yield(lua.LString("out")) })
	expect(t, L, "local co = coroutine.wrap(function() local a, b = pause(1, 2) return a, b end) return co(), co('in')", "out in nil")
}

// Buffers are freed by the collector, so the stack must not keep dead values.
func TestDeadValuesCanBeCollected(t *testing.T) {
	L := New(Options{})
	var last weak.Pointer[lua.LUserData]
	L.Register("make", func(L *lua.LState) int {
		data := L.NewUserData()
		last = weak.Make(data)
		L.Push(data)
		return 1
	})
	L.Register("gone", func(L *lua.LState) int {
		runtime.GC()
		L.Push(lua.LBool(last.Value() == nil))
		return 1
	})
	for _, use := range []string{
		"make()",
		"do local a, b, c, d = 1, 2, 3, make() end",
		"local function f() local a, b, c = 1, 2, make() end f()",
		"pcall(function() local a, b = 1, make(); (function() error(b and 'x') end)() end)",
		"local t = {make()} t[1] = nil",
		"kept = {stays = 1} do local key = make() kept[key] = 1 kept[key] = nil end",
		"do local a, b = 1, make(); kept = function() return a end; (function() return b end)() end",
		"local co = coroutine.wrap(function() local kept = make() coroutine.yield() end) co() co()",
	} {
		expect(t, L, use+"\nreturn gone()", "true")
	}
	expect(t, L, "local kept = make() return gone()", "false")
}
