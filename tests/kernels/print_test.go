package kernels

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// prelude has a helper that each call types anew, and an alias of a built-in.
const prelude = `local lib, bxor = {}, bit.bxor
function lib.clamp(v, low, high)
  if v < low then return low elseif v > high then return high end
  return v
end`

// printer writes one statement a line, and notes the line of each expression.
type printer struct {
	lines []string
	depth int
}

// lua returns the program as a chunk that returns its kernel.
func (p *program) lua() (source, signature string) {
	w := &printer{lines: slices.Concat(strings.Split(prelude, "\n"), p.captured)}
	for _, m := range p.lists {
		w.printf("local %s = {%s}", m.name, join(m.initial, func(v value) string { return v.text(m.elem) }))
	}
	for _, h := range p.helpers {
		w.function(h)
	}
	var names, types []string
	for _, m := range p.buffers {
		names, types = append(names, m.name), append(types, m.elem.String()+"[]")
		if m.role == input {
			types[len(types)-1] = "const " + m.elem.String() + "[]"
		}
	}
	for _, s := range p.scalars {
		names, types = append(names, s.name), append(types, s.declared.String())
	}
	w.printf("return function(%s)", strings.Join(names, ", "))
	w.blockToEnd(p.body)
	return strings.Join(w.lines, "\n"), strings.Join(types, ", ")
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func (w *printer) printf(format string, args ...any) {
	w.lines = append(w.lines, strings.Repeat("  ", w.depth)+fmt.Sprintf(format, args...))
}

func (w *printer) block(body []*stmt) {
	w.depth++
	for _, s := range body {
		w.statement(s)
	}
	w.depth--
}

func (w *printer) blockToEnd(body []*stmt) {
	w.block(body)
	w.printf("end")
}

// withMemories adds the memories that h takes to a list of parameters or arguments.
func (h *helper) withMemories(text string) string {
	for _, m := range h.memories {
		text += ", " + m.name
	}
	return text
}

func (w *printer) function(h *helper) {
	form := "local function %s(%s)"
	if strings.Contains(h.name, ".") {
		form = "function %s(%s)"
	}
	w.printf(form, h.name, h.withMemories(join(h.params, func(v *variable) string { return v.name })))
	w.blockToEnd(h.body)
}

func (w *printer) statement(s *stmt) {
	switch s.op {
	case "local":
		w.printf("local %s", strings.TrimSuffix(w.list(s.targets)+" = "+w.list(s.args), " = "))
	case "assign":
		w.printf("%s = %s", w.list(s.targets), w.list(s.args))
	case "call":
		w.printf("%s", w.list(s.args))
	case "barrier":
		w.printf("barrier()")
	case "break", "return":
		w.printf("%s", strings.TrimSpace(s.op+" "+w.list(s.args)))
	case "memory":
		w.printf("local %s = %s(%q, %d)", s.m.name, map[role]string{tile: "shared", private: "array"}[s.m.role], s.m.elem, s.m.length)
	case "function":
		w.function(s.h)
	case "if":
		w.branch("if", s)
	case "repeat":
		w.printf("repeat")
		w.block(s.body)
		w.printf("until %s", w.list(s.args))
	case "for":
		w.printf("for %s = %s do", w.list(s.targets), w.list(s.args))
		w.blockToEnd(s.body)
	case "while":
		w.printf("while %s do", w.list(s.args))
		w.blockToEnd(s.body)
	case "do":
		w.printf("do")
		w.blockToEnd(s.body)
	}
}

func (w *printer) branch(keyword string, s *stmt) {
	w.printf("%s %s then", keyword, w.list(s.args))
	w.block(s.body)
	if len(s.orElse) == 1 && s.orElse[0].op == "if" {
		w.branch("elseif", s.orElse[0])
		return
	}
	if len(s.orElse) > 0 {
		w.printf("else")
	}
	w.blockToEnd(s.orElse)
}

func (w *printer) list(list []*expr) string {
	return join(list, func(e *expr) string { return w.expr(e, 0) })
}

var precedence = map[string]int{
	"or": 1, "choose": 1, "and": 2, "<": 3, "<=": 3, ">": 3, ">=": 3, "==": 3, "~=": 3,
	"+": 5, "-": 5, "*": 6, "/": 6, "%": 6, "not": 7, "negate": 7, "^": 8,
}

// expr adds parentheses only where e binds less tightly than its place needs.
func (w *printer) expr(e *expr, needs int) string {
	if e.op == "widen" {
		return w.expr(e.args[0], needs)
	}
	e.line = len(w.lines) + 1
	binds, operator := precedence[e.op]
	var text string
	switch {
	case !operator:
		if text, binds = w.primary(e), 9; text[0] == '-' || text[0] == '#' {
			binds = 7
		}
	case e.op == "choose":
		text = w.expr(e.args[0], 2) + " and " + w.expr(e.args[1], 3) + " or " + w.expr(e.args[2], 2)
	case e.op == "not":
		text = "not " + w.expr(e.args[0], 7)
	case e.op == "negate":
		text = "-" + w.expr(e.args[0], 8)
	case e.op == "^":
		text = w.expr(e.args[0], 9) + " ^ " + w.expr(e.args[1], 9)
	default:
		text = w.expr(e.args[0], binds) + " " + e.op + " " + w.expr(e.args[1], binds+1)
	}
	if binds < needs {
		return "(" + text + ")"
	}
	return text
}

func (w *printer) primary(e *expr) string {
	switch e.op {
	case "literal":
		return e.text
	case "read":
		return e.v.name
	case "element":
		return e.m.name + "[" + w.list(e.args) + "]"
	case "cast":
		return e.to.String() + "(" + w.list(e.args) + ")"
	case "call", "results":
		text := e.h.name + "(" + e.h.withMemories(w.list(e.args)) + ")"
		if e.op == "call" && len(e.h.results) > 1 {
			return "(" + text + ")"
		}
		return text
	}
	if e.m != nil {
		return e.op + "(" + e.m.name + ", " + w.list(e.args) + ")"
	}
	return e.op + "(" + w.list(e.args) + ")"
}

// text writes v as a Lua literal.
func (v value) text(t typ) string {
	switch {
	case t == boolean:
		return strconv.FormatBool(v.n != 0)
	case t.float():
		return strconv.FormatFloat(v.f, 'g', -1, 64)
	case t.signed():
		return strconv.FormatInt(int64(v.n), 10)
	default:
		return strconv.FormatUint(v.n, 10)
	}
}
