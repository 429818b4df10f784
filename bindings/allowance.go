package bindings

import (
	"context"
	"sync"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/graph"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

const (
	defaultMaxMemory = 1 << 30
	// leastReserved is how much a state may convert before the shared count hears of it.
	leastReserved = 64 << 10
)

// What things take of the host's memory, near enough.
const (
	itemSize   = 32  // a value in a list, with the number or the header that it points to
	memberSize = 96  // a key and a value in a map
	objectSize = 256 // a table, a map or a handle
	nodeSize   = 2 << 10
	streamSize = 16 << 10
	// A kernel takes kernelSize, and sourceFactor bytes for each in its source.
	kernelSize, sourceFactor = 4 << 10, 8
)

// allowance is a script's MaxMemory, for all its versions and states. luavm counts
// their Lua values, and the rest is charged from here. It is safe across goroutines.
type allowance struct {
	budget *luavm.Budget // nil for no limit
	limit  int64
	// billed is the part that the runtime has billed. The keys of devices are those on
	// which anything was ever charged.
	billed  atomic.Int64
	devices sync.Map

	mu sync.Mutex
	// objects has the charge for each kernel, graph and stream, until a sweep finds it gone.
	objects map[device.Ticket]weight
	sweepAt int
}

// weight has a graph's constants apart, since they leave the host at its first run.
type weight struct{ own, constants int64 }

func constantBytes(ticket device.Ticket) int64 {
	if t, ok := ticket.(graph.Ticket); ok {
		return t.ConstantBytes()
	}
	return 0
}

func newAllowance(limit int64) *allowance {
	a := &allowance{limit: limit, objects: map[device.Ticket]weight{}}
	if limit > 0 {
		a.budget = luavm.NewBudget(limit, a.reclaim)
	}
	return a
}

func (a *allowance) isCrowded() bool { return a.budget != nil && a.budget.Used() > a.limit/2 }

// reclaim gives back what no state can reach.
func (a *allowance) reclaim() {
	if a.sweep() == 0 && a.billed.Load() == 0 {
		return
	}
	var devices []*device.Core
	for d := range a.devices.Range {
		devices = append(devices, d.(*device.Core))
	}
	ctx, cancel := context.WithTimeout(context.Background(), finishTime)
	defer cancel()
	device.CollectHostMemory(ctx, devices)
	a.sweep()
}

// sweep releases what objects have ceased to hold, and returns how many are left.
func (a *allowance) sweep() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ticket, w := range a.objects {
		if ticket.Spent() {
			a.budget.Release(w.own + w.constants)
			delete(a.objects, ticket)
		} else if w.constants > 0 && constantBytes(ticket) == 0 {
			a.budget.Release(w.constants)
			a.objects[ticket] = weight{own: w.own}
		}
	}
	a.sweepAt = 2*len(a.objects) + 256
	return len(a.objects)
}

func (a *allowance) weightOf(ticket device.Ticket) weight {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects[ticket]
}

// note adds to an object's weight what has been charged for it.
func (a *allowance) note(ticket device.Ticket, more weight) {
	a.mu.Lock()
	w := a.objects[ticket]
	a.objects[ticket] = weight{w.own + more.own, w.constants + more.constants}
	crowded := len(a.objects) > a.sweepAt
	a.mu.Unlock()
	if crowded {
		a.sweep()
	}
}

// purse is one state's use of an allowance. Buffers refer to it, and may outlive the state.
type purse struct {
	*allowance
	L *lua.LState // nil once the state is closed
	// ctx is the present call's context with the purse in it, or nil until that is needed.
	ctx context.Context
	// Of what the present function has converted, reserved is charged and owed is not yet.
	reserved, owed int64
	// named counts the bytes of text that the present function was given, which an object may keep.
	named int64
	// refused is set once a charge has failed in the present call.
	refused bool
}

// Pay is part of device.Payer.
func (p *purse) Pay(d *device.Core, bytes int64) error {
	p.devices.LoadOrStore(d, nil)
	err := p.charge(bytes)
	if err == nil {
		p.billed.Add(bytes)
	}
	return err
}

// Refund is part of device.Payer.
func (p *purse) Refund(bytes int64) {
	p.billed.Add(-bytes)
	p.budget.Release(bytes)
}

func (p *purse) charge(bytes int64) error {
	err := p.budget.Charge(p.L.G.CurrentThread, bytes)
	p.refused = p.refused || err != nil
	return err
}

// endCall reports whether the call was refused anything.
func (p *purse) endCall() (refused bool) {
	if p == nil {
		return false
	}
	p.unreserve()
	refused, p.refused, p.ctx = p.refused, false, nil
	return refused
}

// paying returns the state's context, made to bill the script for host memory.
func (p *purse) paying(ctx context.Context) context.Context {
	if p == nil {
		return ctx
	}
	if p.ctx == nil {
		p.ctx = device.WithPayer(ctx, p)
	}
	return p.ctx
}

// reserve charges for memory that a conversion is about to take, until unreserve. By
// then it is garbage, the host's, or a Lua value.
func (p *purse) reserve(bytes int64) error {
	if p == nil {
		return nil
	}
	if p.owed += bytes; p.owed < leastReserved {
		return nil
	}
	bytes, p.owed = p.owed, 0
	err := p.charge(bytes)
	if err == nil {
		p.reserved += bytes
	}
	return err
}

func (p *purse) unreserve() {
	if p == nil {
		return
	}
	if p.owed, p.named = 0, 0; p.reserved > 0 {
		p.budget.Release(p.reserved)
		p.reserved = 0
	}
}

// reserve raises unless the present function may take so much more of the host's memory.
func (c call) reserve(bytes int) { c.check(c.purse.reserve(int64(bytes))) }

// weigh charges for a kernel or a stream that is new, or for a graph that is new or has grown.
func (c call) weigh(object freer) {
	if c.purse == nil {
		return
	}
	var more weight
	switch x := object.(type) {
	case *runtime.Kernel:
		more.own = kernelSize + sourceFactor*(*device.Kernel)(x).SourceBytes()
	case *runtime.Stream:
		more.own = streamSize
		c.purse.devices.LoadOrStore(coreOf(x.Device()), nil)
	case *runtime.Graph:
		more.own = nodeSize
		c.purse.devices.LoadOrStore(coreOf(x.Device()), nil)
	default:
		return
	}
	more.own, c.purse.named = more.own+c.purse.named, 0
	ticket := ticketOf(object)
	more.constants = max(constantBytes(ticket)-c.purse.weightOf(ticket).constants, 0)
	c.check(c.purse.charge(more.own + more.constants))
	c.purse.note(ticket, more)
}

// newState returns a Lua state that has the module's options, and counts toward a.
func (m *Module) newState(a *allowance) *lua.LState {
	options := m.luaOptions()
	options.Budget = a.budget
	L := luavm.New(options)
	if a.budget != nil {
		m.purse = &purse{allowance: a, L: L}
	}
	return L
}
