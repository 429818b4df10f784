package runtime

import (
	"log/slog"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/device"
)

// Runtime is one mapping of the machine's cards to virtual devices, and the
// owner of all that is made on them. Two in one process may differ.
type Runtime device.Runtime

func (rt *Runtime) inner() *device.Runtime { return (*device.Runtime)(rt) }

// Option changes how Open sets a runtime up.
type Option device.Option

// WithLogger sends the runtime's warnings to logger, in place of slog's default. At
// debug level it also gets the progress of loads and compiles.
func WithLogger(logger *slog.Logger) Option { return Option(device.WithLogger(logger)) }

// Open checks cfg against the machine and makes its virtual devices. A card is
// not started until it is used. Of the environment, only the two masks
// CUDA_VISIBLE_DEVICES and GORUN_VISIBLE_DEVICES act here; see
// config.Environment for the rest.
func Open(cfg config.Config, options ...Option) (*Runtime, error) {
	rt, err := device.Open(cfg, each(options, func(o Option) device.Option { return device.Option(o) })...)
	return (*Runtime)(rt), err
}

// Configure replaces the settings. Unless that changes nothing, it is refused
// once a device holds memory or a stream, and the devices from before it can no
// longer be used.
func (rt *Runtime) Configure(cfg config.Config) error { return rt.inner().Configure(cfg) }

// Devices lists the virtual devices in id order; none once the runtime is closed.
func (rt *Runtime) Devices() []*Device {
	return each(rt.inner().Devices(), func(d *device.Device) *Device { return (*Device)(d) })
}

// Device returns one virtual device.
func (rt *Runtime) Device(id VirtualID) (*Device, error) {
	d, err := rt.inner().Device(id)
	return (*Device)(d), err
}

// DeviceNamed returns the device called "gpu:0", "/gpu:0" or "/device:GPU:0", in
// any letter case. "cpu" names a reference device on the cpu back end, which is
// always there and is not among Devices.
func (rt *Runtime) DeviceNamed(name string) (*Device, error) {
	d, err := rt.inner().DeviceNamed(name)
	return (*Device)(d), err
}

// Health returns nil, or why the runtime can no longer be used. After a lost
// CUDA device only a new process helps.
func (rt *Runtime) Health() error { return rt.inner().Health() }

// Close frees everything. It stops queued work as Device.Interrupt does, and waits
// for what runs on. It may be repeated, and works after a device was lost.
func (rt *Runtime) Close() error { return rt.inner().Close() }
