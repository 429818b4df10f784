package device

import (
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/topology"
)

// Core is the state of a virtual device. One lock guards it and all that was
// made on it. Nothing waits for the card with the lock held: a call that must
// wait lets go with Leave and comes back with Rejoin, and retains first whatever
// another goroutine could free meanwhile. Methods expect the lock to be held unless
// they take it themselves, and those with a context may let go of it.
type Core struct {
	machine   *machine
	card      *card
	info      Info
	partition driver.Partition

	mu  atomic.Pointer[mutex] // own, or machine.importers
	own mutex

	drv    driver.Device // nil until first used
	closed error
	trace  *deviceTrace // nil unless the runtime is traced

	memoryState
	lifetimes
	moduleCache
	helpers helpers
	queues  []*Queue
	reader  *Queue // serves reads that wait for nothing
	streams int    // those that a user asked for and has not freed
	// collectStreamsAt is how many of those make the next one collect garbage.
	collectStreamsAt int

	spare  []*Work
	locals map[reflect.Type]any
	pieces chan struct{} // one token for each large staging piece in hand
}

func (m *machine) newDevice(v topology.Virtual, name string) *Device {
	c := m.card(v.Card)
	d := &Core{machine: m, card: c, pieces: make(chan struct{}, stagingSize/stagingPiece), info: Info{
		ID: v.ID, PlatformID: v.Card.Platform, PhysicalID: v.Card.Physical,
		Name: name, Model: c.Name, UUID: v.Card.UUID, Backend: c.backend, Driver: c.Driver, Kind: "gpu",
		MemoryLimit: v.Limit, Priority: v.Priority, ComputeUnits: c.Units,
	}}
	if c.Software {
		d.info.Kind = "software"
	}
	for feature, has := range c.Features {
		if has {
			d.info.Features = append(d.info.Features, feature)
		}
	}
	slices.Sort(d.info.Features)
	d.mu.Store(&d.own)
	d.locals = map[reflect.Type]any{}
	d.initMemory(v.Limit)
	return &Device{core: d, session: newSession()}
}

// Info describes the device. Like Card and Config it needs no lock, and is not to be changed.
func (d *Core) Info() *Info { return &d.info }

// Card says what the back end can do.
func (d *Core) Card() *driver.Card { return &d.card.Card }

// Config returns the settings that the device was made under.
func (d *Core) Config() *config.Config { return &d.machine.config }

// Local returns the device's one T, which starts as zero. There a package above keeps
// what it has for each device, such as a cache. The device's lock guards it.
func Local[T any](d *Core) *T {
	local, ok := d.locals[reflect.TypeFor[T]()].(*T)
	if !ok {
		local = new(T)
		d.locals[reflect.TypeFor[T]()] = local
	}
	return local
}

// Lock takes the lock, also of a device that is closed or lost.
func (d *Core) Lock() {
	for {
		mu := d.mu.Load()
		mu.Lock()
		if d.mu.Load() == mu {
			return
		}
		mu.Unlock()
	}
}

// Unlock follows Lock or Enter.
func (d *Core) Unlock() { d.mu.Load().Unlock() }

// shareLock moves the device under the lock of all devices that share memory,
// so that they can track each other's use of it. No lock is held.
func (d *Core) shareLock() {
	d.own.Lock()
	d.mu.Store(&d.machine.importers)
	d.own.Unlock()
}

// Enter takes the lock and starts the card if need be. When it fails the lock
// is not held.
func (d *Core) Enter() error {
	d.Lock()
	err := d.Usable()
	if err == nil && d.drv == nil {
		if d.drv, err = d.card.open(); err == nil && d.machine.rt.trace != nil {
			err = d.card.note(d.startTrace(d.machine.rt.trace))
		}
	}
	if err != nil {
		d.Unlock()
	}
	return err
}

// Closed reports whether the device is. It takes the lock.
func (d *Core) Closed() bool {
	d.Lock()
	defer d.Unlock()
	return d.closed != nil
}

// Usable says why the device is closed or lost, or returns nil.
func (d *Core) Usable() error {
	if d.closed != nil {
		return d.closed
	}
	if lost := d.card.lost.Load(); lost != nil {
		return *lost
	}
	if d.drv != nil {
		return d.card.note(d.drv.Err())
	}
	return nil
}

// Leave lets go of the lock of a device that is not closed, and holds off the
// freeing of its driver objects until Rejoin.
func (d *Core) Leave() {
	d.machine.away.Add(1)
	d.Unlock()
}

// Rejoin takes the lock back, and fails if the device was closed or lost meanwhile.
func (d *Core) Rejoin() error {
	d.Lock()
	d.machine.away.Done()
	return d.Usable()
}

func (d *Core) checkPriority(priority int) error {
	if priority == 0 {
		return nil
	}
	drv, err := d.card.open()
	if err != nil {
		return err
	}
	if most, least := drv.Priorities(); priority < most || priority > least {
		return base.Invalidf("got the priority %d, want %d (most urgent) to %d", priority, most, least)
	}
	return nil
}

// health asks the driver, so that it sees a loss that no call has met yet.
func (d *Core) health() error {
	d.Lock()
	defer d.Unlock()
	for _, q := range d.queues {
		if d.Usable() == nil && q.flush(q.seq) == nil {
			_ = q.poll() // a loss is noted on the card
		}
	}
	return d.Usable()
}

func (d *Core) checkIdle() error {
	d.Lock()
	defer d.Unlock()
	d.sweep()
	if d.streams > 0 || d.allocations > 0 {
		return preconditionf("cannot change the configuration: %s holds %d buffers or graph blocks and %d streams; configure first, or free them",
			d.info.Name, d.allocations, d.streams)
	}
	return nil
}

// drain waits for all work on a closed device, for as long as it takes.
func (d *Core) drain() {
	for _, q := range d.queues {
		if d.card.lost.Load() != nil || q.flush(q.seq) != nil {
			continue
		}
		// An error may be about one command, and those after it still run. Only a
		// second with no progress between them ends the wait.
		for done, failed := q.completed, false; done < q.seq; {
			now, err := q.drv.Wait(q.seq, time.Second)
			if err != nil && failed && now <= done {
				break
			}
			done, failed = max(done, now), err != nil
		}
	}
}
