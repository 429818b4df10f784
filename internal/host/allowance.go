package host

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

// leastReserved is how much a state may convert before the shared count hears of it.
const leastReserved = 64 << 10

// What things take of the host's memory, near enough.
const (
	ItemSize   = 32  // a value in a list, with the number or the header that it points to
	MemberSize = 96  // a key and a value in a map
	ObjectSize = 256 // a table, a map or a handle
	nodeSize   = 2 << 10
	streamSize = 16 << 10
	// A kernel takes kernelSize, and sourceFactor bytes for each in its source.
	kernelSize, sourceFactor = 4 << 10, 8
)

// Allowance is a script's MaxMemory, for all its versions and states. luavm counts
// their Lua values, and the rest is charged from here. It is safe across goroutines.
type Allowance struct {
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

// NewAllowance returns one with no limit unless limit is above zero.
func NewAllowance(limit int64) *Allowance {
	a := &Allowance{limit: limit, objects: map[device.Ticket]weight{}}
	if limit > 0 {
		a.budget = luavm.NewBudget(limit, a.reclaim)
	}
	return a
}

func (a *Allowance) isCrowded() bool { return a.budget != nil && a.budget.Used() > a.limit/2 }

// reclaim gives back what no state can reach.
func (a *Allowance) reclaim() {
	if a.sweep() == 0 && a.billed.Load() == 0 {
		return
	}
	var devices []*device.Core
	for d := range a.devices.Range {
		devices = append(devices, d.(*device.Core))
	}
	ctx, cancel := context.WithTimeout(context.Background(), FinishTime)
	defer cancel()
	device.CollectHostMemory(ctx, devices)
	a.sweep()
}

// sweep releases what objects have ceased to hold, and returns how many are left.
func (a *Allowance) sweep() int {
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

func (a *Allowance) weightOf(ticket device.Ticket) weight {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects[ticket]
}

// note adds to an object's weight what has been charged for it.
func (a *Allowance) note(ticket device.Ticket, more weight) {
	a.mu.Lock()
	w := a.objects[ticket]
	a.objects[ticket] = weight{w.own + more.own, w.constants + more.constants}
	crowded := len(a.objects) > a.sweepAt
	a.mu.Unlock()
	if crowded {
		a.sweep()
	}
}

// Purse is one state's use of an allowance. Buffers refer to it, and may outlive the state.
// A script with no limit has a nil one, which refuses nothing.
type Purse struct {
	*Allowance
	state *lua.LState // nil once the state is closed
	// ctx is the present call's context with the purse in it, or nil until that is needed.
	ctx context.Context
	// Of what the present function has converted, reserved is charged and owed is not yet.
	reserved, owed int64
	// named counts the bytes of text that the present function was given, which an object may keep.
	named int64
	// refused is set once a charge has failed in the present call.
	refused bool
}

// NewState returns a Lua state that counts toward a, and its purse.
func (a *Allowance) NewState(options luavm.Options) (*lua.LState, *Purse) {
	options.Budget = a.budget
	L := luavm.New(options)
	if a.budget == nil {
		return L, nil
	}
	return L, &Purse{Allowance: a, state: L}
}

// Close lets go of the state.
func (p *Purse) Close() {
	if p != nil {
		p.Unreserve()
		p.state, p.ctx = nil, nil
	}
}

// Name counts text that the present function was given.
func (p *Purse) Name(bytes int) {
	if p != nil {
		p.named += int64(bytes)
	}
}

// Pay is part of device.Payer.
func (p *Purse) Pay(d *device.Core, bytes int64) error {
	p.devices.LoadOrStore(d, nil)
	err := p.charge(bytes)
	if err == nil {
		p.billed.Add(bytes)
	}
	return err
}

// Refund is part of device.Payer.
func (p *Purse) Refund(bytes int64) {
	p.billed.Add(-bytes)
	p.budget.Release(bytes)
}

func (p *Purse) charge(bytes int64) error {
	err := p.budget.Charge(p.state.G.CurrentThread, bytes)
	p.refused = p.refused || err != nil
	return err
}

// EndCall reports whether the call was refused anything.
func (p *Purse) EndCall() (refused bool) {
	if p == nil {
		return false
	}
	p.Unreserve()
	refused, p.refused, p.ctx = p.refused, false, nil
	return refused
}

// Paying returns the state's context, made to bill the script for host memory.
func (p *Purse) Paying(ctx context.Context) context.Context {
	if p == nil {
		return ctx
	}
	if p.ctx == nil {
		p.ctx = device.WithPayer(ctx, p)
	}
	return p.ctx
}

// Reserve charges for memory that a conversion is about to take, until Unreserve. By
// then it is garbage, the host's, or a Lua value.
func (p *Purse) Reserve(bytes int64) error {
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

// Unreserve follows each function of the module.
func (p *Purse) Unreserve() {
	if p == nil {
		return
	}
	if p.owed, p.named = 0, 0; p.reserved > 0 {
		p.budget.Release(p.reserved)
		p.reserved = 0
	}
}

// Weigh charges for a kernel or a stream that is new, or for a graph that is new or has grown.
func (p *Purse) Weigh(object Freer) error {
	if p == nil {
		return nil
	}
	var more weight
	switch x := object.(type) {
	case *runtime.Kernel:
		more.own = kernelSize + sourceFactor*(*device.Kernel)(x).SourceBytes()
	case *runtime.Stream:
		more.own = streamSize
		p.devices.LoadOrStore((*device.Device)(x.Device()).Core(), nil)
	case *runtime.Graph:
		more.own = nodeSize
		p.devices.LoadOrStore((*device.Device)(x.Device()).Core(), nil)
	default:
		return nil
	}
	more.own, p.named = more.own+p.named, 0
	ticket := TicketOf(object)
	more.constants = max(constantBytes(ticket)-p.weightOf(ticket).constants, 0)
	err := p.charge(more.own + more.constants)
	if err == nil {
		p.note(ticket, more)
	}
	return err
}
