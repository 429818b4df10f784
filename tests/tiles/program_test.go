package tiles

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/kernel/opt"
	"github.com/gorun-gpu/gorun/internal/kernel/tile"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// buffer is an argument: a view that starts offset elements into its allocation.
type buffer struct {
	name         string
	elem         base.DType
	shape        []int
	offset       int
	values, want []float64 // the second is nil for an input
}

func newBuffer(name string, elem base.DType, shape ...int) *buffer {
	count := 1
	for _, n := range shape {
		count *= n
	}
	return &buffer{name: name, elem: elem, shape: shape, values: make([]float64, count)}
}

func (b *buffer) fill(next func() float64) *buffer {
	for i := range b.values {
		b.values[i] = rounded(b.elem, next())
	}
	return b
}

func rounded(elem base.DType, v float64) float64 {
	switch elem {
	case base.F16:
		return float64(base.F16Value(base.F16Bits(v)))
	case base.BF16:
		return float64(base.BF16Value(base.BF16Bits(v)))
	case base.F32:
		return float64(float32(v))
	}
	return v
}

// program is a kernel and one launch of it.
type program struct {
	name, signature, text string
	block                 []int
	grid                  [3]int
	args                  []any // each a *buffer or an int
	tolerance             float64
}

func (p *program) check(t *testing.T) {
	t.Helper()
	for _, arg := range p.args {
		b, ok := arg.(*buffer)
		for i := 0; ok && i < len(b.want); i++ {
			if !(math.Abs(b.values[i]-b.want[i]) <= p.tolerance) {
				t.Fatalf("element %d of %s%v is %v, want %v, from the block %v and\n%s", i, b.name, b.shape, b.values[i], b.want[i], p.block, p.text)
			}
		}
	}
}

// specialized compiles the program for a target.
func (p *program) specialized(t *testing.T, target tile.Target) *kernel.Kernel {
	t.Helper()
	k, err := front.FromSource(p.name, p.text, p.signature, nil, front.Options{Name: p.name})
	if err == nil {
		err = k.Verify()
	}
	var block [3]int
	if p.block != nil {
		block = [3]int(slices.Concat(p.block, []int{1, 1}))
	}
	if err == nil {
		k, block, err = tile.Expand(k, block, target)
	}
	if err == nil {
		k.Subgroup = target.Subgroup
		k = opt.Specialize(k, block, false)
		err = k.Verify()
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, p.text)
	}
	return k
}

func (p *program) runOnModel(t *testing.T, target tile.Target) {
	t.Helper()
	if err := runModel(p.specialized(t, target), p.grid, p.args); err != nil {
		t.Fatalf("%v, from the block %v and\n%s", err, p.block, p.text)
	}
	p.check(t)
}

// runOn launches the program. Elements around each buffer show a stray write.
func (p *program) runOn(t *testing.T, d *runtime.Device) {
	t.Helper()
	const fence, margin = 77, 16
	ctx, args, stream := t.Context(), slices.Clone(p.args), rig.Must(d.Stream())
	wholes := make([]*runtime.Buffer, len(args))
	for i, arg := range args {
		if b, ok := arg.(*buffer); ok {
			all := slices.Concat(slices.Repeat([]float64{fence}, margin+b.offset), b.values, slices.Repeat([]float64{fence}, margin))
			bytes := make([]byte, len(all)*b.elem.Size())
			for j, v := range all {
				rig.Check(base.PutFloat(b.elem, bytes[j*b.elem.Size():], v))
			}
			wholes[i] = rig.Must(d.NewBufferFrom(ctx, b.elem, []int{len(all)}, bytes))
			defer wholes[i].Free()
			args[i] = rig.Must(wholes[i].View(margin+b.offset, b.shape, b.elem))
		}
	}
	k, err := runtime.NewKernel(runtime.KernelSpec{Name: p.name, Lua: p.text, Signature: p.signature, Block: p.block})
	if err == nil {
		err = stream.Launch(ctx, k, runtime.Grid(p.grid[:]...), args...)
	}
	if err == nil {
		err = stream.Sync(ctx)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, p.text)
	}
	for i, whole := range wholes {
		if whole == nil {
			continue
		}
		b, bytes := p.args[i].(*buffer), make([]byte, whole.Size())
		rig.Check(whole.ReadBytes(ctx, 0, bytes))
		for j := range whole.Len() {
			if at, v := j-margin-b.offset, rig.Must(base.Float(b.elem, bytes[j*b.elem.Size():])); at >= 0 && at < len(b.values) {
				b.values[at] = v
			} else if v != fence {
				t.Fatalf("the kernel wrote element %d of %s%v\n%s", at, b.name, b.shape, p.text)
			}
		}
	}
	p.check(t)
}

// matmul is the example's product, of whole numbers.
func matmul(elem base.DType, m, k, n int, sides [3]int, offset int) *program {
	next := wholeNumbers(uint64(m + k + n))
	a, b, c := newBuffer("a", elem, m, k).fill(next), newBuffer("b", elem, k, n).fill(next), newBuffer("c", elem, m, n)
	if a.offset, c.offset = offset, offset; elem == base.I8 {
		c.elem = base.I32
	}
	c.want = newMatrix(m, n, func(row, column int) (sum float64) {
		for i := range k {
			sum += a.values[row*k+i] * b.values[i*n+column]
		}
		return rounded(c.elem, sum)
	}).values
	return &program{
		name: fmt.Sprintf("matmul_%s_%dx%dx%d_by_%dx%dx%d", elem, m, k, n, sides[0], sides[1], sides[2]), args: []any{c, a, b},
		signature: fmt.Sprintf("%s[][], const %s[][], const %[2]s[][]", c.elem, elem), grid: [3]int{(m-1)/sides[0] + 1, (n-1)/sides[2] + 1, 1},
		text: fmt.Sprintf(`function(c, a, b)
  local BM, BK, BN = %d, %d, %d
  local row, column = group_id(0) * BM, group_id(1) * BN
  local sum = tile.full(%q, BM, BN, 0)
  for k = 0, #b - 1, BK do
    sum = tile.dot(tile.load(a, row, k, BM, BK), tile.load(b, k, column, BK, BN), sum)
  end
  tile.store(c, row, column, sum)
end`, sides[0], sides[1], sides[2], kernel.Register(elem)),
	}
}

