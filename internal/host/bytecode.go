package host

import (
	"reflect"
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// loaders are the functions that lead to code which no variable holds.
var loaders = []string{"require", "dofile", "loadfile", "loadstring", "load", "getfenv"}

// code writes a function's instructions and constants, and those of the functions
// within it. Lines and the names of locals are not among them.
func (f *fingerprinter) code(p *lua.FunctionProto) {
	f.put('F', uint64(len(p.Code))<<16|uint64(p.NumParameters)<<8|uint64(p.IsVarArg))
	for _, word := range p.Code {
		f.put('i', uint64(word))
	}
	for _, constant := range p.Constants {
		if _, isInfo := constant.(*compiler.Info); !isInfo {
			f.value(constant)
		}
	}
	for _, inner := range p.FunctionPrototypes {
		f.code(inner)
	}
}

// numerals writes the numbers of a syntax tree as they are spelled. A kernel is
// compiled from the tree, and tells 2 from 2.0, and 64-bit integers apart.
func (f *fingerprinter) numerals(node reflect.Value) {
	switch node.Kind() {
	case reflect.Interface, reflect.Pointer:
		f.numerals(node.Elem())
	case reflect.Slice:
		for i := range node.Len() {
			f.numerals(node.Index(i))
		}
	case reflect.Struct:
		if node.Type() == reflect.TypeFor[ast.NumberExpr]() {
			f.text('l', node.FieldByName("Value").String())
			return
		}
		for i := range node.NumField() {
			f.numerals(node.Field(i))
		}
	}
}

// reads writes the present values of the upvalues and globals that fn uses.
func (f *fingerprinter) reads(fn *lua.LFunction) {
	if written, ok := luavm.Syntax(fn); ok {
		f.numerals(reflect.ValueOf(written.Expr))
	}
	upvalues := make([]lua.LValue, len(fn.Upvalues))
	for i, upvalue := range fn.Upvalues {
		upvalues[i] = upvalue.Value()
	}
	f.scan(&reader{proto: fn.Proto, env: fn.Env, upvalues: upvalues})
}

// reader goes through the instructions of one function.
type reader struct {
	proto *lua.FunctionProto
	env   *lua.LTable
	// upvalues has Go's nil for a variable that does not exist until the code runs.
	upvalues []lua.LValue
	pc       int
}

// peek returns the next instruction. A function ends with a return, so there is one.
func (r *reader) peek() compiler.Instruction { return compiler.Instruction(r.proto.Code[r.pc]) }

func (r *reader) next() compiler.Instruction {
	defer func() { r.pc++ }()
	return r.peek()
}

// constantKey returns the key of an instruction that indexes, or nil if a register has it.
func (r *reader) constantKey(i compiler.Instruction) lua.LValue {
	if i.C()&compiler.ConstantBit == 0 {
		return nil
	}
	return r.proto.Constants[i.C()&^compiler.ConstantBit]
}

func (f *fingerprinter) scan(r *reader) {
	for r.pc < len(r.proto.Code) {
		switch i := r.peek(); i.Op() {
		case lua.OP_GETUPVAL, lua.OP_GETGLOBAL:
			if v := r.operand(); v != nil {
				f.value(f.loaded(r, v, i.A()))
			}
		case lua.OP_CLOSURE:
			inner := &reader{proto: r.proto.FunctionPrototypes[r.next().Bx()], env: r.env}
			inner.upvalues = make([]lua.LValue, inner.proto.NumUpvalues)
			for n := range inner.upvalues {
				if capture := r.next(); capture.Op() == lua.OP_GETUPVAL {
					inner.upvalues[n] = r.upvalues[capture.B()]
				}
			}
			f.scan(inner)
		case lua.OP_SELF: // which may call a method that the script has given to strings
			if key := r.constantKey(r.next()); key != nil {
				f.stringMethod(key)
			}
		default:
			r.pc++
		}
	}
}

func (f *fingerprinter) stringMethod(key lua.LValue) {
	if methods, ok := f.L.GetMetaField(lua.LString(""), "__index").(*lua.LTable); ok {
		f.value(luavm.RawGet(methods, key))
	}
}

// operand passes a load of a constant, an upvalue or a global, and those of the members
// that replace it in its register: code that reads config.size does not depend on the
// rest of config. It returns the value, or nil if that is not known yet.
func (r *reader) operand() (v lua.LValue) {
	load := r.next()
	switch load.Op() {
	case lua.OP_LOADK:
		v = r.proto.Constants[load.Bx()]
	case lua.OP_GETUPVAL:
		v = r.upvalues[load.B()]
	case lua.OP_GETGLOBAL:
		if v = member(r.env, r.proto.Constants[load.Bx()]); v == nil {
			return r.env
		}
	}
	for v != nil {
		i := r.peek()
		if i.Op() != lua.OP_GETTABLEKS && i.Op() != lua.OP_GETTABLE || i.A() != load.A() || i.B() != load.A() {
			break
		}
		inner := member(v, r.constantKey(i))
		if inner == nil {
			break
		}
		v = inner
		r.pc++
	}
	return v
}

// member returns v[key], or nil unless tables alone tell it.
func member(v, key lua.LValue) lua.LValue {
	const mostMetatables = 64
	for range mostMetatables {
		t, ok := v.(*lua.LTable)
		if !ok || key == nil {
			break
		}
		own := luavm.RawGet(t, key)
		meta, ok := t.Metatable.(*lua.LTable)
		if own != lua.LNil || !ok {
			return own
		}
		if v = meta.RawGetString("__index"); v == lua.LNil {
			return v
		}
	}
	return nil
}

// loaded returns the module or chunk that v leads to, if v is a loader in that register
// and is called next with a text that is known. Otherwise it returns v.
func (f *fingerprinter) loaded(r *reader, v lua.LValue, register int) lua.LValue {
	loader, ahead := f.given[v], *r
	if !slices.Contains(loaders, loader) || ahead.peek().A() != register+1 || ahead.peek().Op() == lua.OP_RETURN {
		return v
	}
	argument, known := ahead.operand().(lua.LString)
	if call := ahead.peek(); !known || call.Op() != lua.OP_CALL && call.Op() != lua.OP_TAILCALL || call.A() != register || call.B() != 2 {
		return v
	}
	which := [2]string{loader, string(argument)}
	if f.chunks[which] == nil {
		f.chunks[which] = f.find(v, argument)
	}
	return f.chunks[which]
}

// find runs none of the code that it finds. It returns the loader when it cannot tell.
func (f *fingerprinter) find(loader lua.LValue, argument lua.LString) lua.LValue {
	var finders []lua.LValue
	otherwise := loader
	switch f.given[loader] {
	case "loadfile", "loadstring":
		finders = append(finders, loader)
	case "dofile":
		finders = append(finders, f.L.GetGlobal("loadfile"))
	case "require":
		modules := f.L.G.Registry.RawGetString("_LOADED")
		if module := member(modules, argument); module != nil && lua.LVAsBool(module) {
			return module
		}
		if module := luavm.Provided(f.L).RawGet(argument); module != lua.LNil {
			otherwise = module
		}
		if searchers, ok := member(member(modules, lua.LString("package")), lua.LString("loaders")).(*lua.LTable); ok {
			for i := range searchers.Len() {
				finders = append(finders, searchers.RawGetInt(i+1))
			}
		}
	}
	for _, finder := range finders {
		f.L.Push(finder)
		f.L.Push(argument)
		if err := luavm.Call(f.L, 1, 1); err != nil {
			if _, raised := err.(*luavm.Error); raised { //nolint:errorlint // Call wraps none
				return loader // the code meets it again, if it gets that far
			}
			luavm.Rethrow(f.L, err)
		}
		found := f.L.Get(-1)
		if f.L.Pop(1); found.Type() == lua.LTFunction {
			return found
		}
	}
	return otherwise
}
