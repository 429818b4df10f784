package luavm

import (
	"context"
	"errors"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Error is a value that a script raised and did not catch.
type Error struct {
	Value lua.LValue
	// Traceback lists the Lua calls that were in progress, innermost first.
	Traceback string
	text      string
}

// Brief is a metamethod that messages call in place of __tostring, for a value whose whole text is costly to get.
const Brief = "__brief"

// Error returns the value as text, through its Brief or __tostring.
func (e *Error) Error() string {
	if e.text != "" {
		return e.text
	}
	if text, ok := toString(e.Value); ok {
		return text
	}
	return fmt.Sprintf("(error object is a %s value)", e.Value.Type())
}

// Unwrap returns the Go error that the value holds, if it is such a userdata.
func (e *Error) Unwrap() error {
	if data, ok := e.Value.(*lua.LUserData); ok {
		err, _ := data.Value.(error)
		return err
	}
	return nil
}

// Exit is a script's call of os.exit.
type Exit struct{ Code int }

func (e *Exit) Error() string { return fmt.Sprintf("the script exited with code %d", e.Code) }

// Panic is a Go panic in a host function.
type Panic struct {
	Value any
	Where string // "file:line", or "" if no Lua function was running
}

func (p *Panic) Error() string {
	message := fmt.Sprintf("a host function panicked: %v", p.Value)
	if p.Where == "" {
		return message
	}
	return p.Where + ": " + message
}

// abort is the panic that carries past every pcall an error that no script may catch.
type abort struct{ error }

// Call calls the function that lies below its nargs arguments on the stack, as
// L.PCall does. After an error all of them are gone, and the state is fit for use.
//
// The error is an *Error, an *Exit, a *Panic, or one that names the script's line:
// of kind base.Timeout or base.Canceled once the state's context is done, and of
// kind base.OutOfMemory if its Budget is spent.
//
// A host function that calls back into Lua should use Call and Rethrow, or
// L.Call, and never L.PCall: that catches what must not be caught.
func Call(L *lua.LState, nargs, nresults int) error {
	m, t := machineOf(L), threadOf(L)
	start, share := t.mark(nargs), m.share.Load()
	if m.nesting == 0 {
		for _, arg := range t.reg.array[start.base+1 : t.reg.top] {
			m.admit(arg)
		}
	}
	value, fatal := m.protect(t, func() {
		t.Poll()
		m.call(t, nargs, nresults)
	})
	if value != nil {
		fatal = m.report(t, start, value)
	}
	if fatal != nil {
		t.unwind(start.frame, start.base)
	}
	if m.nesting == 0 {
		for program := range m.programs {
			m.programs.release(program)
		}
	}
	t.shrink()
	m.settle(share)
	return fatal
}

// report turns a raised value into Call's error.
func (m *machine) report(t *thread, start mark, value lua.LValue) error {
	err := &Error{Value: value, Traceback: t.traceback(0, start.frame)}
	t.unwind(start.frame, start.base)
	if _, fatal := m.protect(t, func() {
		if brief := t.metamethod(value, Brief); brief != nil {
			err.text, _ = toString(m.apply(t, brief, value))
		} else if t.metamethod(value, "__tostring") != nil {
			err.text, _ = toString(m.describe(t, value))
		}
	}); fatal != nil {
		return fatal
	}
	return err
}

// Rethrow lets a host function pass on an error of Call as if it had never
// been caught. It does not return.
func Rethrow(L *lua.LState, err error) {
	var raised *Error
	if errors.As(err, &raised) {
		threadOf(L).raise(raised.Value)
	}
	panic(abort{err})
}

// mark is where a protected call unwinds to.
type mark struct {
	frame *frame
	base  int
}

func (t *thread) mark(nargs int) mark { return mark{t.currentFrame, t.reg.top - nargs - 1} }

// protect runs body, and returns the value that it raised or the error that
// ends the whole Call. It leaves the stack as it was at the failure.
func (m *machine) protect(t *thread, body func()) (value lua.LValue, fatal error) {
	guarded, scratch := t.hasErrorFunc, m.scratch
	t.hasErrorFunc = true
	defer func() {
		t.hasErrorFunc, m.scratch = guarded, scratch
		switch fault := recover().(type) {
		case nil:
		case abort:
			fatal = fault.error
		case *lua.ApiError:
			if fatal = t.interruption(); fatal == nil {
				value = fault.Object
				if value.Type() != lua.LTTable { // which the script made
					m.admit(value)
				}
			}
		default:
			if fault != fullStack {
				fatal = &Panic{Value: fault, Where: t.innermostLua().position()}
			} else if fatal = t.interruption(); fatal == nil {
				value = lua.LString(t.innermostLua().prefix() + "stack overflow")
			}
		}
	}()
	body()
	return nil, nil
}

// interruption returns nil while the context is live.
func (t *thread) interruption() error {
	if t.ctx == nil {
		return nil
	}
	return t.located(base.FromContext(t.ctx))
}

// located puts the script's line before an error.
func (t *thread) located(err error) error {
	if cf := t.innermostLua(); err != nil && cf != nil {
		return base.Prefix(err, "%s", cf.position())
	}
	return err
}

func (t *thread) context() context.Context {
	if t.ctx == nil {
		return context.Background()
	}
	return t.ctx
}

// Poll ends the Call if its context is done.
func (t *thread) Poll() {
	if t.ctx != nil && t.ctx.Err() != nil {
		panic(abort{t.interruption()})
	}
}

// raise is Lua's error at level 0.
func (t *thread) raise(value lua.LValue) {
	if !t.hasErrorFunc { // this is outside guard, and gopher-lua's PCall closes nothing
		t.closeUpvalues(0)
	}
	raised := &lua.ApiError{Type: lua.ApiErrorRun, Object: value}
	// A host's L.PCall prints a userdata as an address, and then the StackTrace.
	if raised.Cause = (&Error{Value: value}).Unwrap(); raised.Cause != nil {
		raised.StackTrace = raised.Cause.Error()
	}
	panic(raised)
}

// Fail raises a message with the line of the running Lua function, or of the
// one that called the running Go function.
func (t *thread) Fail(message string) {
	cf := t.currentFrame
	if cf != nil && cf.Fn.IsG {
		cf = cf.Parent
	}
	t.raise(lua.LString(cf.prefix() + message))
}

func (t *thread) fail(format string, args ...any) { t.Fail(fmt.Sprintf(format, args...)) }

// failOn raises the error for operand n, which has the wrong type.
func (t *thread) failOn(action string, value lua.LValue, n int) {
	cf := t.currentFrame
	if kind, name := cf.operand(n); kind != "" {
		t.raise(lua.LString(fmt.Sprintf("%sattempt to %s %s '%s' (a %s value)", cf.prefix(), action, kind, name, t.typeName(value))))
	}
	t.raise(lua.LString(fmt.Sprintf("%sattempt to %s a %s value", cf.prefix(), action, t.typeName(value))))
}

// typeName prefers the __name of a userdata's metatable, as later versions of Lua do.
func (t *thread) typeName(value lua.LValue) string {
	if name, ok := t.metamethod(value, "__name").(lua.LString); ok && value.Type() == lua.LTUserData {
		return string(name)
	}
	return value.Type().String()
}
