package schedule

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Products are chosen by a model of how long they take. Its times are nanoseconds, fitted to an H200 on sides from 1 to 32,000.
// Another device is taken for so many of that one's units.

// tileSize has the constants of matmul_large.lua, with 0 threads where the compiler chooses well.
type tileSize struct {
	height, width, depth, threads int
	// A busy unit takes so long for a turn of a group, and so long besides for each group. No turn is quicker than least.
	turn, edge, least float64
}

// isBare reports whether the tile leaves no registers for a formula that follows.
func (t tileSize) isBare() bool { return t.height*t.width > 128*128 }

// machine is the model of one way to multiply.
type machine struct {
	tiles []tileSize
	// products is how many a unit makes in a nanosecond at best, and launch what a further step costs.
	products, launch float64
}

var (
	cudaCores = machine{[]tileSize{
		{128, 256, 64, 0, 740, 2700, 0}, {128, 128, 32, 0, 260, 1200, 330}, {64, 128, 64, 0, 284, 1100, 340}, {64, 128, 32, 0, 136, 620, 480},
		{128, 32, 64, 0, 226, 570, 350},
		{64, 64, 128, 0, 421, 510, 0}, {32, 128, 64, 0, 263, 600, 390}, {32, 32, 128, 0, 273, 150, 370}, {16, 128, 128, 0, 480, 340, 0}, {16, 64, 64, 0, 107, 240, 265},
	}, 2900, 1400}
	vulkanCores = machine{[]tileSize{
		{128, 128, 64, 0, 826, 2240, 0}, {64, 128, 64, 0, 638, 1140, 0}, {128, 32, 64, 0, 492, 630, 0}, {64, 64, 64, 0, 482, 360, 0},
		{32, 64, 128, 0, 573, 210, 0}, {32, 32, 64, 0, 206, 105, 354}, {16, 64, 256, 0, 796, 470, 0}, {16, 32, 256, 0, 619, 100, 0},
	}, 1300, 4500}
	cudaPlain = machine{[]tileSize{
		{128, 128, 16, 128, 1715, 1400, 1920}, {64, 64, 16, 64, 432, 400, 865}, {64, 64, 32, 128, 924, 400, 1140}, {128, 32, 16, 128, 501, 560, 660},
		{32, 128, 32, 128, 1063, 200, 1185}, {32, 32, 32, 0, 241, 150, 520}, {16, 64, 32, 0, 287, 200, 420},
	}, 150, 2500}
	vulkanPlain = machine{[]tileSize{
		{128, 128, 32, 0, 3504, 4000, 3640}, {64, 128, 32, 128, 1754, 3000, 2170}, {64, 64, 32, 128, 974, 1150, 1200}, {128, 32, 16, 128, 535, 1070, 810},
		{32, 128, 32, 128, 972, 1220, 1275}, {32, 32, 32, 0, 293, 250, 770}, {16, 64, 32, 0, 341, 550, 520},
	}, 150, 2500}
	// These are those of matmul_wide.lua.
	wideNumbers = machine{[]tileSize{{64, 64, 16, 0, 1300, 400, 1600}, {32, 32, 16, 0, 500, 100, 900}}, 50, 2500}
)

const (
	// bytesOfAUnit is how many its share of memory moves in a nanosecond.
	bytesOfAUnit = 32
	// cached is the time to read as much as the cache holds. Beyond that, a turn waits longer for its loads.
	cached = 10000
	// formulaTime is what a busy unit takes to find one element of a view.
	formulaTime = 0.15
	// singleStores is what rows that start anywhere add to a tile of plain sums that is too large to leave by way of shared memory.
	singleStores = 9000
)

// hasTiles reports whether tile.dot takes a type.
func hasTiles(t base.DType) bool { return tensor.Computed(t) == base.F32 || t == base.I8 }

func (d *Device) machineFor(t base.DType) *machine {
	switch {
	case !hasTiles(t):
		return &wideNumbers
	case !d.TensorCores(t) && d.isVulkan():
		return &vulkanPlain
	case !d.TensorCores(t):
		return &cudaPlain
	case d.isVulkan():
		return &vulkanCores
	}
	return &cudaCores
}

func (d *Device) moving(bytes int) float64 { return float64(bytes) / bytesOfAUnit / float64(d.units()) }

// reading returns how long it takes to read the factors once.
func (d *Device) reading(p *product) float64 {
	return d.moving(p.batch.Mul(p.k).Mul(p.m.Add(p.n)).Times(p.a.Type.Size()).Max())
}

