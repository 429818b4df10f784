package bindings

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

// parcel is Lua values in a form that belongs to no state. Each is a boolean, a
// number, a string or nil as Lua has it, or one of the packed types below.
type parcel struct {
	values []any
	tables []packedTable
	// buffers are the parcel's own handles; each state borrows from them.
	buffers []*runtime.Buffer
	// objects are the kernels, graphs and events that all states use as they are.
	objects []freer
	// charged is its part of the script's budget.
	charged int64
	budget  *luavm.Budget
}

type (
	packedTable struct {
		pairs    []any // keys and values by turns
		isObject bool  // of json.decode's
	}
	// tableIndex refers to one of a parcel's tables, which may so form cycles.
	tableIndex int
	// packedStream becomes a stream in each state. If they had the same one, a call
	// would meet the faults of others, and its cancellation would stop their kernels.
	packedStream struct {
		device   *runtime.Device
		priority int
	}
	packedObject struct {
		class  *class
		object any
	}
)

func (p *parcel) discard() {
	for _, b := range p.buffers {
		b.Free()
	}
	p.budget.Release(p.charged)
}

// chargeTo charges for bytes that p is about to hold.
func (c call) chargeTo(p *parcel, bytes int) {
	if c.purse != nil {
		c.check(c.purse.charge(int64(bytes)))
		p.charged, p.budget = p.charged+int64(bytes), c.purse.budget
	}
}

// pack fills p with the values on the stack, and takes their objects out of the
// script's scopes.
func (c call) pack(p *parcel) {
	seen := map[lua.LValue]any{}
	var tables []*lua.LTable
	texts, bytes := map[longText]bool{}, 4*objectSize
	pack := func(v lua.LValue) any {
		bytes += itemSize
		if s, ok := v.(lua.LString); ok && (len(s) < objectSize || !texts[placeOf(string(s))]) {
			if bytes += len(s); len(s) >= objectSize {
				texts[placeOf(string(s))] = true
			}
		}
		if v.Type() < lua.LTFunction {
			return v
		}
		if t, ok := v.(*lua.LTable); ok && seen[v] == nil {
			seen[v], tables = tableIndex(len(tables)), append(tables, t)
		} else if seen[v] == nil {
			seen[v] = c.packObject(p, v)
		}
		return seen[v]
	}
	for i := range c.L.GetTop() {
		p.values = append(p.values, pack(c.L.Get(i+1)))
	}
	for i := 0; i < len(tables); i++ {
		t := tables[i]
		packed := packedTable{isObject: t.Metatable == luavm.ObjectMetatable(c.L)}
		if _, has := t.Metatable.(*lua.LTable); has && !packed.isObject {
			c.fail("the result holds a table with a metatable, which cannot pass to another Lua state; set it afterwards")
		}
		for key, v := t.Next(lua.LNil); key != lua.LNil; key, v = t.Next(key) {
			packed.pairs = append(packed.pairs, pack(key), pack(v))
		}
		p.tables = append(p.tables, packed)
	}
	c.chargeTo(p, bytes)
	c.disown(0, ticketSet{}.add(p.objects...))
}

func (c call) packObject(p *parcel, v lua.LValue) any {
	held, _ := object[any](v)
	var k *class
	switch x := held.(type) {
	case *runtime.Buffer:
		own := must(c.hostHandle(x.Device()).Import(x, runtime.ImportOptions{}))(c)
		p.buffers = append(p.buffers, own)
		return own
	case *runtime.Device:
		return c.hostHandle(x)
	case *runtime.Stream:
		return &packedStream{c.hostHandle(x.Device()), priorityOf(x)}
	case *hostSlice:
		c.check(x.err())
		c.chargeTo(p, len(x.data))
		k, held = sliceClass, &hostSlice{dtype: x.dtype, typ: x.typ, count: x.count, data: slices.Clone(x.data)}
	case *runtime.Kernel:
		k, p.objects = kernelClass, append(p.objects, x)
	case *runtime.Graph:
		k, p.objects = graphClass, append(p.objects, x)
	case *runtime.Event:
		k, p.objects = eventClass, append(p.objects, x)
	case *runtime.Tensor:
		k, p.objects = tensorClass, append(p.objects, graphOf(x))
	case *runtime.Dim:
		k = dimClass
	case *runtime.Scalar:
		k = scalarClass
	case error:
		k = errorClass
	case luavm.Null:
		return x
	default:
		c.fail("the result holds %s, which cannot pass to another Lua state; want plain values, tables and the module's objects", describe(v))
	}
	return &packedObject{k, held}
}

// unpack makes this state's copy of p's values, which lasts as long as the state.
func (c call) unpack(p *parcel) []lua.LValue {
	tables := make([]*lua.LTable, len(p.tables))
	for i := range tables {
		tables[i] = c.L.CreateTable(0, 0)
	}
	seen := map[any]lua.LValue{}
	unpack := func(packed any) lua.LValue {
		switch x := packed.(type) {
		case lua.LValue:
			return x
		case tableIndex:
			return tables[x]
		}
		if seen[packed] == nil {
			seen[packed] = c.unpackObject(packed)
		}
		return seen[packed]
	}
	for i, packed := range p.tables {
		if packed.isObject {
			tables[i].Metatable = luavm.ObjectMetatable(c.L)
		}
		for pair := range slices.Chunk(packed.pairs, 2) {
			luavm.RawSet(c.L, tables[i], unpack(pair[0]), unpack(pair[1]))
		}
	}
	values := make([]lua.LValue, len(p.values))
	for i, packed := range p.values {
		values[i] = unpack(packed)
	}
	return values
}

func (c call) unpackObject(packed any) lua.LValue {
	switch x := packed.(type) {
	case *runtime.Buffer:
		b := must(c.borrow(x))(c)
		c.scopes[0].add(ticketOf(b))
		return c.wrap(bufferClass, b)
	case *runtime.Device:
		return c.device(x)
	case luavm.Null:
		return luavm.NullOf(c.L)
	case *packedStream:
		d, _ := object[*runtime.Device](c.device(x.device))
		s := must(d.NewStream(runtime.StreamOptions{Priority: new(x.priority)}))(c)
		c.scopes[0].add(ticketOf(s))
		return c.wrap(streamClass, s)
	}
	shared := packed.(*packedObject)
	return c.wrap(shared.class, shared.object)
}
