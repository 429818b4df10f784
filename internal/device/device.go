package device

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/nvml"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

// Device is a handle on a virtual device: a share of one card, with its own
// memory limit.
type Device struct {
	core    *Core
	logger  *slog.Logger // nil: the runtime's
	session *session
	// The device's lock guards these.
	implicit *Stream
	queues   []*Queue // those made through this handle
}

// Info describes a virtual device, as granted.
type Info struct {
	ID         base.VirtualID // -1 for the reference device
	PlatformID base.PlatformID
	PhysicalID base.PhysicalID

	Name, Model, UUID, Backend, Driver, Kind string

	MemoryLimit            int64
	Priority, ComputeUnits int
	Features               []string
}

type MemoryStats struct{ Used, Peak, Limit, Reserved int64 }

// Core returns what all the handles on one virtual device share. It takes no lock.
func (d *Device) Core() *Core { return d.core }

func (d *Device) String() string { return d.core.info.Name }

func (d *Device) Memory() (MemoryStats, error) {
	c := d.core
	c.Lock()
	defer c.Unlock()
	if err := c.Usable(); err != nil {
		return MemoryStats{}, err
	}
	a := &c.charged
	return MemoryStats{Used: a.used, Peak: a.peak, Limit: a.limit, Reserved: a.reserved()}, nil
}

func (d *Device) Telemetry() (map[string]float64, error) {
	c := d.core
	c.Lock()
	err := c.closed
	c.Unlock()
	if err != nil {
		return nil, err
	}
	if !c.card.NVIDIA {
		return nil, base.Errorf(base.Unavailable, "telemetry comes from NVML, and %s is not an NVIDIA card", c.card.Name)
	}
	lib, err := nvml.Open()
	if err != nil {
		return nil, err
	}
	figures, err := lib.Telemetry(c.info.UUID)
	return maps.Clone(figures), err
}

func (d *Device) Session(logger *slog.Logger) *Device {
	return &Device{core: d.core, session: newSession(), logger: logger}
}

func (d *Device) Stream() (*Stream, error) {
	if err := d.core.Enter(); err != nil {
		return nil, err
	}
	defer d.core.Unlock()
	_, err := d.Queue()
	return d.implicit, err
}

// Queue returns the implicit stream's queue. The lock is held.
func (d *Device) Queue() (*Queue, error) {
	if d.implicit == nil || d.implicit.anchor.freed {
		s, err := d.newStream(d.core.info.Priority, false)
		if err != nil {
			return nil, err
		}
		d.implicit = s
	}
	return d.implicit.q, nil
}

func (d *Device) Sync(ctx context.Context) error {
	c := d.core
	c.Lock()
	defer c.Unlock()
	if err := c.Usable(); err != nil {
		return err
	}
	d.forgetQueues()
	var fault error
	var few [4]*Queue
	for _, q := range append(few[:0], d.queues...) {
		err := q.sync(ctx, q.seq)
		if err != nil && !errors.Is(err, base.KernelFault) {
			return err
		}
		if fault == nil {
			fault = err
		}
	}
	return fault
}

// forgetQueues drops the queues that are gone and have nothing left to report.
func (d *Device) forgetQueues() {
	d.queues = slices.DeleteFunc(d.queues, func(q *Queue) bool { return q.destroyed && q.fault == nil && q.printedFrom == 0 })
}

// EndSession frees the handle's implicit stream, if it has one.
func (d *Device) EndSession() {
	d.core.Lock()
	defer d.core.Unlock()
	if d.implicit != nil {
		d.implicit.anchor.free()
	}
}

// NVRTCVersion returns that of the library that compiles CUDA C for the card.
func (d *Device) NVRTCVersion() (string, error) {
	c := d.core.card
	nvrtc, err := toolchain.LoadNVRTC(toolchain.Card{Driver: c.Version, Arch: c.Arch})
	if err != nil {
		return "", err
	}
	return nvrtc.Version(), nil
}

// Warn logs a message. No lock is held.
func (d *Device) Warn(message string) {
	if d.logger != nil {
		d.logger.Warn(message)
		return
	}
	d.core.machine.rt.warn(message)
}
