package runtime

import (
	"os"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/handoff"
)

func init() {
	handoff.LoadBLAS = func(handle any) error {
		d := handle.(*Device).core
		if err := d.enter(); err != nil {
			return err
		}
		defer d.unlock()
		d.leave()
		err := d.loadBLAS()
		return firstError(d.rejoin(), err)
	}
}

// loadBLAS says why the device's products do not go to cuBLAS. It may block, so the caller has left the lock.
func (d *device) loadBLAS() error {
	const variable = "GORUN_CUBLAS"
	switch setting := os.Getenv(variable); strings.ToLower(strings.TrimSpace(setting)) {
	case "", "on", "1", "true", "yes":
	case "off", "0", "false", "no":
		return base.Errorf(base.Unavailable, "%s turns it off", variable)
	default:
		return base.Invalidf("%s: got %s, want on or off", variable, base.Quote(setting))
	}
	if library, ok := d.drv.(driver.BLAS); ok {
		return library.LoadBLAS()
	}
	return unsupportedf("the %s back end has none", d.card.backend)
}

// hasBLAS fails only for a setting that cannot be read.
func (d *device) hasBLAS() (bool, error) {
	err := d.loadBLAS()
	if base.KindOf(err) == base.InvalidArgument {
		return false, err
	}
	return err == nil, nil
}
