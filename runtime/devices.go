package runtime

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/gorun-gpu/gorun/internal/device"
)

// Device is a handle on a virtual device: a share of one card, with its own
// memory limit.
type Device device.Device

func (d *Device) inner() *device.Device { return (*device.Device)(d) }

// DeviceInfo describes a virtual device, as granted.
type DeviceInfo struct {
	ID         VirtualID // -1 for the reference device "cpu"
	PlatformID PlatformID
	PhysicalID PhysicalID
	Name       string // "/device:GPU:0"
	Model      string // the card's name
	UUID       string
	Backend    string // "cuda", "vulkan" or "cpu"
	Driver     string // the driver's name and version
	Kind       string // "gpu" or "software"

	MemoryLimit  int64
	Priority     int
	ComputeUnits int // multiprocessors or cores; 0 where the driver does not tell
	Limits       Limits
	// Features lists, sorted, the optional abilities: "f16", "subgroups", ...
	Features []string
}

// Limits are what a launch must keep to. Lua kernels are free of Grid, ArgBytes
// and BindingAlignment.
type Limits struct {
	Grid             [3]int // groups along each axis
	Block            [3]int // threads of a group along each axis
	Threads          int    // threads of a group in all
	Shared           int    // bytes of shared memory for a group
	ArgBytes         int    // CUDA's parameters, or Vulkan's push constants
	BindingRange     int64  // bytes of one buffer argument
	BindingAlignment int    // of a buffer argument's offset
	MaxAllocation    int64  // bytes of one buffer
	SubgroupSize     int
}

// MemoryStats counts a device's memory, in bytes.
type MemoryStats struct {
	// Used is the sum of the sizes asked for and not yet freed, and Peak its most.
	Used, Peak int64
	Limit      int64
	// Reserved is what the pool holds from the driver: Used, padding, memory that
	// unfinished work still touches, and what is kept for reuse.
	Reserved int64
}

// Info describes the device. It still answers after the runtime is closed.
func (d *Device) Info() DeviceInfo {
	c := d.inner().Core()
	i, l := c.Info(), &c.Card().Limits
	return DeviceInfo{
		ID: i.ID, PlatformID: i.PlatformID, PhysicalID: i.PhysicalID,
		Name: i.Name, Model: i.Model, UUID: i.UUID, Backend: i.Backend, Driver: i.Driver, Kind: i.Kind,
		MemoryLimit: i.MemoryLimit, Priority: i.Priority, ComputeUnits: i.ComputeUnits, Features: slices.Clone(i.Features),
		Limits: Limits{
			Grid: l.Grid, Block: l.Block, Threads: l.Threads, Shared: l.Shared, ArgBytes: l.ArgBytes,
			BindingRange: l.BindingRange, BindingAlignment: l.BindingAlign, MaxAllocation: l.MaxAllocation,
			SubgroupSize: l.SubgroupSize,
		},
	}
}

// String returns the device's name.
func (d *Device) String() string { return d.inner().String() }

// Memory reports the device's use of memory.
func (d *Device) Memory() (MemoryStats, error) {
	stats, err := d.inner().Memory()
	return MemoryStats(stats), err
}

// Telemetry returns what NVML reports of the card: utilization and
// memory_utilization in percent, power and power_limit in watts, energy in
// joules, temperature in Celsius, sm_clock and memory_clock in MHz, memory_used
// and memory_total in bytes. Without NVML it is ErrUnavailable.
func (d *Device) Telemetry() (map[string]float64, error) { return d.inner().Telemetry() }

// Session returns another handle on the same device, with an implicit stream of
// its own, so that its Sync and Interrupt touch no other handle's work. Buffers,
// streams and graphs pass freely between handles. Warnings about its graphs go
// to logger, unless that is nil.
func (d *Device) Session(logger *slog.Logger) *Device { return (*Device)(d.inner().Session(logger)) }

// SetOutput sends what Lua kernels print, on the streams of this handle, to w. The
// next wait for the stream writes it. By default each line goes to the runtime's logger.
func (d *Device) SetOutput(w io.Writer) { d.inner().SetOutput(w) }

// Sync waits for all the streams made through this handle, freed ones too, and
// returns the first kernel fault among them.
func (d *Device) Sync(ctx context.Context) error { return d.inner().Sync(ctx) }

// Interrupt stops the work that is queued on the streams made through this handle,
// and does not wait for that. A checked Lua kernel ends where it is, and on cpu any
// kernel does. The Lua kernels and operators after it take no effect, nor do the
// copies of what they would have written.
//
// Native kernels and library calls run on. A read of what one of them made from a
// stopped kernel's result, or of a result that an operator never made, is
// ErrFailedPrecondition until it is written again. Later commands run as usual.
func (d *Device) Interrupt() { d.inner().Interrupt() }
