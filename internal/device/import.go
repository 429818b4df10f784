package device

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Import gives d another device's buffer with no copy. It takes any buffer of
// the same card and back end, and a MemoryP2P one between CUDA and Vulkan or
// between peer cards. The memory stays charged to its owner, and lives until the
// buffer and its imports are all freed. Work on it stays in order across the
// devices, for which a command may wait on the host.
func (d *Device) Import(b *Buffer, readOnly bool) (*Buffer, error) {
	if b == nil {
		return nil, NilError("buffer")
	}
	if b.lacks != nil { // so that a file's table of tensors can be shared whole
		return d.placeholder(context.Background(), b.shape, b.lacks)
	}
	c, from := d.core, b.dev.core
	if c.machine.rt != from.machine.rt {
		return nil, unsupportedf("cannot import a buffer of another runtime; copy it with buf:to")
	}
	// Only devices of one configuration share a lock, and this rules out an old one.
	if err := b.Err(); err != nil {
		return nil, err
	}
	if c != from {
		c.shareLock()
		from.shareLock()
	}
	if err := c.Enter(); err != nil {
		return nil, err
	}
	defer c.Unlock()
	if err := from.CheckBuffer(b, false); err != nil {
		return nil, err
	}
	r := b.region
	var err error
	if r.Memory, err = c.mapping(r.Alloc); err != nil {
		return nil, base.Prefix(err, "cannot import %s to %s", b, c.info.Name)
	}
	r.Alloc.Retain()
	return &Buffer{layout: b.layout, dev: d, region: r, readOnly: b.readOnly || readOnly, anchor: c.Adopt(&r.Alloc.Resource)}, nil
}

// mapping returns the chunk of a as d's card sees it.
func (d *Core) mapping(a *Allocation) (driver.Memory, error) {
	from := a.dev.card
	switch {
	case from == d.card:
		return a.Region().Memory, nil
	case a.heap.kind != driver.P2P:
		return nil, unsupportedf(`between cards or back ends only "p2p" memory is shared, and this is %q; allocate it so, or copy it with buf:to`, memoryTypes[a.heap.kind])
	case !from.Features[driver.FeatureP2P] || !d.card.Features[driver.FeatureP2P]:
		return nil, unsupportedf("%s (%s) and %s (%s) cannot share memory; copy it with buf:to", from.Name, from.backend, d.card.Name, d.card.backend)
	case a.span == nil:
		return nil, nil
	}
	c := a.span.Chunk.Value
	if mem, ok := c.imports[d.card]; ok {
		return mem, nil
	}
	handle, err := c.mem.Export()
	if err != nil {
		return nil, from.note(err)
	}
	mem, err := d.drv.Import(handle)
	if err != nil {
		return nil, d.card.note(err)
	}
	if c.imports == nil {
		c.imports = map[*card]driver.Memory{}
	}
	c.imports[d.card] = mem
	return mem, nil
}
