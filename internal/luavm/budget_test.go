package luavm

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

const testLimit = 8 << 20

// endlessFS has one file, of zeros without end.
type endlessFS struct{ fs.File }

func (endlessFS) Open(string) (fs.File, error) { return endlessFS{}, nil }
func (endlessFS) Read(p []byte) (int, error)   { return len(p), nil }
func (endlessFS) Close() error                 { return nil }

type holder struct{ data []byte }

func (h *holder) Holds(func(lua.LValue)) int { return len(h.data) }

func limited(b *Budget) *lua.LState {
	L := New(Options{Budget: b, FS: endlessFS{}})
	L.SetGlobal("json", Provided(L).RawGetString("json")) // require would find an endless json.lua
	for name, build := range map[string]func() lua.LValue{
		"hostText": func() lua.LValue { return lua.LString(make([]byte, 1e5)) },
		"hostData": func() lua.LValue { return &lua.LUserData{Value: &holder{make([]byte, 1e5)}, Metatable: lua.LNil} },
		"hostList": func() lua.LValue {
			outer, inner := newTable(1, 0), newTable(1e4, 0)
			for i := range 10_000 {
				inner.Append(lua.LNumber(i) + 0.5)
			}
			outer.Append(inner)
			return outer
		},
	} {
		L.Register(name, func(L *lua.LState) int { L.Push(build()); return 1 })
	}
	return L
}

// Each hoard is the body of a loop over i, with a table t and a string s of 1,000 bytes.
var hoards = []string{
	"t[i] = true", "t[i] = i / 3", "t[i * 1000] = true", "t['k' .. i] = true", "t[{}] = true", "table.insert(t, i)",
	"rawset(t, -i, i)", "t = {t}", "t = {next = t}", "t[i] = {a = 1, [2.5] = 2}", "t[i] = {s:byte(1, -1)}",
	"t[i] = (function(...) return arg end)(s:byte(1, 100))",
	"local x = 0 for _ = 1, 40 do x = x + 0.5 end t[i] = x",
	"local x = 0 for _ = 1, 40 do x = x + 0.5 end t[i] = function() return x end",
	"local old = t t = function() return old end",
	"t[i] = s .. i", "t[i] = s:rep(2)", "t[i] = s:sub(2)", "t[i] = s:upper()", "t[i] = s:reverse()", "t[i] = s:match('.(.*)')",
	"t[i] = s:gsub('^.', 'y')", "t[i] = ('%s%q'):format(s, s)", "t[i] = table.concat{s, s}", "t[i] = tostring(i)",
	"t[i] = (s .. i):gmatch('.')", "t[i] = select(2, pcall(function() error(s) end))", "t[i] = debug.traceback(s)",
	"t[i] = coroutine.create(print)", "t[i] = os.date('*t')", "t[i] = debug.getinfo(1)", "t[i] = newproxy(true)",
	"t[i] = coroutine.wrap(function() local kept = s .. i coroutine.yield() end) t[i]()",
	"coroutine.wrap(function() local kept = s .. i t[i] = function() return kept end coroutine.yield() end)()",
	"local function f(n) if n == 0 then coroutine.yield() end f(n - 1) end t[i] = coroutine.wrap(f) t[i](500)",
	"t[i] = loadstring('return 1')", "t[i] = loadstring(('x = y + 1 '):rep(100))", "t[i] = loadstring(('function f() end '):rep(10))",
	"t[i] = loadstring('return [[' .. s:rep(10) .. ']]')", "t[i] = io.open('zeros') t[i]:read(1)", "t[i] = io.open('zeros'):read(1e4)",
	"t[i] = string.pack('c2000', s)", "t[i] = string.unpack('c900', s)", "t[i] = json.encode{s}",
	"t[i] = json.decode('{\"a\": [0.5, \"' .. s .. '\"]}')", "t[i] = json.decode('[' .. ('0.5,'):rep(50) .. '{}]')",
	"t[i] = hostText()", "t[i] = hostList()", "t[i] = hostData()", "debug.getregistry()[i] = s .. i",
}

func loopOver(body, turns string) string {
	return "t, s = {}, ('x'):rep(1000) for i = 1, " + turns + " do " + body + " end"
}

func TestEveryHoardIsStoppedNearTheLimit(t *testing.T) {
	const limit = 2 << 20
	for _, hoard := range hoards {
		before := liveHeap()
		L := limited(NewBudget(limit, nil))
		_, err := evaluate(L, loopOver(hoard, "1e7"))
		held := float64(liveHeap()-before) / limit
		if !errors.Is(err, base.OutOfMemory) || held > 1.6 || held < 0.4 {
			t.Errorf("%s\nholds %.2f of the limit: %v", hoard, held, err)
		}
		Close(L)
	}
}

