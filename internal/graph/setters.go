package graph

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// setter is one way to supply a graph's memory.
type setter uint8

const (
	setConst setter = iota
	setWhole
	setRefreshable
	setUntyped
	setDefault
	setP2P
	setters
)

var (
	setterBlocks = [setters]blockKind{blockConst, blockWhole, blockRefreshable, blockFixed, blockFixed, blockP2P}
	setterNames  = [setters]string{
		"set_const_memory_base", "update_feature_memory_base", "update_refreshable_feature_memory_base",
		"set_fixed_feature_memory_base", `set_fixed_feature_memory_base_with_type("default")`,
		`set_fixed_feature_memory_base_with_type("p2p")`,
	}
	// mayFollow has a row for the earlier setter and a letter for the later one:
	// yes, no, or only in a refreshable graph.
	mayFollow = [setters]string{
		setConst:       "nyyyyy",
		setWhole:       "yrnnny",
		setRefreshable: "ynryyy",
		setUntyped:     "ynynnn",
		setDefault:     "ynynny",
		setP2P:         "yyynyn",
	}
)

// settings is the part of a graph that decides which setters are still allowed.
type settings struct {
	used [setters]bool
	// oneBlock is set by (nil, 0): the fixed default tensors live in the whole block.
	oneBlock bool
	ran      bool
	// settled marks the fixed memory that Tensor has handed out.
	settled [blockKinds]bool
}

func (g *Graph) SetConstMemoryBase(b *device.Buffer) error { return g.set(setConst, b, -1) }

func (g *Graph) UpdateFeatureMemoryBase(b *device.Buffer) error { return g.set(setWhole, b, -1) }

func (g *Graph) UpdateRefreshableFeatureMemoryBase(b *device.Buffer) error {
	return g.set(setRefreshable, b, -1)
}

func (g *Graph) SetFixedFeatureMemoryBase(b *device.Buffer, size int64) error {
	return g.setFixed(setUntyped, b, size)
}

func (g *Graph) SetFixedFeatureMemoryBaseWithType(memory device.MemoryType, b *device.Buffer, size int64) error {
	kind, err := memory.Kind(driver.P2P)
	if err != nil {
		return g.do(context.Background(), compiled, func() error { return err })
	}
	return g.setFixed(setDefault+setter(kind), b, size)
}

func (g *Graph) setFixed(how setter, b *device.Buffer, size int64) error {
	if size < 0 {
		return g.do(context.Background(), compiled, func() error {
			return base.Invalidf("got the size %d, want 0 or more", size)
		})
	}
	return g.set(how, b, size)
}

// set applies a setter. A negative size stands for the buffer's.
func (g *Graph) set(how setter, b *device.Buffer, size int64) error {
	kind, ignored := setterBlocks[how], false
	err := g.do(context.Background(), compiled, func() error {
		if how < setUntyped && !g.compiled.static {
			return preconditionf("it is for static graphs, and this one has a dimension")
		}
		if err := g.checkNil(how, b, size); err != nil {
			return err
		}
		if ignored = how >= setUntyped && g.compiled.sizes[kind] == 0; ignored {
			return nil
		}
		if err := g.checkOrder(how, b == nil); err != nil {
			return err
		}
		if b == nil {
			g.used[how], g.oneBlock = true, true
			return nil
		}
		supplied, err := g.checkSupplied(kind, b, size)
		if err != nil {
			return err
		}
		g.used[how] = true
		g.hold.setBlock(kind, supplied)
		// What the runtime had allocated in its place is given back.
		if kind == blockWhole {
			g.hold.setBlock(blockRefreshable, block{})
		}
		if kind == blockWhole || kind == blockRefreshable {
			g.hold.leaveArena()
		}
		return nil
	})
	if ignored {
		g.dev.Warn(fmt.Sprintf("%s has no %s memory, so %s has no effect", g, blockTitles[kind], setterNames[how]))
	}
	return err
}

func (g *Graph) checkNil(how setter, b *device.Buffer, size int64) error {
	switch {
	case b != nil:
		return nil
	case how < setUntyped:
		return device.NilError("buffer")
	case size != 0:
		return base.Invalidf("got nil with the size %d, want a buffer, or nil with the size 0", size)
	case how == setP2P:
		return base.Invalidf(`got (nil, 0), want a buffer: only the allocation of "default" memory can be turned off`)
	case g.core.Config().StaticMemoryPolicy == 4:
		return preconditionf("(nil, 0) is not allowed under static_memory_policy 4")
	}
	return nil
}

