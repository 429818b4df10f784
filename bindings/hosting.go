package bindings

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/runtime"
)

// hosting is the part of a module that shares values with a Go host, and with
// the other states of its Script.
type hosting struct {
	// active is set by whatever may have made an object or queued work.
	active bool
	// floor is the index of the present Call's scope, or 0.
	floor int
	// borrowed lists the present Call's slices, which are in its caller's memory.
	borrowed []*hostSlice
	// keptMark is the environment of each userdata that gpu.keep returns.
	keptMark *lua.LTable
	// preloaded is set when the state is the host's own.
	preloaded bool

	watch watchdog
	// purse is nil unless the script has a MaxMemory.
	purse *purse

	lease *onceLease
	onceState
}

func init() { functions["keep"] = keep }

func keep(c call) int {
	c.atMost(1)
	b := c.arg(1, "buffer").buffer()
	c.check(b.Err())
	// No gpu.scope frees it. Nor does Close, where the host can reach the userdata.
	objects := ticketSet{}.add(b, ownerOf(b))
	if c.preloaded {
		c.disown(0, objects)
	} else {
		c.scopes[c.floor].add(c.disown(c.floor+1, objects)...)
	}
	if c.keptMark == nil {
		c.keptMark = c.L.NewTable()
	}
	kept := c.wrap(bufferClass, b)
	kept.Env = c.keptMark
	return c.push(kept)
}

func (m *Module) isKept(v *lua.LUserData) bool { return m.keptMark != nil && v.Env == m.keptMark }

// mayUse reports whether the script may have a handle on d.
func (m *Module) mayUse(d *runtime.Device) bool {
	only := m.options.Device
	return only == nil || coreOf(only) == coreOf(d) || d.Info().ID < 0
}

// borrow returns another handle on b's memory. It works through the script's own
// streams, so that what it queues belongs to the present call.
func (c call) borrow(b *runtime.Buffer) (*runtime.Buffer, error) {
	c.active = true
	d := b.Device()
	if c.mayUse(d) {
		d, _ = object[*runtime.Device](c.device(d))
	}
	return d.Import(b, runtime.ImportOptions{})
}

// hostHandle returns a handle on d's device that belongs to no state.
func (m *Module) hostHandle(d *runtime.Device) *runtime.Device {
	candidates := []*runtime.Device{m.options.Device}
	if m.options.Device == nil && m.rt != nil {
		candidates = m.rt.Devices()
	}
	for _, own := range candidates {
		if own != nil && coreOf(own) == coreOf(d) {
			return own
		}
	}
	return d.Session(nil)
}