// attention is the example's, causal, with one head.
func attention(elem base.DType, length, size, queries, keys int) *program {
	whole := wholeNumbers(uint64(length))
	next := func() float64 { return whole() / 4 }
	q, k, v := newBuffer("q", elem, length, size).fill(next), newBuffer("k", elem, length, size).fill(next), newBuffer("v", elem, length, size).fill(next)
	out := newBuffer("out", elem, length, size)
	for row := range length {
		total, sums := 0.0, make([]float64, size)
		for key := range row + 1 {
			score := 0.0
			for i := range size {
				score += q.values[row*size+i] * k.values[key*size+i]
			}
			total += math.Exp(score / 2)
			for i := range sums {
				sums[i] += math.Exp(score/2) * v.values[key*size+i]
			}
		}
		for _, sum := range sums {
			out.want = append(out.want, sum/total)
		}
	}
	return &program{
		name: fmt.Sprintf("attention_%s_%dx%d_by_%dx%d", elem, length, size, queries, keys), args: []any{out, q, k, v}, tolerance: 0.01,
		signature: fmt.Sprintf("%s[][], const %[1]s[][], const %[1]s[][], const %[1]s[][]", elem), grid: [3]int{(length-1)/queries + 1, 1, 1},
		text: fmt.Sprintf(`function(out, q, k, v)
  local SIZE, BM, BN = %d, %d, %d
  local first = group_id() * BM
  local queries = tile.load(q, first, 0, BM, SIZE)
  local top, total, sum = tile.full("f32", BM, 1, -1e30), tile.full("f32", BM, 1, 0), tile.full("f32", BM, SIZE, 0)
  for at = 0, math.min(first + BM, #k) - 1, BN do
    local scores = tile.dot(queries, tile.transpose(tile.load(k, at, 0, BN, SIZE))) / 2
    if at + BN > first then
      scores = tile.map(scores, function(score, row, column) return at + column <= first + row and score or -1e30 end)
    end
    local new_top = math.max(top, tile.max(scores, 1))
    local weights, fade = math.exp(scores - new_top), math.exp(top - new_top)
    top, total = new_top, total * fade + tile.sum(weights, 1)
    sum = tile.dot(tile.cast(weights, %q), tile.load(v, at, 0, BN, SIZE), sum * fade)
  end
  tile.store(out, first, 0, sum / total)
end`, size, queries, keys, elem),
	}
}

// twoProducts has a loop whose first load is read again after its last has arrived. Its tiles start
// before the matrix, whose view starts at an offset.
func twoProducts(offset int) *program {
	const side, length, before = 32, 104, 8
	x, y := newBuffer("x", base.F16, side, length).fill(wholeNumbers(1)), newBuffer("y", base.F32, side, side)
	x.offset, y.want = offset, make([]float64, side*side)
	at := func(row, column int) float64 {
		if column < 0 || column >= length {
			return 0
		}
		return x.values[row*length+column]
	}
	for k := -before; k < length; k += side {
		for i := range side * side * side {
			row, column, step := i/side/side, i/side%side, i%side
			y.want[row*side+column] += at(row, k+step) * (at(step, k+column) + at(step, k+before+column))
		}
	}
	return &program{
		name: fmt.Sprint("two_products_at_", offset), args: []any{y, x}, signature: "f32[][], const f16[][]", grid: [3]int{1, 1, 1},
		text: `function(y, x)
  local sum = tile.full("f32", 32, 32, 0)
  for k = -8, #x[0] - 1, 32 do
    local first = tile.load(x, 0, k, 32, 32)
    sum = tile.dot(first, first, sum)
    sum = tile.dot(first, tile.load(x, 0, k + 8, 32, 32), sum)
  end
  tile.store(y, 0, 0, sum)
end`,
	}
}

// rounding makes halves of numbers that they cannot hold, ties too: for a factor, and in a store.
func rounding(elem base.DType) *program {
	const side = 32
	r := rand.New(rand.NewPCG(1, 2))
	x := newBuffer("x", base.F32, side, side).fill(func() float64 { return float64(r.IntN(20000) - 10000) })
	one, factor, stored := newBuffer("one", elem, side, side), newBuffer("factor", base.F32, side, side), newBuffer("stored", elem, side, side)
	for i := range side {
		one.values[i*side+i] = 1
	}
	for _, v := range x.values {
		factor.want, stored.want = append(factor.want, rounded(elem, v)), append(stored.want, rounded(elem, v))
	}
	return &program{
		name: fmt.Sprint("rounding_", elem), args: []any{factor, stored, x, one}, grid: [3]int{1, 1, 1},
		signature: fmt.Sprintf("f32[][], %s[][], const f32[][], const %[1]s[][]", elem),
		text: fmt.Sprintf(`function(factor, stored, x, one)
  local t = tile.load(x, 0, 0, 32, 32)
  tile.store(factor, 0, 0, tile.dot(tile.cast(t, %q), tile.load(one, 0, 0, 32, 32)))
  tile.store(stored, 0, 0, t)
end`, elem),
	}
}