// withStep returns a product's time with that of a further step, which moves so many bytes for each element of the result. That also
// takes scratch and the host's time, so it has to gain a few microseconds, or a quarter.
func (d *Device) withStep(time float64, p *product, bytes int) float64 {
	const enough = 3000
	return time + min(time/4, enough) + d.machineFor(p.a.Type).launch + d.moving(2*bytes*p.count())
}

// inTiles returns how long p takes in tiles of a size.
func (d *Device) inTiles(p *product, t tileSize, followed bool) float64 {
	turns, each := float64(over(p.k.Max(), t.depth*p.spans.Max())), float64(over(p.tiles(t.height, t.width).Max(), d.units()))
	reading := d.reading(p)
	if reading > cached {
		t.least *= 2
	}
	busy := turns*max(each*t.turn, t.least) + each*t.edge
	time := math.Sqrt(math.Hypot(busy*busy, reading*reading)) // the longer one, and a little of the other
	if spans := p.spans.Max(); spans > 1 {
		return d.withStep(time, p, 4*spans)
	}
	if followed && t.isBare() {
		return d.withStep(time, p, p.result.Size())
	}
	return time
}

// inLibrary returns how long p takes in cuBLAS, which comes near the peak on any shape, but starts late and cannot go on with the result.
func (d *Device) inLibrary(p *product, followed bool) float64 {
	const start, withoutCores = 6000, 190
	// It takes the spans one after the other, and each has a great depth, which takes so long however small the result is.
	const leastSpan = 20000
	products := d.machineFor(p.a.Type).products
	if p.a.Type.Size() > 2 {
		products = withoutCores
	}
	spans, least := 1.0, 0.0
	if span := p.librarySpan(); span > 0 {
		spans, least = float64(over(p.k.Max(), span)), leastSpan
	}
	time := max(spans*start+max(float64(p.work())/products/float64(d.units()), d.reading(p)), spans*least)
	if followed {
		return d.withStep(time, p, p.result.Size())
	}
	return time
}

// fitted returns a size of tile as it serves p.
func (d *Device) fitted(t tileSize, p *product) tileSize {
	leastDepth := max(16, 32/p.a.Type.Size()) // that tensor cores take
	for p.block%t.depth != 0 || t.depth > leastDepth && 2*p.k.Max() <= t.depth {
		t.depth, t.turn = t.depth/2, t.turn*0.6
	}
	if d.isVulkan() && d.reading(p) > cached { // with no copy that runs ahead, a group that is alone waits for each turn's loads
		t.least = max(t.least, t.turn)
	}
	if !d.TensorCores(p.a.Type) && t.height*t.width >= 128*128 && p.n.IsFixed() && !p.n.IsMultiple(lanes) {
		t.edge += singleStores
	}
	return t
}

// quickest returns the tiles and the span that take the least time, for a product of up to so many rows.
func (s *scheduler) quickest(whole *product, rows int, followed bool) (best choice, least float64) {
	const leastSpan = 128
	best, least = choice{way: byThreads, rows: rows}, math.Inf(1)
	if hasTiles(whole.a.Type) {
		best.way = byTiles
	}
	// The second factor of a convolution's windows, for one, is a formula. A tile that is as high as all the rows works that out as it loads.
	_, inMemory := s.lying(whole.b, whole.batch, whole.k, whole.n)
	part := *whole
	part.m = tensor.Fixed(rows)
	for _, t := range s.machineFor(whole.a.Type).tiles {
		if elements := float64(t.width * t.depth); !inMemory && whole.block == 0 && rows <= t.height && whole.b.Op == tensor.OpView {
			t.turn, t.least = t.turn+elements*formulaTime, t.least+4*elements*formulaTime
		}
		t = s.fitted(t, &part)
		for parts := 1; parts == 1 || whole.k.Max() >= parts*leastSpan; parts += max(parts/3, 1) {
			p, span := part, whole.longSpan()
			if shorter := base.AlignUp(over(whole.k.Max(), parts), t.depth); parts > 1 && (span == 0 || shorter < span) {
				span = shorter
			}
			if p.cutIntoSpans(span, whole.count()); parts > 1 && p.spans.Max()*span < p.k.Max() {
				break
			}
			if time := s.inTiles(&p, t, followed); time < least {
				least, best.tile, best.span = time, t, span
			}
		}
	}
	return best, least
}
