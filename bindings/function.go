package bindings

import (
	"cmp"
	"context"
	"reflect"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

// goFunction is a function of Options.Globals, which is called by reflection.
type goFunction struct {
	fn reflect.Value
	// params leaves out a first context.Context, and rest is the type of any
	// variadic ones after them.
	params                     []reflect.Type
	rest                       reflect.Type
	takesContext, returnsError bool
}

func (in *importer) function(fn reflect.Value) (lua.LValue, error) {
	t := fn.Type()
	if fn.IsNil() {
		return nil, base.Invalidf("got a nil %s, want a function", t)
	}
	f := &goFunction{fn: fn, returnsError: t.NumOut() > 0 && t.Out(t.NumOut()-1) == reflect.TypeFor[error]()}
	for i := range t.NumIn() {
		switch param := t.In(i); {
		case i == 0 && param == reflect.TypeFor[context.Context]():
			f.takesContext = true
		case !receivable(param, 0):
			return nil, base.Invalidf("got a function whose parameter %d is a %s, want a boolean, a string, a number, a slice, "+
				"a map with string keys, a *runtime.Buffer or any", i+1, param)
		case t.IsVariadic() && i == t.NumIn()-1:
			f.rest = param.Elem()
		default:
			f.params = append(f.params, param)
		}
	}
	return in.bind(in.L, in.name, f.call), nil
}

func (f *goFunction) call(c call) int {
	args := f.arguments(c)
	c.check(c.watch.Err())
	results := f.fn.Call(args)
	if last := len(results) - 1; f.returnsError {
		err, _ := results[last].Interface().(error)
		c.check(err)
		results = results[:last]
	}
	in := importer{call: c, from: returned}
	for i, result := range results {
		v, err := in.value(result.Interface(), 0)
		c.check(base.Prefix(err, "result %d", i+1))
		c.L.Push(v)
	}
	return len(results)
}

func (f *goFunction) arguments(c call) (args []reflect.Value) {
	count := max(len(f.params), c.L.GetTop())
	if f.rest == nil {
		count = len(f.params)
		c.atMost(count)
	}
	if f.takesContext {
		args = append(args, reflect.ValueOf(cmp.Or(c.L.Context(), context.Background())))
	}
	out := exporter{call: c}
	for i := range count {
		t := f.rest
		if i < len(f.params) {
			t = f.params[i]
		}
		arg, err := out.typed(c.L.Get(i+1), t)
		if err != nil {
			out.revoke()
			c.check(base.Prefix(err, "argument %d", i+1))
		}
		args = append(args, arg)
	}
	return args
}
