package tile

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// With VK_NV_cooperative_matrix2 a tile is a matrix of the whole group, and the driver chooses
// layouts. A tile is held as sums, of its register type, unless it is loaded only to be a factor.

// widestMatrix is the side that every such driver takes.
const widestMatrix = 256

// translator turns tile statements into those on matrices, one for one.
type translator struct {
	*expander
	// grain divides the sides of every matrix. A side of 1 is held that many times over.
	grain int
	held  map[*kernel.Tile]*kernel.Matrix
	// loaded has the factors that come from the arena.
	loaded map[factor]*kernel.Matrix
}

type factor struct {
	tile *kernel.Tile
	role kernel.Role
}

// inMatrices returns k with body in such matrices, and the size of its groups. It returns nil if
// they cannot do all that body does.
func inMatrices(k *kernel.Kernel, body []kernel.Stmt, block [3]int, t Target) (*kernel.Kernel, [3]int) {
	// Where loops keep all the sums, the matrices of subgroups do as well, and need less of the driver.
	if keepsAll(body) || block[1]*block[2] > 1 {
		return nil, block
	}
	sizes := [][3]int{block}
	if block[0] == 0 {
		// Two groups of four warps take turns on a multiprocessor, where one of eight would wait for itself.
		most := t.below().groupSize(body)
		sizes = nil
		for threads := min(most, 4*warpSize); threads >= warpSize; threads /= 2 {
			sizes = append(sizes, [3]int{threads, 1, 1})
		}
		sizes = append(sizes, [3]int{most, 1, 1})
	}
	t.Shared -= t.MatrixShared
	for _, size := range sizes {
		for _, f := range t.fits() {
			own := withoutTiles(k)
			parted, ok := inParts(own, body, f.parts)
			if !ok || f.stages == 0 {
				continue
			}
			p := newPlan(parted, t)
			p.threadBits = log2(size[0])
			p.stage(parted, f.stages)
			x := &translator{expander: newExpander(p, size[0]), held: map[*kernel.Tile]*kernel.Matrix{}, loaded: map[factor]*kernel.Matrix{}}
			if x.suits(own, size[0]) && x.attempt(own, parted, size, x.statements) == nil {
				return own, size
			}
		}
	}
	return nil, block
}

// suits sets the grain for groups of that many threads, and reports whether they can run k.
func (x *translator) suits(k *kernel.Kernel, threads int) bool {
	x.grain = 0
	for _, op := range x.ops {
		if op.Kind != kernel.TileDot {
			continue
		}
		i := slices.IndexFunc(x.Matrices, func(m kernel.MatrixShape) bool { return m.Elem == op.Srcs[0].Elem && m.Threads == threads })
		if i < 0 || min(op.Dst.Rows, op.Dst.Columns, op.Srcs[0].Columns) == 1 {
			return false
		}
		x.grain = max(x.grain, x.Matrices[i].Rows, x.Matrices[i].Columns, x.Matrices[i].Depth)
	}
	return x.grain > 0 && spareShared(k, threads) <= x.Shared && !slices.ContainsFunc(x.ops, func(op *kernel.TileOp) bool { return !x.takes(op, threads) })
}

func (x *translator) takes(op *kernel.TileOp, threads int) bool {
	t := subject(op)
	register := kernel.Register(t.Elem)
	hasSide := func(n int) bool { return n == 1 || n%x.grain == 0 && n <= widestMatrix }
	if !hasSide(t.Rows) || !hasSide(t.Columns) || shapeOf(t).size() > threads*mostSums || register != kernel.F32 && register != kernel.I32 {
		return false
	}
	switch op.Kind {
	case kernel.TileTranspose:
		return x.staged[t]
	case kernel.TileReduce:
		return register == kernel.F32
	case kernel.TileMap:
		// A function cannot report a fault, and the matrices that it reads have one type.
		return !kernel.Contains(op.Each.Body, func(s kernel.Stmt) bool {
			_, assigns := s.(*kernel.Assign)
			_, branches := s.(*kernel.If)
			return !assigns && !branches
		}) && !slices.ContainsFunc(op.Srcs, func(src *kernel.Tile) bool {
			return kernel.Register(src.Elem) != register || register != kernel.F32 && shapeOf(src) != shapeOf(t)
		})
	}
	return true
}

func (x *translator) statements(list []kernel.Stmt) {
	var staged []func() // loads in a row, which share a barrier
	takeFactors := func() {
		x.settle()
		for _, take := range staged {
			take()
		}
		staged = nil
	}
	for _, s := range list {
		op, isOp := s.(*kernel.TileOp)
		if isOp {
			x.op, x.site = op, op.Site
		}
		if isOp && x.staged[op.Dst] {
			if op.Kind == kernel.TileLoad {
				staged = append(staged, x.stageFactors(op))
			}
			continue
		}
		if needsSettled(s) {
			takeFactors()
		}
		switch loop, _ := s.(*kernel.For); {
		case isOp:
			x.operation(op)
		case x.pipelines[loop] != nil:
			x.pipelined(loop, x.statements)
		default:
			x.rebuild(s, x.statements)
		}
	}
}

