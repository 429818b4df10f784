package luavm

import (
	"errors"
	"io"
	"os"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// MaxSource is the most bytes that a chunk may have.
const MaxSource = compiler.MaxSource

type (
	// Function is a function as it was written: its Expr and its Source.
	Function = compiler.Function
	// Source is the Name and Text of a chunk.
	Source = compiler.Source
)

// ReadSource stops just past the size that Compile refuses.
func ReadSource(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, MaxSource+1)) }

// ReadScript reads the file or the pipe that is to be run. Its error is a base.SetupError.
func ReadScript(path string) (source []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		source, err = ReadSource(f)
	}
	if err != nil {
		return nil, &base.SetupError{Err: base.Invalidf("cannot read the script %s: %w", path, errors.Unwrap(err))}
	}
	return source, nil
}

// Chunk is compiled source. Any number of states and goroutines may share it.
type Chunk struct{ proto *lua.FunctionProto }

// Compile compiles src, which may start with a byte-order mark or a "#!" line.
// The error is of kind base.Compile, and starts with "name:line:".
func Compile(name string, src []byte) (*Chunk, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	proto, err := compiler.Compile(name, "@"+name, string(src[:min(len(src), MaxSource+1)]))
	if err != nil {
		return nil, base.Errorf(base.Compile, "%w", err)
	}
	return &Chunk{proto}, nil
}

// Function returns the chunk as a function with L's globals.
func (c *Chunk) Function(L *lua.LState) *lua.LFunction { return L.NewFunctionFromProto(c.proto) }

// Load is Compile and Function.
func Load(L *lua.LState, name string, src []byte) (*lua.LFunction, error) {
	chunk, err := Compile(name, src)
	if err != nil {
		return nil, err
	}
	return chunk.Function(L), nil
}

// Incomplete reports whether an error of Compile or Load says only that the
// source ends too soon.
func Incomplete(err error) bool {
	var syntax *compiler.Error
	return errors.As(err, &syntax) && syntax.Incomplete
}

// Syntax returns fn's syntax tree. There is none for a Go function, or for one
// that gopher-lua's own loaders compiled.
func Syntax(fn *lua.LFunction) (*Function, bool) {
	if info := compiler.InfoOf(fn.Proto); info != nil {
		return &info.Function, true
	}
	return nil, false
}

// Upvalue returns the current value of a variable that fn captured.
func Upvalue(fn *lua.LFunction, name string) (lua.LValue, bool) {
	if !fn.IsG {
		if i := slices.Index(fn.Proto.DbgUpvalues, name); i >= 0 {
			return fn.Upvalues[i].Value(), true
		}
	}
	return lua.LNil, false
}

// TopLevel numbers upvalue i of a function among the variables that are its chunk's
// own, outside any loop, from 1. It is 0 for any other.
func TopLevel(proto *lua.FunctionProto, i int) int {
	if info := compiler.InfoOf(proto); info != nil {
		return info.TopLevel(proto.DbgUpvalues[i])
	}
	return 0
}
