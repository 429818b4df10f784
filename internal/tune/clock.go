package tune

import (
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/system"
	"github.com/gorun-gpu/gorun/runtime"
)

// Clock times work that a script queues.
type Clock struct {
	device *runtime.Device
	// sync waits for all the script's work.
	sync       func(context.Context) error
	timestamps bool
	software   bool
}

// NewClock takes the device whose implicit stream is timed, and a function that waits for all the script's work.
func NewClock(d *runtime.Device, sync func(context.Context) error) Clock {
	info := d.Info()
	return Clock{d, sync, slices.Contains(info.Features, driver.FeatureTimestamps), info.Kind != "gpu"}
}

// Name is "device", or "host" where the device has no clock.
func (c Clock) Name() string {
	if c.timestamps {
		return "device"
	}
	return "host"
}

// Time returns the seconds between two events on the implicit stream, with work between
// them. If other streams or devices are still busy after the second, it adds the wait for them.
func (c Clock) Time(ctx context.Context, work func() error) (float64, error) {
	if !c.timestamps {
		if err := c.sync(ctx); err != nil {
			return 0, err
		}
		return c.byHost(ctx, work)
	}
	from, err := c.record(ctx)
	if err != nil {
		return 0, err
	}
	defer from.Free()
	// A software device's thread could wake, and read its clock, after the work began.
	if c.software {
		if err := from.Sync(ctx); err != nil {
			return 0, err
		}
	}
	if err := work(); err != nil {
		return 0, err
	}
	to, err := c.record(ctx)
	if err != nil {
		return 0, err
	}
	defer to.Free()
	if err := to.Sync(ctx); err != nil {
		return 0, err
	}
	rest, err := c.byHost(ctx, func() error { return nil })
	if err != nil {
		return 0, err
	}
	seconds, err := runtime.Elapsed(ctx, from, to)
	return seconds + rest, err
}

func (c Clock) byHost(ctx context.Context, work func() error) (float64, error) {
	start := system.Now()
	err := work()
	if err == nil {
		err = c.sync(ctx)
	}
	return system.Since(start).Seconds(), err
}

func (c Clock) record(ctx context.Context) (*runtime.Event, error) {
	s, err := c.device.Stream()
	if err != nil {
		return nil, err
	}
	return s.Record(ctx)
}
