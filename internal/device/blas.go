package device

import (
	"context"
	"os"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// LoadBLAS says why the device's large products do not go to cuBLAS, or returns nil.
func (d *Device) LoadBLAS() error {
	c := d.core
	if err := c.Enter(); err != nil {
		return err
	}
	defer c.Unlock()
	c.Leave()
	err := c.loadBLAS()
	return firstError(c.Rejoin(), err)
}

// loadBLAS says why the device's products do not go to cuBLAS. It may block, so the caller has left the lock.
func (d *Core) loadBLAS() error {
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

// HasBLAS fails only for a setting that cannot be read. The caller has left the lock.
func (d *Core) HasBLAS() (bool, error) {
	err := d.loadBLAS()
	if base.KindOf(err) == base.InvalidArgument {
		return false, err
	}
	return err == nil, nil
}

// Gemm queues a product of the vendor's library. The buffers are the result and the factors.
func (q *Queue) Gemm(ctx context.Context, gemm driver.Gemm, buffers []any) error {
	w := q.dev.newWork(driver.OpGemm)
	defer q.dev.recycle(w)
	if err := q.dev.bindGemm(w, gemm, buffers); err != nil {
		return err
	}
	return q.submit(ctx, w)
}

// bindGemm fills w in from three buffers: the result and the factors.
func (d *Core) bindGemm(w *Work, gemm driver.Gemm, buffers []any) error {
	w.Gemm = gemm
	for i, arg := range buffers {
		b := arg.(*Buffer)
		if err := d.CheckBuffer(b, i == 0); err != nil {
			return err
		}
		w.add(b.region, i == 0)
	}
	return nil
}
