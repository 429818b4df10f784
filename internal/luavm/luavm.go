// Package luavm makes gopher-lua states that behave as Lua 5.1 does.
package luavm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// Options says what a state sees of its host.
type Options struct {
	Stdout, Stderr io.Writer
	Stdin          io.Reader
	Dir            string
	FS             fs.FS
}

// New returns a state with the standard libraries.
func New(options Options) *lua.LState {
	L := lua.NewState()
	Mend(L, options)
	return L
}

// Mend gives a host's own state the behaviour of one from New.
func Mend(L *lua.LState, options Options) {
	L.SetField(L.GetGlobal("package"), "path", lua.LString(options.Dir+"/?.lua"))
}

// Chunk is compiled source, which any number of states may share.
type Chunk struct{ proto *lua.FunctionProto }

// Compile compiles src.
func Compile(name string, src []byte) (*Chunk, error) {
	stmts, err := parse.Parse(bytes.NewReader(src), name)
	if err != nil {
		return nil, base.Errorf(base.Compile, "%w", err)
	}
	proto, err := lua.Compile(stmts, name)
	if err != nil {
		return nil, base.Errorf(base.Compile, "%w", err)
	}
	source := &Source{Name: name, Text: string(src)}
	var exprs []*ast.FunctionExpr
	collect(stmts, &exprs)
	attach(proto, exprs, source)
	return &Chunk{proto}, nil
}

// Function returns the chunk as a function of L.
func (c *Chunk) Function(L *lua.LState) *lua.LFunction { return L.NewFunctionFromProto(c.proto) }

// Load compiles src into a function of L.
func Load(L *lua.LState, name string, src []byte) (*lua.LFunction, error) {
	chunk, err := Compile(name, src)
	if err != nil {
		return nil, err
	}
	return chunk.Function(L), nil
}

// Incomplete reports whether err says only that the source ends too soon.
func Incomplete(err error) bool {
	var syntax *parse.Error
	return errors.As(err, &syntax) && syntax.Pos.Line == parse.EOF
}

// Error is a value that a script raised.
type Error struct {
	Value     lua.LValue
	Traceback string
}

func (e *Error) Error() string { return e.Value.String() }

// Exit is a script's call of os.exit.
type Exit struct{ Code int }

func (e *Exit) Error() string { return fmt.Sprintf("the script exited with code %d", e.Code) }

// Panic is a Go panic in a host function.
type Panic struct {
	Value any
	Where string
}

func (p *Panic) Error() string {
	return fmt.Sprintf("%s: a host function panicked: %v", p.Where, p.Value)
}

// Call is a protected call.
func Call(L *lua.LState, nargs, nresults int) error {
	err := L.PCall(nargs, nresults, nil)
	var raised *lua.ApiError
	if errors.As(err, &raised) {
		return &Error{Value: raised.Object, Traceback: raised.StackTrace}
	}
	return err
}

// Rethrow lets a host function pass on an error of Call unchanged.
func Rethrow(L *lua.LState, err error) {
	var raised *Error
	if errors.As(err, &raised) {
		L.Error(raised.Value, 0)
	}
	panic(err)
}

// Where returns the innermost Lua line on the stack.
func Where(L *lua.LState) (file string, line int) {
	for level := 0; ; level++ {
		frame, ok := L.GetStack(level)
		if !ok {
			return "", 0
		}
		if _, err := L.GetInfo("Sl", frame, lua.LNil); err == nil && frame.CurrentLine > 0 {
			return frame.Source, frame.CurrentLine
		}
	}
}

// Source is the text of a chunk.
type Source struct{ Name, Text string }

// Line returns line n, counted from 1.
func (s *Source) Line(n int) string {
	if lines := strings.Split(s.Text, "\n"); n >= 1 && n <= len(lines) {
		return lines[n-1]
	}
	return ""
}

// Function is a function as it was written.
type Function struct {
	Expr   *ast.FunctionExpr
	Source *Source
}

// Syntax returns fn's syntax tree.
func Syntax(fn *lua.LFunction) (*Function, bool) {
	if fn.IsG || len(fn.Proto.Constants) == 0 {
		return nil, false
	}
	if tag, ok := fn.Proto.Constants[len(fn.Proto.Constants)-1].(*lua.LUserData); ok {
		return tag.Value.(*Function), true
	}
	return nil, false
}

// Upvalue returns the current value of a variable that fn captured.
func Upvalue(fn *lua.LFunction, name string) (lua.LValue, bool) {
	if !fn.IsG {
		for i, captured := range fn.Proto.DbgUpvalues {
			if captured == name {
				return fn.Upvalues[i].Value(), true
			}
		}
	}
	return lua.LNil, false
}

// FormatNumber writes x as tostring does.
func FormatNumber(x float64) string { return number.Format(x) }

// ParseNumber reads text as tonumber does.
func ParseNumber(text string) (float64, bool) { return number.Parse(text) }
