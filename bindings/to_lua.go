package bindings

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/runtime"
)

// source says where Go values come from, which decides who owns their slices.
type source uint8

const (
	// arguments of a Call are the script's to read until it ends.
	arguments source = iota
	// globals are the script's to read for good, and may hold functions.
	globals
	// returned values of a Go function are copied.
	returned
)

// mostConverted bounds the work on a Go value that holds one list many times.
const mostConverted = 1 << 24

var errTooDeep = base.Invalidf("got a value that contains itself, or is past the limit of %d levels or %d items", mostDepth, mostConverted)

// importer converts Go values for a script. It raises nothing.
type importer struct {
	call
	from  source
	items int
}

func (in *importer) value(x any, depth int) (lua.LValue, error) {
	if in.items++; depth > mostDepth || in.items > mostConverted {
		return nil, errTooDeep
	}
	switch x := x.(type) {
	case nil:
		return lua.LNil, nil
	case float64:
		return lua.LNumber(x), nil
	case *runtime.Buffer:
		return in.buffer(x)
	}
	switch v := reflect.ValueOf(x); {
	case v.Kind() == reflect.Bool:
		return lua.LBool(v.Bool()), nil
	case v.Kind() == reflect.String:
		return lua.LString(v.String()), nil
	case v.CanFloat():
		return lua.LNumber(v.Float()), nil
	case v.CanInt():
		return exactly(base.I64, uint64(v.Int()), x)
	case v.CanUint():
		return exactly(base.U64, v.Uint(), x)
	case v.Kind() == reflect.Slice && elementType(v.Type().Elem()).Valid():
		return in.slice(new(viewOf(v)))
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		return in.list(v, depth)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return in.record(v, depth)
	case v.Kind() == reflect.Func && in.from == globals:
		return in.function(v)
	}
	return nil, base.Invalidf("got a Go %T, want nil, a boolean, a string, a number, a slice, a map with string keys or a *runtime.Buffer", x)
}

// exactly converts the integer x, which has these bits as dtype.
func exactly(dtype runtime.DType, bits uint64, x any) (lua.LValue, error) {
	var data [8]byte
	base.PutBits(dtype, data[:], bits)
	n, err := base.Float(dtype, data[:])
	if err != nil {
		return nil, base.Invalidf("got the integer %d, which a Lua number cannot hold exactly; pass it in a slice or as a string", x)
	}
	return lua.LNumber(n), nil
}

// buffer gives the script a handle of its own, so that it cannot free the host's.
func (in *importer) buffer(b *runtime.Buffer) (lua.LValue, error) {
	// The placeholder for a file's tensor of a type that we lack raises only when it is used.
	if err := b.Err(); err != nil && !errors.Is(err, base.Unsupported) {
		return nil, err
	}
	if err := in.purse.reserve(2 * objectSize); err != nil {
		return nil, err
	}
	own, err := in.borrow(b)
	if err != nil {
		return nil, err
	}
	in.scopes[len(in.scopes)-1].add(ticketOf(own))
	return in.wrap(bufferClass, own), nil
}

func (in *importer) slice(s *hostSlice) (lua.LValue, error) {
	copied := in.from == returned || in.from == arguments && len(s.data) <= mostRetained
	if copied {
		s.own = len(s.data)
	}
	if err := in.purse.reserve(int64(objectSize + s.own)); err != nil {
		return nil, err
	}
	switch in.from {
	case arguments:
		in.borrowed = append(in.borrowed, s)
	case returned:
		s.data = slices.Clone(s.data)
	}
	return in.wrap(sliceClass, s), nil
}

// Holds is part of luavm.Holder.
func (s *hostSlice) Holds(func(lua.LValue)) (bytes int) { return s.own }

func (in *importer) list(v reflect.Value, depth int) (lua.LValue, error) {
	if v.Len() > mostConverted {
		return nil, errTooDeep
	}
	if err := in.purse.reserve(int64(objectSize/2 + itemSize*v.Len())); err != nil {
		return nil, err
	}
	t := in.L.CreateTable(v.Len(), 0)
	for i := range v.Len() {
		item, err := in.value(v.Index(i).Interface(), depth+1)
		if err != nil {
			return nil, within(err, "item %d", i+1)
		}
		t.RawSetInt(i+1, item)
	}
	return t, nil
}

func (in *importer) record(v reflect.Value, depth int) (lua.LValue, error) {
	if err := in.purse.reserve(int64(3*objectSize + memberSize*v.Len())); err != nil {
		return nil, err
	}
	members := make(record, v.Len())
	for entry := v.MapRange(); entry.Next(); {
		key := entry.Key().String()
		converted, err := in.value(entry.Value().Interface(), depth+1)
		if err != nil {
			return nil, within(err, "%s", base.Quote(key))
		}
		members[key] = converted
	}
	return in.table(members), nil
}

// within says where in a value err arose, unless that is everywhere.
func within(err error, format string, args ...any) error {
	if err == errTooDeep { //nolint:errorlint // it is never wrapped on the way here
		return err
	}
	return base.Prefix(err, format, args...)
}

// setGlobals gives the state the host's Options.Globals.
func (m *Module) setGlobals(L *lua.LState) error {
	for _, name := range slices.Sorted(maps.Keys(m.options.Globals)) {
		in := importer{call: call{m, L, name}, from: globals}
		v, err := in.value(m.options.Globals[name], 0)
		if err != nil {
			return base.Prefix(err, "the global %s", base.Quote(name))
		}
		L.SetGlobal(name, v)
	}
	m.purse.unreserve()
	return nil
}