// What a builtin or a stack holds is gone after the error, so this counts what was allocated.
func TestOneStepCannotPassTheLimit(t *testing.T) {
	allocated := func() int { return int(metric("/gc/heap/allocs:bytes")) }
	for _, step := range []string{
		"s:rep(200)", "while true do s = s .. s end", "s:gsub('.', s)", "('%s'):rep(40):format(" + strings.Repeat("s, ", 39) + "s)",
		"local t = {} for i = 1, 200 do t[i] = s end table.concat(t)", "io.open('zeros'):read('*a')", "io.lines('zeros')()",
		"dofile('zeros')", "load(function() return s end)", "loadstring(('x=1 '):rep(3e5))", "loadstring(('function f() end '):rep(1e4))",
		"local function f(...) return 1 + f(unpack({}, 1, 1e4)) end f()",
		"local function f() ('ab'):gsub('.', function(c) return c == 'a' and s or f() end) end f()",
		"string.pack('c200000000', '')", "json.decode('[' .. ('[[]],'):rep(2e5) .. '0]')",
		"local t = {s} for _ = 1, 30 do t = {t, t} end json.encode(t)", "json.encode(('\\0'):rep(2e6))",
		"local function f() local mine = s .. 1 f() end f()",
	} {
		L, before := limited(NewBudget(testLimit, nil)), allocated()
		_, err := evaluate(L, "local s = ('x'):rep(1e6); "+step)
		if bytes := allocated() - before; !errors.Is(err, base.OutOfMemory) || bytes > 3*testLimit {
			t.Errorf("%s\nallocated %d bytes: %v", step, bytes, err)
		}
	}
}

func TestRunningOutCannotBeCaught(t *testing.T) {
	b := NewBudget(1<<20, nil)
	throughCatchers(t, "local t = {} while true do t[#t + 1] = {} end", func(L *lua.LState) {
		if machineOf(L).budget == nil {
			machineOf(L).join(b)
		}
	}, func(err error) bool {
		return errors.Is(err, base.OutOfMemory) && strings.HasPrefix(err.Error(), "s.lua:1: out of host memory") &&
			strings.HasSuffix(err.Error(), "MaxMemory is 1048576")
	})
}

func TestGarbageDoesNotCount(t *testing.T) {
	L := limited(NewBudget(1<<20, nil))
	expect(t, L, "kept = ('x'):rep(4e5)", "")
	for _, hoard := range hoards[:len(hoards)-1] {
		expect(t, L, loopOver("t, i = {}, 1 "+hoard, "300"), "")
	}
	expect(t, L, loopOver("t[i], t[i - 10], t[s .. i], t[s .. i - 10] = {}, nil, 1, nil", "1e4"), "")
	expect(t, L, loopOver("pcall(string.gsub, 'ab', '.', function(c) return c == 'a' and s or error() end)", "1e4"), "")
}

func TestWhatIsHeldWeaklyDoesNotCount(t *testing.T) {
	expect(t, limited(NewBudget(1<<20, nil)), `local keyed, cache = setmetatable({}, {__mode = "k"}), setmetatable({}, {__mode = "v"})
		for i = 1, 100 do keyed[{}], cache[i], cache["k" .. i] = hostText(), {hostText()}, hostData() end`, "")
}

func TestArgumentsCount(t *testing.T) {
	L := limited(NewBudget(testLimit, nil))
	expect(t, L, "kept = {} function keep(s) kept[#kept + 1] = s end", "")
	var err error
	for calls := 0; err == nil && calls < 2*testLimit>>20; calls++ {
		L.Push(L.GetGlobal("keep"))
		L.Push(lua.LString(make([]byte, 1<<20)))
		err = Call(L, 1, 0)
	}
	if !errors.Is(err, base.OutOfMemory) {
		t.Errorf("got %v", err)
	}
}

func TestTableThatAHostReturnsAgainIsChargedOnce(t *testing.T) {
	L := limited(NewBudget(1<<30, nil))
	L.Register("same", func(L *lua.LState) int { return 1 })
	expect(t, L, "list = same(hostList())", "")
	before := machineOf(L).credit
	expect(t, L, "for _ = 1, 100 do same(list) end", "")
	if charged := before - machineOf(L).credit; charged < 0 || charged > 10_000 {
		t.Errorf("charged %d bytes", charged)
	}
}

const keepMost = "kept = ('x'):rep(5e6)"

func TestStatesShareABudget(t *testing.T) {
	b := NewBudget(testLimit, nil)
	first, second := limited(b), limited(b)
	expect(t, first, keepMost, "")
	Sleep(first)
	expectError(t, second, keepMost, "out of host memory")
	Wake(first)
	expect(t, first, "kept = nil", "")
	Sleep(first)
	expect(t, second, keepMost, "")
	Close(second)
	Wake(first)
	expect(t, first, keepMost, "")
	if Close(first); b.Used() != 0 {
		t.Errorf("%d bytes are left", b.Used())
	}
}

