package bindings

import (
	"errors"
	"log/slog"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

var deviceClass = &class{name: "device", short: "dev", hot: true}

func init() {
	functions["devices"] = bare(0, func(c call) int { return c.push(list(c, c.allDevices(), c.device)) })
	functions["device"] = findDevice

	implicit := func(f func(call, *runtime.Stream) int) method {
		return func(c call) int { return f(c, must(thisDevice(c).Stream())(c)) }
	}
	deviceClass.methods = map[string]method{
		"memory": bare(1, deviceMemory), "telemetry": bare(1, deviceTelemetry),
		"buffer": newBuffer, "alloc": untraced(alloc), "random": untraced(random), "load": untraced(load), "import": importBuffer,
		"load_model": untraced(loadModel),
		"stream":     newStream, "graph": newGraph,
		"launch": orTraced(implicit(launch), graphLaunch), "copy": orTraced(implicit(copyBuffer), graphCopy), "run": untraced(implicit(runGraph)),
		"sync": func(c call) int { return syncWithin(c, thisDevice(c).Sync) },
	}
	addMakers(deviceClass.methods, func(c call) opSite { return opSite{device: thisDevice(c)} })
	info := func(read func(call, runtime.DeviceInfo) lua.LValue) field {
		return func(c call, d any) lua.LValue { return read(c, d.(*runtime.Device).Info()) }
	}
	type about = runtime.DeviceInfo
	deviceClass.fields = map[string]field{
		"id":            info(func(_ call, i about) lua.LValue { return number(i.ID) }),
		"platform_id":   info(func(_ call, i about) lua.LValue { return number(i.PlatformID) }),
		"physical_id":   info(func(_ call, i about) lua.LValue { return number(i.PhysicalID) }),
		"name":          info(func(_ call, i about) lua.LValue { return text(i.Name) }),
		"model":         info(func(_ call, i about) lua.LValue { return text(i.Model) }),
		"uuid":          info(func(_ call, i about) lua.LValue { return text(i.UUID) }),
		"backend":       info(func(_ call, i about) lua.LValue { return text(i.Backend) }),
		"driver":        info(func(_ call, i about) lua.LValue { return text(i.Driver) }),
		"kind":          info(func(_ call, i about) lua.LValue { return text(i.Kind) }),
		"memory_limit":  info(func(_ call, i about) lua.LValue { return number(i.MemoryLimit) }),
		"priority":      info(func(_ call, i about) lua.LValue { return number(i.Priority) }),
		"compute_units": info(func(_ call, i about) lua.LValue { return number(i.ComputeUnits) }),
		"limits":        info(deviceLimits),
		"features":      info(deviceFeatures),
	}
	// A lost device still says what it was, for the script's own report.
	deviceClass.usable = func(d any) error {
		if _, err := d.(*runtime.Device).Memory(); !errors.Is(err, base.DeviceLost) {
			return err
		}
		return nil
	}
}

func thisDevice(c call) *runtime.Device { return self[*runtime.Device](c, deviceClass) }

func (c call) allDevices() []*runtime.Device {
	rt := must(c.runtime())(c)
	if d := c.options.Device; d != nil {
		return []*runtime.Device{d}
	}
	return rt.Devices()
}

// device returns the script's own handle on the device that d is a handle on.
func (c call) device(d *runtime.Device) lua.LValue {
	id := coreOf(d)
	if c.devices[id] == nil {
		if !c.mayUse(d) {
			c.fail("got %s, want the script's only device, %s", d, c.options.Device)
		}
		session := d.Session(slog.New(&c.warnings))
		inner(session).ServeScript()
		session.SetOutput(luavm.Stdout(c.L))
		if c.devices[id] = c.wrap(deviceClass, session); !id.Closed() { // one from before gpu.configure has no work to wait for
			c.sessions = append(c.sessions, session)
			c.watch.Add(inner(session))
		}
	}
	return c.devices[id]
}

func findDevice(c call) int {
	c.atMost(1)
	which, devices := c.arg(1, "device"), c.allDevices()
	name, named := which.lua.(lua.LString)
	if !named {
		id, whole := wholeNumber(which.lua)
		if !which.absent() && !whole || id < 0 || id >= len(devices) {
			which.want("an id from 0 to " + strconv.Itoa(len(devices)-1) + `, or a name such as "gpu:0" or "cpu"`)
		}
		return c.push(c.device(devices[id]))
	}
	only := c.options.Device
	if only == nil {
		return c.push(c.device(must(c.rt.DeviceNamed(string(name)))(c)))
	}
	// The script's only device answers to its own name, and to that of the first.
	short := base.ShortDeviceName(string(name))
	if short == "cpu:0" && c.rt != nil {
		return c.push(c.device(must(c.rt.DeviceNamed(short))(c)))
	}
	if short != "gpu:0" && short != base.ShortDeviceName(only.Info().Name) {
		which.want("the script's only device, " + only.Info().Name)
	}
	return c.push(c.device(only))
}

func deviceLimits(c call, info runtime.DeviceInfo) lua.LValue {
	l := info.Limits
	return c.table(record{
		"grid": list(c, l.Grid[:], number), "block": list(c, l.Block[:], number), "threads": number(l.Threads),
		"shared": number(l.Shared), "arg_bytes": number(l.ArgBytes), "binding_range": number(l.BindingRange),
		"binding_alignment": number(l.BindingAlignment), "max_allocation": number(l.MaxAllocation),
		"subgroup_size": number(l.SubgroupSize),
	})
}

func deviceFeatures(c call, info runtime.DeviceInfo) lua.LValue {
	set := record{}
	for _, feature := range info.Features {
		set[feature] = lua.LTrue
	}
	return c.table(set)
}

func deviceMemory(c call) int {
	m := must(thisDevice(c).Memory())(c)
	return c.push(c.table(record{"used": number(m.Used), "peak": number(m.Peak), "limit": number(m.Limit), "reserved": number(m.Reserved)}))
}

func deviceTelemetry(c call) int {
	figures, err := thisDevice(c).Telemetry()
	if errors.Is(err, base.FailedPrecondition) {
		c.check(err)
	}
	if err != nil {
		return c.push(lua.LNil, text(err.Error()))
	}
	return c.push(byName(c, figures, number))
}

func newBuffer(c call) int {
	c.atMost(4)
	d, dtype, shape, data := thisDevice(c), c.arg(2, "type").dtype(), c.arg(3, "shape").shape(), c.arg(4, "data")
	if c.tracing != nil {
		return c.pushTensor(c.tracing.newBuffer(c, d, dtype, shape, data))
	}
	if data.absent() {
		return c.pushBuffer(d.NewBuffer(c.ctx(), dtype, shape...))
	}
	return c.pushBuffer(d.NewBufferFrom(c.ctx(), dtype, shape, data.dataFor(dtype, shape)))
}

func alloc(c call) int {
	c.atMost(3)
	d, size := thisDevice(c), c.arg(2, "size").size()
	memory := optional(c.arg(3, "options").options("memory_type").get("memory_type"), value.text, "")
	return c.pushBuffer(d.Alloc(c.ctx(), size, runtime.MemoryType(memory)))
}

func random(c call) int {
	c.atMost(4)
	d, dtype, shape := thisDevice(c), c.arg(2, "type").dtype(), c.arg(3, "shape").shape()
	o := c.arg(4, "options").options("seed", "low", "high", "normal")
	bound := func(v value) any { return v.number() }
	options := runtime.RandomOptions{Low: optional(o.get("low"), bound, nil), High: optional(o.get("high"), bound, nil)}
	options.Normal = optional(o.get("normal"), value.boolean, false)
	seed := o.get("seed")
	if seed.absent() {
		options.Offset = c.drawn
	} else {
		options.Seed = uint64(seed.integer())
	}
	b, err := d.Random(c.ctx(), dtype, shape, options)
	if err == nil && seed.absent() {
		c.drawn += uint64(b.Len())
	}
	return c.pushBuffer(b, err)
}

func importBuffer(c call) int {
	c.atMost(3)
	if m, ok := object[*ownModel](c.L.Get(2)); ok {
		if !optional(c.arg(3, "options").options("readonly").get("readonly"), value.boolean, true) {
			c.fail("got readonly = false for a model, whose weights are always read-only")
		}
		return c.push(made(c, modelClass, m.on(c, thisDevice(c), m.shared)))
	}
	d, b := thisDevice(c), c.arg(2, "buffer").buffer()
	readOnly := optional(c.arg(3, "options").options("readonly").get("readonly"), value.boolean, false)
	return c.pushBuffer(d.Import(b, runtime.ImportOptions{ReadOnly: readOnly}))
}