func (x *translator) operation(op *kernel.TileOp) {
	switch op.Kind {
	case kernel.TileLoad:
		x.load(op)
	case kernel.TileStore:
		x.store(op)
	case kernel.TileCopy:
		x.onMatrices(kernel.ConvertMatrix, x.of(op.Dst), x.of(op.Srcs[0]))
	case kernel.TileMap:
		x.apply(op)
	case kernel.TileReduce:
		from := x.of(op.Srcs[0])
		x.reduce(x.of(op.Dst), from, op.Dst.Rows != op.Srcs[0].Rows, func(a, b expr) expr { return kernel.Apply(combinations[op.Combine], a, b) })
	case kernel.TileDot:
		var sums *kernel.Matrix
		if len(op.Srcs) > 2 {
			sums = x.of(op.Srcs[2])
		} else {
			sums = x.zeros(*x.of(op.Dst))
		}
		x.onMatrices(kernel.MatrixProduct, x.of(op.Dst), x.factor(op.Srcs[0], kernel.LeftFactor), x.factor(op.Srcs[1], kernel.RightFactor), sums)
	}
}

// of returns the sums that hold t.
func (x *translator) of(t *kernel.Tile) *kernel.Matrix {
	if x.held[t] == nil {
		elem := base.I32
		if t.Elem.IsFloat() {
			elem = base.F32
		}
		x.held[t] = &kernel.Matrix{Elem: elem, Rows: max(t.Rows, x.grain), Columns: max(t.Columns, x.grain), Role: kernel.Sums, Scope: kernel.WholeGroup}
	}
	return x.held[t]
}

func (x *translator) zeros(m kernel.Matrix) *kernel.Matrix {
	x.onMatrices(kernel.ClearMatrix, &m)
	return &m
}

func factorMatrix(elem base.DType, t *kernel.Tile, role kernel.Role) *kernel.Matrix {
	return &kernel.Matrix{Elem: elem, Rows: t.Rows, Columns: t.Columns, Role: role, Scope: kernel.WholeGroup}
}

func (x *translator) factor(t *kernel.Tile, role kernel.Role) *kernel.Matrix {
	if x.staged[t] {
		return x.loaded[factor{t, role}]
	}
	return x.narrowed(t, t.Elem, role)
}

// narrowed returns t as a factor of the type elem. NVIDIA's driver cuts a number off to make it a bf16,
// where it should round it.
func (x *translator) narrowed(t *kernel.Tile, elem base.DType, role kernel.Role) *kernel.Matrix {
	m, sums := factorMatrix(elem, t, role), x.of(t)
	if elem == base.BF16 {
		rounded := *sums
		x.each(&rounded, []*kernel.Matrix{sums}, func(_, _ expr, values []expr) expr { return kernel.Stored(elem, values[0]) })
		sums = &rounded
	}
	x.onMatrices(kernel.ConvertMatrix, m, sums)
	return m
}

// function makes the latest function.
func (x *translator) function(inputs []*kernel.Var, body func() expr) {
	x.when(x.call(kernel.Intrinsic{Op: kernel.OpenFunction}, kernel.Bool, 1)[0], func() {
		x.do(kernel.Intrinsic{Op: kernel.FunctionInputs, Dst: inputs})
		x.do(kernel.Intrinsic{Op: kernel.FunctionResult, Args: []expr{body()}})
	})
}

// each sets the elements of out to what body makes of their place, and of the elements of srcs.
func (x *translator) each(out *kernel.Matrix, srcs []*kernel.Matrix, body func(row, column expr, values []expr) expr) {
	if len(srcs) == 0 {
		srcs = append(srcs, x.zeros(*out))
	}
	place, values := x.variables(kernel.U32, 2), x.variables(kernel.Register(out.Elem), len(srcs))
	x.function(slices.Concat(place, values), func() expr {
		return body(place[0].Read().To(kernel.I32), place[1].Read().To(kernel.I32), reads(values))
	})
	x.onMatrices(kernel.MapMatrix, append([]*kernel.Matrix{out}, srcs...)...)
}

func (x *translator) reduce(out, from *kernel.Matrix, columns bool, combine func(a, b expr) expr) {
	pair := x.variables(kernel.F32, 2)
	x.function(pair, func() expr { return combine(pair[0].Read(), pair[1].Read()) })
	x.do(kernel.Intrinsic{Op: kernel.ReduceMatrix, Matrices: []*kernel.Matrix{out, from}, Imm: []int{int(kernel.ConstBool(columns).Bits)}})
}

// widened returns m in a larger shape. A reduction does that, since the lines that it lengthens have
// one value each.
func (x *translator) widened(m *kernel.Matrix, rows, columns int) *kernel.Matrix {
	for _, shape := range []point{{m.Rows, columns}, {rows, columns}} {
		if wider := *m; shape != (point{m.Rows, m.Columns}) {
			wider.Rows, wider.Columns = shape.row, shape.column
			x.reduce(&wider, m, shape.row != m.Rows, func(a, _ expr) expr { return a })
			m = &wider
		}
	}
	return m
}

func (x *translator) apply(op *kernel.TileOp) {
	f, t, out := op.Each, op.Dst, x.of(op.Dst)
	var srcs []*kernel.Matrix
	for _, src := range op.Srcs {
		srcs = append(srcs, x.widened(x.of(src), out.Rows, out.Columns))
	}
	x.each(out, srcs, func(row, column expr, values []expr) expr {
		x.set(f.Row, and(row, number(t.Rows-1)))
		x.set(f.Column, and(column, number(t.Columns-1)))
		for i, v := range f.Values {
			x.set(v, values[i])
		}
		if x.put(f.Body...); x.roundsLater(t) {
			return f.Result.Read()
		}
		return kernel.Stored(t.Elem, f.Result.Read())
	})
}

// roundsLater reports whether all that reads t converts it to its type.
func (x *translator) roundsLater(t *kernel.Tile) bool {
	return !slices.ContainsFunc(x.ops, func(op *kernel.TileOp) bool {
		return slices.Contains(op.Srcs, t) && op.Kind != kernel.TileDot && (op.Kind != kernel.TileStore || op.Window.Memory.Elem != t.Elem)
	})
}