func TestStringThatStatesShareCountsOnce(t *testing.T) {
	b, text := NewBudget(testLimit, nil), lua.LString(make([]byte, 5e6))
	var states []*lua.LState
	for range 4 {
		L := limited(b)
		L.SetGlobal("text", text)
		expect(t, L, "return tostring(#text)", "5000000")
		states = append(states, L)
	}
	for _, L := range states {
		if b.Used() < 5e6 || b.Used() > 6e6 {
			t.Errorf("%d bytes are counted", b.Used())
		}
		Close(L)
	}
}

func TestChargesShareTheBudget(t *testing.T) {
	var unreachable int64
	var b *Budget
	b = NewBudget(testLimit, func() { b.Release(unreachable); unreachable = 0 })
	L := limited(b)
	expect(t, L, keepMost, "")
	if err := b.Charge(L, 5e6); !errors.Is(err, base.OutOfMemory) {
		t.Errorf("got %v", err)
	}
	expect(t, L, "kept = nil", "")
	if err := b.Charge(L, 5e6); err != nil {
		t.Fatal(err)
	}
	expectError(t, L, keepMost, "out of host memory")
	unreachable = 5e6
	expect(t, L, keepMost+" kept = nil", "")
	for range 3 {
		if err := b.Charge(L, 5e6); err != nil {
			t.Fatal(err)
		}
		unreachable = 5e6
	}
}

func TestOnlyTheRunawayIsStopped(t *testing.T) {
	b := NewBudget(testLimit, nil)
	var group sync.WaitGroup
	done := make(chan struct{})
	for range 3 {
		L := limited(b)
		group.Go(func() {
			defer Close(L)
			for {
				expect(t, L, loopOver("t[i % 10] = s .. i", "200"), "")
				Sleep(L)
				runtime.Gosched()
				Wake(L)
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for range 5 {
		L := limited(b)
		expectError(t, L, loopOver("t[i] = s .. i", "2e4"), "out of host memory")
		Close(L)
	}
	close(done)
	if group.Wait(); b.Used() != 0 {
		t.Errorf("%d bytes are left", b.Used())
	}
}

func TestStateThatJoinsDuringAWaitIsCountedToo(t *testing.T) {
	b := NewBudget(testLimit, nil)
	first, joined := limited(b), false
	machineOf(first).inAudit.Store(true)
	found := b.findRoom(t.Context(), nil, func() bool {
		if !joined && machineOf(first).asked.Load() {
			joined = true
			Close(first)
			late := limited(b)
			expect(t, late, keepMost, "")
			expect(t, late, "kept = nil", "")
			Sleep(late)
		}
		return joined && b.take(5e6)
	})
	if !found {
		t.Errorf("got no room, with %d bytes counted", b.Used())
	}
}

// Its answer says only that there was room at that moment.
func TestLargerStateThatWentOnIsAskedAgain(t *testing.T) {
	b := NewBudget(testLimit, nil)
	small, large := machineOf(limited(b)), limited(b)
	expect(t, large, keepMost, "")
	small.inAudit.Store(true)
	answers := 0
	found := b.findRoom(t.Context(), small, func() bool {
		if machineOf(large).asked.Swap(false) {
			answers++
		}
		return answers == 2
	})
	if !found {
		t.Errorf("gave up after %d answers", answers)
	}
}

func TestLargerStateInAHostFunctionIsWaitedFor(t *testing.T) {
	b := NewBudget(testLimit, nil)
	small, large := limited(b), limited(b)
	waiting, closed := make(chan struct{}), make(chan struct{})
	large.Register("slow", func(*lua.LState) int {
		close(waiting)
		for !machineOf(large).asked.Load() {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(3 * answerTime)
		return 0
	})
	go func() {
		defer close(closed)
		defer Close(large)
		expectError(t, large, keepMost+" slow() for _ = 1, 1e8 do end", "out of host memory")
	}()
	<-waiting
	expect(t, small, "kept = ('x'):rep(4e6)", "")
	<-closed
}

func TestModulesCount(t *testing.T) {
	files := fstest.MapFS{}
	for i := range 100 {
		files[fmt.Sprint("m", i, ".lua")] = &fstest.MapFile{Data: []byte("return function() " + strings.Repeat("x = y ", 2000) + "end")}
	}
	L := New(Options{Budget: NewBudget(testLimit, nil), FS: files})
	expectError(t, L, "for i = 0, 99 do require('m' .. i) end", "out of host memory")
}
