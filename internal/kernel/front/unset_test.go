package front_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

const defaults = `
local function scaled(s) s = s or 7 return s * 2 end
local function given(s) if s then return s end return 7 end
local function kind(v) return type(v) == "number" and 1 or 0 end
local function least(n) local best for i = 1, n do if not best or i * i % 5 < best then best = i * i % 5 end end return best end
local function guarded(n) if n == 7 then return 9 end return least(n) end
local function either(v, w) if v then return v end return w end
`

func TestLocalsWithoutAValueAreNilToTests(t *testing.T) {
	const x = "local x if n > 2 then x = n - 3 end "
	agreeWithLua(t, defaults, []string{
		x + "return x or 7, x and x + 1 or 7, x == nil and 1 or 0, n > 1 and x or 7, scaled(x), given(x)",
		x + "if not x then return 7, 1 end return x, kind(x)",
		x + "local y, t = x, {v = x} return y or 7, t.v or 8",
		x + "local y if n == 2 then y = 4 end return x or y or 9, (x and y) and 1 or 0, either(x, y) or 9",
		x + "local y = 1 for i = 1, 2 do n = n * 10 + (y or 5) y = x end return n",
		x + "x = x or 7 return x, kind(x)",
		"local x if n > 2 then x = 0 elseif n > 0 then x = 1 else return 5, 5 end return kind(x), x or 7",
		"local x local function set() if n > 2 then return end x = 1 end set() return x or 7",
		"local sum for i = 1, n do sum = (sum or 10) + i end return sum or -1",
		"local last, sum = nil, 0 for i = 1, n do if last ~= nil then sum = sum + last end last = i end return sum",
		"local low for i = 1, n do low = low and math.min(low, 9 - i) or i + 4 end return low or -1",
		"return least(n) or -1, least(n + 1) + 1, guarded(n) or -1, guarded(n + 1) + 1",
		"local b if n > 2 then b = n > 3 end return b == nil and 1 or 0, b and 1 or 0",
		"local t if n > 2 then t = {v = n} end if t then return t.v end return t == nil and 1 or 0",
		"local t for i = 1, n do if i % 3 == 0 then t = {v = i} end end return t and t.v or -1, (t or {v = 9}).v",
	})
}

func TestAChoiceOfNilMeansWhatItDoesInLua(t *testing.T) {
	agreeWithLua(t, searches, []string{
		"local x = n > 2 and n or nil return x or 7, x == nil and 1 or 0, x and x * 2 or 1",
		"local x = n > 2 and n or false if x then return x end return x == false and 1 or 0",
		"local t = n > 2 and {v = n} or nil if t then return t.v end return 7",
		"local function f() if n == 0 then return end return n > 2 and n or nil end return f() or 7",
		"local function f() if n == 0 then return 1 end return n > 2 and n end return f() or 7",
		"local function f() if n == 0 then return end return n > 2 and {n} end local t = f() return t and t[1] or 7",
		"local a, b = half(n), half(n * 3 + 2) if a and b then return a + b end return (half(n + 1) or a) and 1 or 0",
		"local h = half(2 * n) assert(h, 'odd') return h + 1",
	})
}

// randomNils returns statements that pass nil and numbers among the locals a, b and c.
func randomNils(r *rand.Rand, depth int) string {
	pick := func(forms ...string) string {
		names := []string{"a", "b", "c"}
		return strings.NewReplacer("X", names[r.IntN(3)], "Y", names[r.IntN(3)], "K", fmt.Sprint(r.IntN(4))).Replace(forms[r.IntN(len(forms))])
	}
	var text strings.Builder
	for range 1 + r.IntN(3) {
		switch kind := r.IntN(6); {
		case depth > 0 && kind < 2:
			condition := pick("(n + s) % 3 == 1", "n > K", "X == nil", "X ~= nil", "not X", "X and X > K", "X == nil or Y ~= nil")
			fmt.Fprintf(&text, "if %s then %s else %s end ", condition, randomNils(r, depth-1), randomNils(r, depth-1))
		case depth > 0 && kind == 2:
			fmt.Fprintf(&text, "for _ = 1, n %% 4 do %s %s end ", randomNils(r, depth-1), pick("", "if s % 2 == 1 then break end"))
		case kind == 3:
			text.WriteString(pick("s = (s * 3 + (X or 5)) % 1000 ", "s = s + scaled(X) ", "s = s + (either(X, Y) or 6) "))
		default:
			text.WriteString(pick("X = K ", "X = Y ", "X = Y or K ", "X = X or Y ", "X, Y = Y, X ", "X = (Y or 4) + 1 ", "X = s > K and Y or 8 "))
		}
	}
	return text.String()
}

func TestRandomNilsAgreeWithLua(t *testing.T) {
	count := testenv.Cases(400)
	var programs []string
	for seed := range uint64(count) {
		body := "local s, a, b, c = 0 if n == 2 then a = 1 elseif n == 3 then b = 2 elseif n == 7 then c = 0 end " +
			randomNils(rand.New(rand.NewPCG(seed, 0)), 3) + "return s, a or -1, b or -1, c or -1"
		// A test of a local that surely has a number is refused as a slip.
		if _, err := compile("i32", defaults+";; local function f() "+body+" end f()"); err == nil || !strings.Contains(err.Error(), "no condition") {
			programs = append(programs, body)
		}
	}
	if len(programs) < count*3/4 {
		t.Errorf("only %d of %d programs compile", len(programs), count)
	}
	agreeWithLua(t, defaults, programs)
}
