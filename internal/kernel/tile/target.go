package tile

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// Path is a way to multiply tiles.
type Path uint8

// The paths.
const (
	Plain      Path = iota // arithmetic on single numbers
	Warps                  // CUDA's mma.sync
	Warpgroups             // CUDA's wgmma
	Fragments              // Vulkan's cooperative matrices of a subgroup
	Groups                 // and those of a whole group
)

// below returns t with its next best path.
func (t Target) below() Target {
	t.Path = map[Path]Path{Warpgroups: Warps, Groups: Fragments}[t.Path]
	return t
}

func (p Path) isCUDA() bool { return p == Warps || p == Warpgroups }

// Target is what a device offers to a group.
type Target struct {
	Path Path
	// Arch is the compute capability of a CUDA device, and otherwise 0.
	Arch int
	// Matrices lists a Vulkan device's products.
	Matrices []kernel.MatrixShape
	// MatrixShared is the shared memory that its driver takes from a kernel with matrices of a whole group.
	MatrixShared int
	// Chunks says that the device has LoadChunk, StoreChunk and PackHalves.
	Chunks bool
	// Software says that it runs on the host's processor, and takes long to compile large kernels.
	Software bool
	// Gang, unless it is 0, says that threads are the lanes of that processor's vectors, and how many of
	// them run as one. Tiles then lie in its caches, unless the group's size is given.
	Gang int
	// Subgroup is the size of the subgroups that can pass values around, or 0.
	Subgroup int
	// Threads is the most that a group may have, and Shared its bytes of shared memory.
	Threads, Shared int
}

// ampere is the first architecture with CopyAhead and products of bf16.
const ampere = 80

func (t Target) copiesAhead() bool              { return t.Arch >= ampere }
func (t Target) hasChunks(elem base.DType) bool { return t.Chunks && elem.Size() <= wordBytes }

// hasHalves reports whether a CUDA device's tensor cores take elem, as a 16-bit float.
func (t Target) hasHalves(elem base.DType) bool {
	return elem == base.F16 || elem == base.BF16 && t.Arch >= ampere
}

// Multiplies reports whether the device multiplies large tiles of a type on tensor cores.
func (t Target) Multiplies(elem base.DType) bool {
	large := &kernel.Tile{Elem: elem, Rows: 64, Columns: 64}
	return t.pathOf(&kernel.TileOp{Dst: large, Srcs: []*kernel.Tile{large, large}}, warpgroupSize) != Plain
}

// mostSums is how many sums of one product a thread has registers for.
const mostSums = 128

// pathOf returns the best path for a TileDot in a group of that many threads.
func (t Target) pathOf(op *kernel.TileOp, threads int) Path {
	a, b := op.Srcs[0], op.Srcs[1]
	switch {
	case t.Path >= Fragments && t.fragmentOf(op).Rows > 0:
		return Fragments
	case !t.Path.isCUDA() || min(a.Rows, a.Columns, b.Columns) == 1 || !t.hasHalves(a.Elem) && a.Elem != base.I8:
		return Plain
	case t.Path == Warpgroups && a.Elem != base.I8 && threads >= warpgroupSize && a.Rows >= threads/warpSize*fragmentSide &&
		op.Dst.Rows*op.Dst.Columns <= threads*mostSums:
		return Warpgroups
	default:
		return Warps
	}
}

// fragmentOf returns the largest product of a subgroup that divides a TileDot, in whole chunks, or zeros.
func (t Target) fragmentOf(op *kernel.TileOp) (best kernel.MatrixShape) {
	a, b := op.Srcs[0], op.Srcs[1]
	for _, m := range t.Matrices {
		if m.Elem == a.Elem && m.Threads == 0 && a.Rows%m.Rows+b.Columns%m.Columns+a.Columns%m.Depth == 0 &&
			(m.Rows|m.Columns|m.Depth)%perChunk(m.Elem) == 0 && m.Rows*m.Columns >= t.Subgroup &&
			m.Rows*m.Columns*m.Depth > best.Rows*best.Columns*best.Depth {
			best = m
		}
	}
	return best
}

// groupSize chooses the threads of a group: by the largest product on tensor cores, and
// otherwise by the largest tile.
func (t Target) groupSize(body []kernel.Stmt) int {
	const usual, fewestWarps, comfortable = 256, 4, 16
	ops, threads, largest, warp := tileOps(body), 0, 1, max(t.Subgroup, warpSize)
	for _, op := range ops {
		if op.Dst == nil {
			continue
		}
		rows, size := op.Dst.Rows, shapeOf(op.Dst).size()
		if largest = max(largest, size); op.Kind != kernel.TileDot {
			continue
		}
		switch path := t.pathOf(op, max(warpgroupSize, size/mostSums)); {
		case path == Plain:
		case path == Warpgroups || wantsRows(ops):
			threads = max(threads, min(rows/fragmentSide*warp, usual), size/mostSums)
		default:
			threads = max(threads, min(size/(fragmentSide*fragmentSide), fewestWarps)*warp, size/mostSums)
		}
	}
	if t.Software {
		threads = max(threads, warp, largest/comfortable)
	} else if threads == 0 {
		threads = min(max(largest/comfortable, warp), usual)
	}
	return min(max(threads, largest/usual), 1<<log2(t.Threads))
}

// fit is a way to fit a kernel's loops into shared memory.
type fit struct {
	// stages is how many turns of a loop have their loads there. With 0, factors go there only
	// for the product that needs them.
	stages int
	// parts is how many turns each one of a loop over the depth becomes.
	parts int
}

// fits lists the ways, from the fastest.
func (t Target) fits() []fit {
	switch {
	case t.copiesAhead():
		return []fit{{4, 1}, {3, 1}, {4, 2}, {3, 2}, {2, 1}, {3, 4}, {1, 1}, {0, 1}}
	case t.Arch > 0: // a whole turn's loads would not fit the registers
		return []fit{{2, 1}, {2, 2}, {1, 1}, {1, 2}, {2, 4}, {1, 4}, {0, 1}}
	case t.Chunks: // a deep turn hides its loads, which matters more than a second barrier
		return []fit{{2, 1}, {1, 1}, {2, 2}, {1, 2}, {2, 4}, {1, 4}, {0, 1}}
	}
	return []fit{{0, 1}}
}
