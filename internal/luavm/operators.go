package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

func isNil(value lua.LValue) bool {
	_, ok := value.(*lua.LNilType)
	return ok
}

func isTrue(value lua.LValue) bool {
	if b, ok := value.(lua.LBool); ok {
		return bool(b)
	}
	return !isNil(value)
}

func toNumber(value lua.LValue) (float64, bool) {
	switch v := value.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return number.Parse(string(v))
	}
	return 0, false
}

func toString(value lua.LValue) (string, bool) {
	switch v := value.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return number.Format(float64(v)), true
	}
	return "", false
}

// metatable ignores __metatable, and returns nil where there is none.
func (t *thread) metatable(value lua.LValue) *lua.LTable {
	var meta lua.LValue
	switch v := value.(type) {
	case *lua.LTable:
		meta = v.Metatable
	case *lua.LUserData:
		meta = v.Metatable
	default:
		meta = t.globals().builtinMts[int(value.Type())]
	}
	tb, _ := meta.(*lua.LTable)
	return tb
}

// metamethod returns Go's nil where there is none, or only that of mendStringArithmetic.
func (t *thread) metamethod(value lua.LValue, event string) lua.LValue {
	if meta := t.metatable(value); meta != nil {
		if handler := meta.RawGetString(event); !isNil(handler) && !isHelper(handler) {
			return handler
		}
	}
	return nil
}

// eitherMetamethod prefers that of the left operand.
func (t *thread) eitherMetamethod(x, y lua.LValue, event string) lua.LValue {
	if handler := t.metamethod(x, event); handler != nil {
		return handler
	}
	return t.metamethod(y, event)
}

// sharedMetamethod returns one that both operands of a comparison have.
func (t *thread) sharedMetamethod(x, y lua.LValue, event string) lua.LValue {
	if handler := t.metamethod(x, event); x.Type() == y.Type() && handler == t.metamethod(y, event) {
		return handler
	}
	return nil
}

// arithmeticEvents is indexed from lua.OP_ADD.
var arithmeticEvents = [...]string{"__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm"}

func (m *machine) arithmetic(t *thread, op int, x, y lua.LValue) lua.LValue {
	a, xIsNumber := toNumber(x)
	b, yIsNumber := toNumber(y)
	if xIsNumber && yIsNumber {
		return compute(op, a, b)
	}
	handler := t.eitherMetamethod(x, y, arithmeticEvents[op-lua.OP_ADD])
	if handler == nil {
		if xIsNumber {
			t.failOn("perform arithmetic on", y, 1)
		}
		t.failOn("perform arithmetic on", x, 0)
	}
	return m.apply(t, handler, x, y)
}

// join takes only strings and numbers.
func (t *thread) join(values []lua.LValue, separator string) lua.LValue {
	var few [8]string
	parts := few[:0]
	length := float64(len(separator)) * float64(len(values)-1)
	for _, value := range values {
		part, _ := toString(value)
		parts = append(parts, part)
		length += float64(len(part))
	}
	if length > 1<<16 {
		machineOf(t.state()).checkLength(t, length)
		t.Poll()
	}
	return lua.LString(strings.Join(parts, separator))
}

func (m *machine) less(t *thread, x, y lua.LValue) bool {
	if a, b, ok := both[lua.LNumber](x, y); ok {
		return a < b
	}
	if a, b, ok := both[lua.LString](x, y); ok {
		return a < b
	}
	handler := t.sharedMetamethod(x, y, "__lt")
	if handler == nil {
		t.failToCompare(x, y)
	}
	return isTrue(m.apply(t, handler, x, y))
}

// lessOrEqual leaves two numbers or two strings to its caller.
func (m *machine) lessOrEqual(t *thread, x, y lua.LValue) bool {
	if handler := t.sharedMetamethod(x, y, "__le"); handler != nil {
		return isTrue(m.apply(t, handler, x, y))
	}
	if x.Type() != y.Type() {
		t.failToCompare(x, y)
	}
	return !m.less(t, y, x)
}

func both[T lua.LValue](x, y lua.LValue) (a, b T, ok bool) {
	if a, ok = x.(T); ok {
		b, ok = y.(T)
	}
	return a, b, ok
}

func (t *thread) failToCompare(x, y lua.LValue) {
	if x.Type() == y.Type() {
		t.fail("attempt to compare two %s values", x.Type())
	}
	t.fail("attempt to compare %s with %s", x.Type(), y.Type())
}

// describe is tostring. A __tostring may return anything.
func (m *machine) describe(t *thread, value lua.LValue) lua.LValue {
	if handler := t.metamethod(value, "__tostring"); handler != nil {
		return m.apply(t, handler, value)
	}
	if text, ok := toString(value); ok {
		return lua.LString(text)
	}
	return lua.LString(value.String())
}
