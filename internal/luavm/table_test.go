package luavm

import (
	"fmt"
	"runtime"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // which empties the pools
	return int(heapBytes())
}

// retained returns how much more the heap holds once source has run.
func retained(t *testing.T, L *lua.LState, source string) int {
	t.Helper()
	before := liveHeap()
	expect(t, L, source, "")
	defer runtime.KeepAlive(L)
	return liveHeap() - before
}

func TestSmallTablesStaySmall(t *testing.T) {
	for _, source := range []string{
		"t[20251229] = 1 assert(t[20251229] == 1 and #t == 0 and table.maxn(t) == 20251229)",
		"t = {1, [20251229] = 2} assert(unpack(t, 20251229, 20251229) == 2)",
		"rawset(t, 20251229, 1) assert(rawget(t, 20251229) == 1)",
		"setmetatable({}, {__newindex = t})[20251229] = 1 assert(setmetatable({}, {__index = t})[20251229] == 1)",
		"table.insert(t, 20251229, 'x') assert(table.concat(t, '', 20251229, 20251229) == 'x')",
		"t[20251229] = nil",
		"for i = 0, 25 do t[2 ^ i], t[2 ^ i + 1] = 1, 1 end",
		"for i = 1, 5e4 do t['user' .. i] = i; t['user' .. i - 100] = nil end",
		"for i = 1, 5e4 do local key = {}; t[key] = i; t[key] = nil end",
		"for i = 1, 5e4 do t[i] = i; t[i - 100] = nil end",
		"for i = 1, 5e4 do t[i] = i; t[i] = nil end",
		"for i = -1, -5e4, -1 do t[i] = i; t[i + 100] = nil end",
		"for i = 1, 5e4 do t[i] = i end for i = 1, 5e4 do t[i] = nil end for i = 5e4, 1e5 do t[i], t[i - 10] = i, nil end",
		"for i = 1, 1e5 do t['k' .. i] = i end for k in pairs(t) do t[k] = nil end",
		"for i = 1, 1e5 do t[i] = i end for _ = 1, 1e5 do table.remove(t) end t.name = 1",
		"t.stays = 1 for i = 1, 4 do local key = ('x'):rep(1e6) .. i; t[key] = 1; t[key] = nil end",
		"for i = 1, 10 do local s = ('x'):rep(1e6); t[i], t[-i] = s:sub(1, 9), s:match('...') end",
		"for i = 1, 5e3 do pcall(require, 'absent' .. i) package.loaded[i .. ''] = 1 package.loaded[i .. ''] = nil end",
	} {
		if bytes := retained(t, New(Options{}), "t = {} "+source); bytes > 128<<10 {
			t.Errorf("%s\nholds %d bytes", source, bytes)
		}
	}
}

func TestRemovedKeysDoNotSlowNext(t *testing.T) {
	for _, L := range []*lua.LState{New(Options{}), mended(Options{})} {
		expect(t, L, "t = {} for i = 1, 1e4 do t['user' .. i] = i; t['user' .. i - 100] = nil end", "")
		if places := len(tableOf(L.GetGlobal("t").(*lua.LTable)).keys); places > 400 {
			t.Errorf("a traversal of 100 keys passes %d", places)
		}
	}
}

func TestWeakTableIsClearedUnasked(t *testing.T) {
	L := New(Options{})
	if bytes := retained(t, L, "t = setmetatable({}, {__mode = 'k'}) for _ = 1, 3e4 do t[{}] = ('x'):rep(1e4) end"); bytes > 1e8 {
		t.Errorf("holds %d bytes of 3e8", bytes)
	}
}

func TestWeakTableKeepsWhatOnlyGoHolds(t *testing.T) {
	L, key := mended(Options{}), newTable(0, 0)
	L.Register("key", func(L *lua.LState) int { L.Push(key); return 1 })
	expect(t, L, "t = setmetatable({[key()] = 'kept', [{}] = 'gone'}, {__mode = 'k'})", "")
	expect(t, L, "collectgarbage() return t[key()], next(t, (next(t)))", "kept nil")
}

func TestKeyPutBackKeepsItsPlace(t *testing.T) {
	expect(t, New(Options{}), `local t, turns = {}, 0
		for i = 1, 100 do t["k" .. i], t[{}], t[i * 1000] = 1, 1, 1 end
		for k, v in pairs(t) do t[k] = nil; t[k] = v; turns = turns + 1; assert(turns <= 300) end
		return turns`, "300")
}

func TestGoSeesAListInAnyOrder(t *testing.T) {
	const n = 1000
	for _, index := range []string{"i", "1001 - i", "i * 387 % 1000 + 1", "i % 1000 + 1"} {
		L := New(Options{})
		expect(t, L, "t = {[2e7] = 2e7} for i = 1, 1000 do t["+index+"] = "+index+" end", "")
		tb, sum := L.GetGlobal("t").(*lua.LTable), lua.LNumber(0)
		for i := 1; i <= n; i++ {
			if tb.Len() != n || tb.RawGetInt(i) != lua.LNumber(i) {
				t.Fatalf("t[%s]: item %d of %d is %v", index, i, tb.Len(), tb.RawGetInt(i))
			}
		}
		for key, value := tb.Next(lua.LNil); key != lua.LNil; key, value = tb.Next(key) {
			sum += value.(lua.LNumber)
		}
		if sum != 2e7+n*(n+1)/2 {
			t.Errorf("t[%s]: Next finds a sum of %v", index, sum)
		}
	}
}

func TestGoUsesSparseKeys(t *testing.T) {
	L, tb, key := New(Options{}), newTable(0, 0), lua.LNumber(20251229)
	RawSet(L, tb, key, lua.LTrue)
	first, _ := tb.Next(lua.LNil)
	second, _ := tb.Next(first)
	if got := fmt.Sprintln(RawGet(tb, key), Index(L, tb, key), first, second, cap(tableOf(tb).array)); got != "true true 20251229 nil 0\n" {
		t.Errorf("got %s", got)
	}
}

func TestHostsOwnStateKeepsGopherLuasLayout(t *testing.T) {
	L := mended(Options{})
	expect(t, L, "t = {[5000] = 'far'} for i = 1, 100 do t['k' .. i] = i end function drop(k) t[k] = nil end", "")
	tb, turns := L.GetGlobal("t").(*lua.LTable), 0
	if got := tb.RawGetInt(5000); got != lua.LString("far") {
		t.Errorf("got %v", got)
	}
	for key, _ := tb.Next(lua.LNil); key != lua.LNil && turns < 200; key, _ = tb.Next(key) {
		if turns++; turns%2 == 0 {
			if err := L.CallByParam(lua.P{Fn: L.GetGlobal("drop"), Protect: true}, key); err != nil {
				t.Fatal(err)
			}
		}
	}
	if turns != 101 {
		t.Errorf("Next met %d keys", turns)
	}
}

func TestHostsOwnStateFollowsTheHostsLimitOnArrays(t *testing.T) {
	defer func(before int) { lua.MaxArrayIndex = before }(lua.MaxArrayIndex)
	lua.MaxArrayIndex = 1 << 10
	L := mended(Options{})
	expect(t, L, "t = {} t[20251229] = 'far'", "")
	tb := L.GetGlobal("t").(*lua.LTable)
	if got, items := tb.RawGet(lua.LNumber(20251229)), cap(tableOf(tb).array); got != lua.LString("far") || items > 0 {
		t.Errorf("got %v, and an array of %d items", got, items)
	}
}
