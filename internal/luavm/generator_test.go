package luavm

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator writes random programs that strain a compiler's use of registers,
// upvalues and jumps. Each one ends, raises nothing that it does not catch, and
// computes only with small integers, which every Lua prints alike.
type generator struct {
	*rand.Rand
	numbers []string // the variables in scope
	varargs bool
	inLoop  bool
	budget  int // statements left
}

// programPrelude gives every program what it calls. Both tables read 0 where
// they have nothing, and kept holds closures that are called much later.
const programPrelude = `
local log, kept = {}, {}
local function note(...)
  for i = 1, select("#", ...) do log[#log + 1] = tostring((select(i, ...))) end
  return ...
end
local zero = {__index = function() return 0 end}
local T, U = setmetatable({}, zero), setmetatable({}, zero)
local object = {n = 1}
function object:add(x, y) self.n = (self.n + x + (y or 0)) % 97 return self.n, x end
local function sum(t) local s = #t for k, v in pairs(t) do s = s + v * (tonumber(k) or 3) end return s % 997 end
local magic = setmetatable({}, {
  __add = function(a, b) return note(tonumber(a) or b) end,
  __concat = function() return "magic" end,
  __call = function(_, x) return x, 4 end,
})
g1, g2 = 1, 2
local a, b, c = 3, 4, 5
`

func generateProgram(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), numbers: []string{"a", "b", "c", "g1", "g2"}, budget: 40}
	prelude := programPrelude
	if seed%4 == 0 { // more constants than an instruction can name
		prelude += "g1 = #{" + g.list(300, func() string { return fmt.Sprint(g.Int32()) }) + "}\n"
	}
	return prelude + g.statements(4, 12) + `
for _, f in ipairs(kept) do note(f()) end
note(a, b, c, g1, g2, object.n)
for i = 0, 3 do note(T[i], U[i]) end
return table.concat(log, " ")`
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *generator) variable() string              { return g.pick(g.numbers...) }

func (g *generator) list(n int, item func() string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ", ")
}

// expand replaces each $ and letter in a template with random code.
func (g *generator) expand(template string, depth int) string {
	var code strings.Builder
	for {
		plain, rest, found := strings.Cut(template, "$")
		code.WriteString(plain)
		if !found {
			return code.String()
		}
		code.WriteString(g.hole(rest[0], depth-1))
		template = rest[1:]
	}
}

func (g *generator) hole(letter byte, depth int) string {
	switch letter {
	case 'v':
		return g.variable()
	case 'n':
		return g.number(depth)
	case 'a':
		return g.anything(depth)
	case 'm':
		return g.numberList(depth)
	case 'f':
		return g.function(depth)
	case 't':
		return g.expand(g.pick("$v", "$v", "$v", "T[$n % 4]", "U[$v % 4]", "T.x", "object.n"), depth)
	}
	return g.block(depth) // 'b'
}

func (g *generator) number(depth int) string {
	if depth <= 0 || g.IntN(4) == 0 {
		return g.pick(g.variable(), g.variable(), fmt.Sprint(g.IntN(20)))
	}
	if g.varargs && g.IntN(6) == 0 {
		return g.pick("(... or 0)", `select("#", ...)`, "sum{...}", "sum{1, (...)}")
	}
	return g.expand(g.pick(
		"(($n + $n) % 997)", "(($n * $n - $n) % 997)", "((-$n - 1) % 7)", "(($a) and $n or $n)", "($n or $a)",
		"$t", "(note($m))", "#($n .. $n .. 'x')", "#(($n .. 'y') .. (($a) and 'p' or 'qq'))", "#($n .. magic)",
		"(object:add($m))", "sum{$m}", "sum{$n, x = $n, $m}", "(magic + $n)", "($n + magic)", "(magic($n))",
		"(($f)($m))", "(2 ^ 3 * 4 - 6 / 2)", "('12' + $n % 5)", "(select(-1, $m))", "({$m})[1]",
		"($v % ($n % 5 + 1))", "(($n % 3) ^ 2)", "sum{"+strings.Repeat("1, ", 48)+"$m}", "sum{"+strings.Repeat("2, ", 49)+"$n, x = note($n)}",
	), depth)
}

func (g *generator) anything(depth int) string {
	if depth <= 0 {
		return g.pick("nil", "true", "false", g.variable(), "'s'", "missing")
	}
	return g.expand(g.pick(
		"$n", "($a and $a)", "($a or $a)", "$a and $a or $a", "not $a", "not ($a or $a)", "($n < $n)", "($n >= $n)",
		"$n == $n", "(($a) ~= ($a))", "($n <= $n and $n > $n)", "(note($a))", "nil", "false", "true", "1",
	), depth)
}