// checkOrder applies the table, and the rules on what is settled.
func (g *Graph) checkOrder(how setter, turnOff bool) error {
	p, kind := g.compiled, setterBlocks[how]
	for earlier, used := range g.used {
		switch rule := mayFollow[earlier][how]; {
		case !used || rule == 'y' || rule == 'r' && p.refreshable:
		case rule == 'r':
			return preconditionf("it was already called, and the graph was compiled with refreshable = false")
		case setter(earlier) == how:
			return preconditionf("it was already called, and is allowed once")
		default:
			return preconditionf("it is not allowed after %s", setterNames[earlier])
		}
	}
	moves := kind == blockWhole || kind == blockRefreshable
	switch {
	case how == setRefreshable && g.oneBlock:
		return preconditionf("it is not allowed after (nil, 0), which keeps all feature memory in one block")
	case turnOff && g.used[setRefreshable]:
		return preconditionf("(nil, 0) keeps all feature memory in one block, which is not allowed after %s", setterNames[setRefreshable])
	case g.ran && !moves:
		return preconditionf("the %s memory was settled by the first run", blockTitles[kind])
	case g.ran && !p.refreshable:
		return preconditionf("the graph has run, and was compiled with refreshable = false")
	case g.ran && kind == blockWhole && p.sizes[blockFixed] > 0:
		return preconditionf("the graph has run, and its fixed tensors cannot move; use %s", setterNames[setRefreshable])
	case g.settled[kind] || kind == blockWhole && g.settled[blockFixed]:
		return preconditionf("the fixed memory was settled when one of its tensors was handed out")
	}
	return nil
}

func (g *Graph) checkSupplied(kind blockKind, b *device.Buffer, size int64) (block, error) {
	d, need := g.core, g.compiled.sizes[kind]
	if err := d.CheckBuffer(b, true); err != nil {
		return block{}, err
	}
	if size < 0 {
		size = b.Size()
	}
	switch has, want := b.Region().Alloc.Kind(), kind.memory(); {
	case size > b.Size():
		return block{}, base.Invalidf("got the size %d, want at most the buffer's %d bytes", size, b.Size())
	case size < need:
		return block{}, base.Invalidf("got %d bytes, want at least %d", size, need)
	case b.Region().Offset%driver.Alignment != 0:
		return block{}, base.Invalidf("got memory that starts %d bytes past an aligned address, want a multiple of %d", b.Region().Offset%driver.Alignment, driver.Alignment)
	case has != want:
		return block{}, base.Invalidf("got %q memory, want %q", device.TypeOfMemory(has), device.TypeOfMemory(want))
	}
	supplied := g.newBlock(kind, b.Region(), "script")
	for _, st := range g.compiled.outside {
		if st.role == roleExternal && supplied.private(kind).Overlaps(st.tensor.now.Region()) {
			return block{}, base.Invalidf("the memory overlaps a buffer that the graph uses, %s, and must be apart from it", st.tensor.describe())
		}
	}
	if g.checkApart(kind, supplied) == nil {
		return supplied, nil
	}
	// The graph that is in the way may be garbage.
	if err := cmp.Or(d.Collect(), d.CheckBuffer(b, true)); err != nil {
		return block{}, err
	}
	return supplied, g.checkApart(kind, supplied)
}

func (g *Graph) checkApart(kind blockKind, b block) error {
	for _, other := range b.Alloc.Claims {
		switch own := other.Holder == b.Holder; {
		case own && other != &g.hold.blocks[kind].Claim && b.Overlaps(other.Region):
			return base.Invalidf("the memory overlaps the graph's %s block, and must be apart from it", other.Title)
		case own:
		case b.Lasting && b.Overlaps(other.Slice(0, other.Scratch)):
			return base.Invalidf("the memory is to hold constants or fixed tensors, but overlaps another graph's refreshable memory")
		case other.Lasting && other.Overlaps(b.Slice(0, b.Scratch)):
			return base.Invalidf("the memory is to be refreshable, but overlaps another graph's %s block", other.Title)
		}
	}
	return nil
}
