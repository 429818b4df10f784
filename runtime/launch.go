package runtime

import (
	"context"
	"encoding/binary"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// Launch queues a kernel and returns before it has run. It blocks only to
// compile, when thousands of commands are in flight, and for work that another
// device does on an imported buffer.
//
// The arguments follow the kernel's parameter list: a *Buffer, a Go number or a
// *float64 that the parameter's type can hold, a bool, and for a vector, matrix,
// array or struct a slice, a map by member name, or its bytes. Bytes as the last
// argument may stand for all of a shader's push constants. Once warm, a launch
// with buffers and numbers does not allocate.
func (s *Stream) Launch(ctx context.Context, k *Kernel, extent Extent, args ...any) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.dev.core.unlock()
	return s.launch(ctx, k, &extent, args)
}

func (s *Stream) launch(ctx context.Context, k *Kernel, extent *Extent, args []any) error {
	d, q := s.dev.core, s.q
	if err := extent.check(); err != nil {
		return err
	}
	p, err := d.program(ctx, k, extent)
	if err != nil {
		return err
	}
	if s.anchor.freed {
		return errFreed("stream")
	}
	w := d.newWork(driver.OpLaunch)
	defer d.recycle(w)
	grid, err := p.bind(w, k.block, extent, args)
	if err != nil || grid[0] == 0 || grid[1] == 0 || grid[2] == 0 {
		return err
	}
	if p.layout == nil {
		err = q.submit(ctx, w)
	} else {
		err = q.submitLua(ctx, p, w, grid)
	}
	if err == nil {
		q.stats.Launches++
	}
	return err
}

// bind checks a launch and fills w in, all but a Lua kernel's fault record and
// its place in the grid, which it returns.
func (p *program) bind(w *work, block [3]int, extent *Extent, args []any) (grid [3]int, err error) {
	if grid, block, err = p.geometry(extent, block); err == nil {
		err = p.bindArgs(w, args)
	}
	if err != nil {
		return grid, base.Prefix(err, "kernel %s", p.name)
	}
	w.Program, w.Shared, w.name = p.module.drv, uint32(extent.shared), p.name
	for axis := range grid {
		w.Grid[axis], w.Block[axis] = uint32(grid[axis]), uint32(block[axis])
	}
	if p.layout != nil {
		putWord(w.Args, kernel.ArgProgram, p.module.id)
		for axis, count := range w.Grid {
			putWord(w.Args, kernel.ArgGroupCount+4*axis, count)
		}
	}
	w.keep(&p.module.resource)
	return grid, nil
}

func putWord(args []byte, at int, word uint32) { binary.LittleEndian.PutUint32(args[at:], word) }

// eachPart sets w to each part of a Lua kernel's grid that the device can run at
// once, and calls run.
func (d *device) eachPart(w *work, grid [3]int, run func() error) error {
	most := &d.card.Limits.Grid
	for z := 0; z < grid[2]; z += most[2] {
		for y := 0; y < grid[1]; y += most[1] {
			for x := 0; x < grid[0]; x += most[0] {
				for axis, first := range [3]int{x, y, z} {
					w.Grid[axis] = uint32(min(grid[axis]-first, most[axis]))
					putWord(w.Args, kernel.ArgGroupBase+4*axis, uint32(first))
				}
				if err := run(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (q *queue) submitLua(ctx context.Context, p *program, w *work, grid [3]int) error {
	var record *allocation
	if p.layout.Faults {
		var err error
		if record, err = q.faultRecord(); err != nil {
			return err
		}
		w.Buffers = append(w.Buffers, record.region().Range)
		w.keep(&record.resource)
	}
	q.retain()
	w.retain()
	defer q.release()
	defer w.release()
	return q.dev.eachPart(w, grid, func() error {
		if err := q.admit(ctx, w); err != nil {
			return err
		}
		if err := q.order(w); err != nil {
			return err
		}
		putWord(w.Args, kernel.ArgTag, uint32(q.seq+1)|tagBit)
		if err := q.push(w); err != nil {
			return err
		}
		if record != nil {
			q.watch(record, true)
		}
		return nil
	})
}
