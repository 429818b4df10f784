package runtime

import (
	"os"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/handoff"
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/signature"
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

func newOpShader(source ops.Kernel, spec KernelSpec) (*Kernel, error) {
	spec.SPIRV, spec.Constants = []byte(source.SPIRV), source.Specialization()
	k, err := newNativeKernel(spec)
	if err == nil {
		k.skips = true
	}
	return k, err
}

// takeSkips makes an operator's shader take buffers at any offset. Its first scalars, one for
// each buffer, are then no arguments: bindBuffer fills them in.
func (p *program) takeSkips() {
	buffers := slices.IndexFunc(p.params, func(param signature.Param) bool { return param.Kind != signature.Buffer })
	p.params, p.skips = slices.Concat(p.params[:buffers], p.params[2*buffers:]), true
}
