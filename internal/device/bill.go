package device

import (
	"context"
	goruntime "runtime"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Payer answers for host memory: that of host buffers, and all of the reference
// device's. An allocation goes to the one that its context has.
type Payer interface {
	// Pay may refuse. No device's lock is held.
	Pay(d *Core, bytes int64) error
	// Refund must not call a device.
	Refund(bytes int64)
}

type payerKey struct{}

// WithPayer returns a context whose allocations of host memory are billed to payer.
func WithPayer(ctx context.Context, payer Payer) context.Context {
	return context.WithValue(ctx, payerKey{}, payer)
}

// bill is what a script has paid for one allocation of the host's memory.
type bill struct {
	payer Payer // nil when there is nothing to refund
	bytes int64
}

// isHostMemory reports whether an account's memory counts toward a script's limit.
func (d *Core) isHostMemory(a *account) bool {
	return a == &d.pinned || a == &d.charged && d.info.ID < 0
}

// pay asks the context's payer, if it has one, for host memory. No lock is held.
func (d *Core) pay(ctx context.Context, bytes int64) (bill, error) {
	payer, ok := ctx.Value(payerKey{}).(Payer)
	if !ok || bytes == 0 {
		return bill{}, nil
	}
	if err := payer.Pay(d, bytes); err != nil {
		return bill{}, err
	}
	return bill{payer, bytes}, nil
}

// bill is pay for an allocation that is about to be made. It lets go of the lock.
func (d *Core) bill(ctx context.Context, h *heap, size int64) (bill, error) {
	if !d.isHostMemory(h.account) || ctx.Value(payerKey{}) == nil {
		return bill{}, nil
	}
	d.Leave()
	b, refused := d.pay(ctx, base.AlignUp(size, driver.Alignment))
	if err := firstError(d.Rejoin(), refused); err != nil {
		b.refund()
		return bill{}, err
	}
	return b, nil
}

func (b *bill) refund() {
	if b.payer != nil {
		b.payer.Refund(b.bytes)
		b.payer = nil
	}
}

// CollectHostMemory frees what is unreachable on devices, and waits until ctx ends for the
// work that still holds their freed host memory. No lock is held.
func CollectHostMemory(ctx context.Context, devices []*Core) {
	each := func(do func(*Core)) {
		for _, d := range devices {
			if d.Lock(); d.Usable() == nil {
				do(d)
			}
			d.Unlock()
		}
	}
	each((*Core).sweepWithImporters) // which weakens what is young
	goruntime.GC()
	each(func(d *Core) {
		d.sweepWithImporters()
		d.pollAll(true)
		for _, a := range []*account{&d.pinned, &d.charged} {
			for d.isHostMemory(a) && a.pending > 0 {
				if d.awaitRetired(ctx, a) != nil {
					return
				}
			}
		}
	})
}
