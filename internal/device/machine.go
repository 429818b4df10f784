package device

import (
	"errors"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/topology"
)

// machine is what one configuration makes of the cards. Runtime.mu guards the
// reference device and the card lists; the rest is fixed once discovered.
type machine struct {
	rt        *Runtime
	config    config.Config
	cards     map[string][]*card // by back end
	devices   []*Device
	reference *Device

	// importers is the lock of every device that shares memory with another.
	importers mutex
	// away counts calls that have let go of a device's lock but still use it.
	away sync.WaitGroup
}

// card is one device of one back end. Its virtual devices share the driver's.
type card struct {
	driver.Card
	backend string
	api     driver.Backend
	index   int

	mu   sync.Mutex
	drv  driver.Device
	lost atomic.Pointer[error]
}

func (c *card) open() (driver.Device, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drv == nil {
		drv, err := c.api.Open(c.index)
		if err != nil {
			return nil, c.note(err)
		}
		c.drv = drv
	}
	return c.drv, nil
}

// note passes on a driver's error, and remembers it if it means the card is lost.
func (c *card) note(err error) error {
	if err != nil && errors.Is(err, base.DeviceLost) {
		c.lost.CompareAndSwap(nil, new(err))
	}
	return err
}

func (m *machine) all() []*Core {
	var all []*Core
	for _, d := range m.devices {
		all = append(all, d.core)
	}
	if m.reference != nil {
		all = append(all, m.reference.core)
	}
	return all
}

func (m *machine) referenceDevice() (*Device, error) {
	if m.reference != nil {
		return m.reference, nil
	}
	if _, err := m.list(base.CPU); err != nil {
		return nil, err
	}
	c := topology.Card{Backend: base.CPU, UUID: m.cards[base.CPU][0].UUID}
	free, err := m.freeMemory(c)
	if err != nil {
		return nil, err
	}
	m.reference = m.newDevice(topology.Virtual{ID: -1, Card: c, Limit: free}, "/device:CPU:0")
	return m.reference, nil
}

// checkIdle fails when a device holds something that is still reachable.
func (m *machine) checkIdle() error {
	// Each device is asked, since only what was swept can be collected.
	busy := func() (err error) {
		for _, d := range m.all() {
			err = firstError(err, d.checkIdle())
		}
		return err
	}
	if busy() == nil {
		return nil
	}
	goruntime.GC()
	return busy()
}

func (m *machine) partitioned() bool {
	return slices.ContainsFunc(m.devices, func(d *Device) bool { return d.core.partition != nil })
}

func (m *machine) preallocate() error {
	if !m.config.Preallocate {
		return nil
	}
	for _, d := range m.devices {
		if err := d.core.preallocate(); err != nil {
			return base.Prefix(err, "preallocate %s", d.core.info.Name)
		}
	}
	return nil
}

// dropPools gives back the device memory of an idle machine.
func (m *machine) dropPools() {
	for _, d := range m.all() {
		d.dropPools()
	}
}

// close makes every later call fail with reason, and frees everything.
func (m *machine) close(reason error) error {
	devices := m.all()
	for _, d := range devices {
		d.Lock()
		d.closed = reason
		for _, q := range d.queues {
			if q.session != nil {
				q.session.halt.Load().ask()
			}
		}
		d.Unlock()
	}
	m.away.Wait()
	// Devices may use each other's memory, so each stage ends on all of them
	// before the next begins.
	for _, stage := range []func(*Core){(*Core).drain, (*Core).destroyObjects, (*Core).destroyMemory} {
		for _, d := range devices {
			d.Lock()
			stage(d)
			d.Unlock()
		}
	}
	var errs []error
	for _, cards := range m.cards {
		for _, c := range cards {
			if c.drv == nil {
				continue
			}
			if err := c.drv.Close(); !errors.Is(err, base.DeviceLost) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}
