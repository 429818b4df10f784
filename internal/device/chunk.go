package device

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/pool"
)

func (d *Core) newChunk(size int64, kind driver.MemoryKind) (*chunk, error) {
	mem, err := d.drv.Alloc(size, kind)
	if err != nil {
		return nil, d.card.note(err)
	}
	return &chunk{mem: mem, host: mem.Bytes()}, nil
}

// free may wait for the card: CUDA's free does.
func (c *chunk) free() {
	for _, mem := range c.imports {
		mem.Free()
	}
	c.mem.Free()
}

// grow adds a chunk that holds at least need bytes. It lets go of the lock.
func (d *Core) grow(h *heap, need int64) error {
	acct := h.account
	size := max(need, min(max(smallestChunk, base.AlignUp(acct.reserved()/4, smallestChunk)), pool.Dedicated))
	var idle []*chunk
	if acct.reserved()+need > acct.limit || h.Idle() > max(slack, acct.used) {
		idle = acct.trim()
	}
	room := (acct.limit - acct.reserved()) / driver.Alignment * driver.Alignment
	// Padding and gaps may carry the pool past the limit, but only so far.
	scattered := acct.reserved()+need > 2*acct.limit+smallestChunk && h != &d.staging
	if room > 0 {
		size = max(need, min(size, room))
	}

	d.Leave()
	freeChunks(idle)
	var c *chunk
	err := base.Errorf(base.OutOfMemory, "small allocations that are still in use pin the rest of the pool")
	if !scattered {
		if c, err = d.newChunk(size, h.kind); base.KindOf(err) == base.OutOfMemory {
			d.trimCard()
			size = need
			c, err = d.newChunk(size, h.kind)
		}
	}
	closed := d.Rejoin()
	if err == nil {
		h.Add(c, size, false) // also when closing, which then frees it
	}
	return firstError(closed, err)
}

func (a *account) trim() (idle []*chunk) {
	for _, h := range a.heaps {
		idle = append(idle, h.Trim()...)
	}
	return idle
}

func freeChunks(chunks []*chunk) {
	for _, c := range chunks {
		c.free()
	}
}

// trimCard gives the driver back what every device on this card keeps for
// reuse. The caller has left.
func (d *Core) trimCard() {
	trim := func(other *Core) {
		other.Lock()
		idle := append(other.charged.trim(), other.pinned.trim()...)
		other.Unlock()
		freeChunks(idle)
	}
	trim(d)
	for _, other := range d.machine.devices {
		if other.core != d && other.core.card.UUID == d.card.UUID {
			trim(other.core)
		}
	}
}

// preallocate takes the device's whole limit from the driver.
func (d *Core) preallocate() error {
	if err := d.Enter(); err != nil {
		return err
	}
	defer d.Unlock()
	most := d.card.Limits.MaxAllocation / driver.Alignment * driver.Alignment
	for left := d.charged.limit - d.charged.reserved(); left > 0; {
		size := base.AlignUp(min(left, most), driver.Alignment)
		c, err := d.newChunk(size, driver.Default)
		if err != nil {
			return err
		}
		d.heaps[driver.Default].Add(c, size, true)
		left -= size
	}
	return nil
}

// dropPools frees the device memory, preallocated too, unless some is in use.
func (d *Core) dropPools() {
	d.Lock()
	defer d.Unlock()
	for d.charged.pending > 0 {
		if d.awaitRetired(context.Background(), &d.charged) != nil {
			return
		}
	}
	if d.charged.used == 0 {
		d.charged.destroy()
	}
}

func (d *Core) destroyMemory() {
	for _, a := range []*account{&d.charged, &d.pinned, &d.staged, &d.bookkeeping} {
		a.destroy()
	}
}

func (a *account) destroy() {
	for _, h := range a.heaps {
		for _, c := range h.Chunks() {
			c.Value.free()
		}
		h.Pool = pool.Pool[*chunk]{}
	}
}