// numberList has at least one value, and may end in several.
func (g *generator) numberList(depth int) string {
	list := g.list(1+g.IntN(3), func() string { return g.number(depth) })
	if g.varargs && g.IntN(4) == 0 {
		return list + ", ..."
	}
	if depth > 0 {
		list += g.expand(g.pick("", "", ", note($m)", ", object:add($n)", ", magic($n)", ", note()"), depth)
	}
	return list
}

// scoped makes code with more variables in scope.
func (g *generator) scoped(names []string, code func() string) string {
	outer := len(g.numbers)
	g.numbers = append(g.numbers, names...)
	text := code()
	g.numbers = g.numbers[:outer]
	return text
}

func (g *generator) newName() string { return g.pick("a", "b", "p", "q", "r", "s") }

// function takes at least one number, and returns at least one.
func (g *generator) function(depth int) string {
	varargs, inLoop := g.varargs, g.inLoop
	defer func() { g.varargs, g.inLoop = varargs, inLoop }()
	g.varargs, g.inLoop = g.IntN(2) == 0, false
	name := g.newName()
	head := "function(" + name + ")\n"
	if g.varargs {
		head = "function(" + name + ", ...)\n"
	}
	return head + g.scoped([]string{name}, func() string {
		return g.statements(depth, 2) + g.expand(g.pick("return $m", "return note($m)", "return object:add($m)"), depth)
	}) + "\nend"
}

func (g *generator) block(depth int) string {
	return g.scoped(nil, func() string { return g.statements(depth, 3) })
}

func (g *generator) statements(depth, most int) string {
	var code strings.Builder
	for n := 1 + g.IntN(most); n > 0 && g.budget > 0; n-- {
		g.budget--
		code.WriteString(g.statement(depth) + ";\n")
	}
	return code.String()
}

func (g *generator) statement(depth int) string {
	switch n := g.IntN(10); {
	case n == 0:
		first, second := g.newName(), g.newName()
		code := "local " + first + ", " + second + " = " + g.expand(g.pick("$n, $m", "magic($n)"), 3)
		g.numbers = append(g.numbers, first, second)
		return code
	case n == 1 && g.inLoop:
		return g.expand("if $a then note($v) break end", 3)
	case n <= 3 && depth > 0:
		return g.loop(depth)
	case n <= 5 && depth > 0:
		return g.expand(g.pick(
			"if $a then $b end", "if $a then $b elseif $a then $b else $b end", "do $b end", "note(($f)($m))",
			"note((pcall(function() ($f)($v); error({}) end)))", "xpcall(function() ($f)($v); local _ = nil + 1 end, type)",
			"note(coroutine.wrap(function() $v = coroutine.yield(($f)($v)) end)())",
		), depth)
	}
	return g.expand(g.pick(
		"$t = $n", "$t, $t = $n, $n", "$v, $v = $v, $v", "$t, $t, $t = $v, $v, $m", "$t, $t = object:add($m)",
		"T, U, T[1] = U, T, $n", "$v = ($a) and $v or $n", "while ($a) and false do end", "for _ in next, {1} do break end",
		"note($a, $a, $m)", "do local x, y, z = $a, $a; x, y = y and x, x or z; note(x, y, z) end",
		"kept[#kept + 1] = function() $v = ($v + 1) % 97 return $v, $v end", "if #kept > 0 then note(kept[#kept]()) end",
	), 3)
}

func (g *generator) loop(depth int) string {
	inLoop := g.inLoop
	defer func() { g.inLoop = inLoop }()
	name := g.newName()
	head := g.expand(g.pick(
		"for @ = $n % 2, 2 do ", "for @ = 3, $n % 4, -2 do ", "for _, @ in ipairs{$n, $n} do ", "for @ in next, {7, 8} do ",
		"do local left = 2 while left > 0 and ($a or true) do left = left - 1 local @ = $n; ",
		"do local left = 2 repeat left = left - 1 local @ = $n; ",
	), 2)
	g.inLoop = true
	body := g.scoped([]string{name}, func() string {
		body := g.statements(depth-1, 4)
		switch {
		case strings.HasPrefix(head, "do local left = 2 repeat"):
			return body + g.expand("until left == 0 or $a end", 3)
		case strings.HasPrefix(head, "do"):
			return body + "end end"
		}
		return body + "end"
	})
	return strings.Replace(head, "@", name, 1) + body
}
