package runtime_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/runtime"
)

// lesserCard makes a back end's cards look smaller than they are, so that modest products get
// the tiles of large ones, or those of a small device.
type lesserCard struct {
	driver.Backend
	change func(*driver.Card)
}

func (b lesserCard) Cards() []driver.Card {
	cards := slices.Clone(b.Backend.Cards())
	for i := range cards {
		cards[i].Units = 1
		b.change(&cards[i])
	}
	return cards
}

// Open hides cuBLAS too.
func (b lesserCard) Open(card int) (driver.Device, error) {
	d, err := b.Backend.Open(card)
	return struct{ driver.Device }{d}, err
}

func openLesser(t *testing.T, cfg config.Config, change func(*driver.Card)) *runtime.Device {
	return rig.Open(t, cfg, wrapped(func(b driver.Backend) driver.Backend { return lesserCard{b, change} })).Devices()[0]
}

// product is a matmul of factors with the shapes [aBatch..., m, k] and [bBatch..., k, n].
type product struct {
	dtype          runtime.DType
	mode           opMode
	m, n, k        int
	transposed     bool
	aBatch, bBatch []int
}

func (p product) String() string {
	return fmt.Sprintf("%v %v %v%dx%d %v%dx%d transposed=%v", p.dtype, p.mode, p.aBatch, p.m, p.k, p.bBatch, p.k, p.n, p.transposed)
}

func (p product) check(t *testing.T, d *runtime.Device) {
	t.Run(p.String(), func(t *testing.T) {
		rng, last := rand.New(rand.NewPCG(uint64(p.m), uint64(p.n))), []int{p.k, p.n}
		var options []any
		if p.transposed {
			slices.Reverse(last)
			options = append(options, runtime.MatmulOptions{TransposeB: true})
		}
		bound := 1.0
		if !p.dtype.IsFloat() {
			bound = 1 << 15
		}
		a := randomArray(rng, p.dtype, slices.Concat(p.aBatch, []int{p.m, p.k}), -bound, bound)
		b := randomArray(rng, p.dtype, slices.Concat(p.bBatch, last), -bound, bound)
		// Matrix units round toward zero, so over a great depth their errors do not cancel.
		checkOp(t, d, p.mode, max(4*math.Sqrt(float64(p.k)), float64(p.k-4096)), "matmul", append([]any{a, b}, options...)...)
	})
}

// tiledProducts has edges within a tile on each axis, with rows that can be read in wide pieces and rows that cannot.
// The last two are shallower than a tile.
func tiledProducts(dtype runtime.DType) []product {
	return []product{
		{dtype, eagerly, 130, 136, 136, false, nil, nil},
		{dtype, inGraph, 131, 133, 123, false, nil, nil},
		{dtype, inDynamicGraph, 72, 80, 72, false, []int{2, 1}, []int{3}},
		{dtype, inGraph, 129, 136, 136, true, nil, nil},
		{dtype, eagerly, 67, 69, 77, true, []int{3}, []int{2, 1}},
		{dtype, eagerly, 515, 517, 9, false, nil, nil},
		{dtype, inGraph, 300, 304, 25, true, nil, nil},
	}
}

// deepProducts are summed in spans, of which the last is short.
func deepProducts(dtype runtime.DType) []product {
	span := 1 << 14
	if dtype == runtime.F32 {
		span = 1 << 12
	}
	return []product{
		{dtype, eagerly, 24, 32, span + 72, false, []int{2}, []int{2}},
		{dtype, inDynamicGraph, 19, 17, 2*span + 3, true, nil, nil},
	}
}

func TestDeepMatmul(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, p := range slices.Concat(deepProducts(runtime.F32), deepProducts(runtime.BF16)[:1], deepProducts(runtime.I16)[1:]) {
			p.check(t, d)
		}
	})
}

func TestFewRowsByALargeMatrix(t *testing.T) {
	testenv.Long(t)
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, p := range []product{
			{runtime.F32, eagerly, 1, 1031, 8200, false, nil, nil},
			{runtime.I32, inGraph, 2, 1400, 3001, false, []int{2}, []int{2}},
		} {
			p.check(t, d)
		}
	})
}

func TestAThinFactorThatLiesAcrossItsLines(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, p := range []product{
			{runtime.F32, eagerly, 700, 4, 384, false, nil, nil},
			{runtime.F16, inGraph, 350, 3, 385, false, []int{2}, nil},
			{runtime.I32, inDynamicGraph, 130, 2, 384, false, []int{2, 1}, []int{3}},
		} {
			p.check(t, d)
		}
		rng := rand.New(rand.NewPCG(7, 8))
		a, b := randomArray(rng, runtime.F32, []int{384, 3}, -1, 1).upload(d), randomArray(rng, runtime.F32, []int{700, 384}, -1, 1).upload(d)
		got := must(eager(d, "matmul", a, b, map[string]any{"transpose_a": true, "transpose_b": true}))[0]
		want := must(eager(d, "matmul", must(eager(d, "transpose", a))[0], b, runtime.MatmulOptions{TransposeB: true}))[0]
		agree(t, download(got), download(want), 400)
	})
}

func TestMatmulInTiles(t *testing.T) {
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		if cfg.Backend == "cpu" {
			return // it has them only under the sanitizer
		}
		products := tiledProducts(runtime.F32)
		halves, others := slices.Concat(tiledProducts(runtime.F16), tiledProducts(runtime.BF16)), products
		d := openLesser(t, cfg, func(*driver.Card) {})
		if !allOps && d.Info().Kind != "gpu" {
			products, halves, others = products[:3], nil, []product{halves[11]}
		}
		for _, p := range slices.Concat(products, halves) {
			p.check(t, d)
		}
		// Too few threads for the largest tiles, and then the least that Vulkan allows.
		for _, shared := range []int{32 << 10, 16 << 10} {
			d = openLesser(t, cfg, func(c *driver.Card) {
				c.Limits.Threads, c.Limits.Shared = 128, shared
			})
			for _, p := range others {
				p.check(t, d)
			}
		}
	})
}

func TestMatmulOnTensorCores(t *testing.T) {
	for _, path := range []string{"auto", "subgroup"} {
		for _, units := range []int{1, 1000} { // for the largest tiles, and the smallest
			t.Run(fmt.Sprint(path, units), func(t *testing.T) {
				eachOpTarget(t, func(t *testing.T, cfg config.Config) {
					cfg.Tiles = path
					d := openLesser(t, cfg, func(c *driver.Card) { c.Units = units })
					if d.Info().Kind != "gpu" {
						t.Skip("a software device takes the plain path")
					}
					for _, p := range slices.Concat(tiledProducts(runtime.F16), slices.Delete(tiledProducts(runtime.I8), 3, 5), deepProducts(runtime.F16)) {
						p.check(t, d)
					}
					checkWithoutDepth(t, d, runtime.F16, 256)
				})
			})
		}
	}
}

// checkWithoutDepth runs one large graph with sums of several lengths, of which the empty one is 0.
func checkWithoutDepth(t *testing.T, d *runtime.Device, dtype runtime.DType, side int) {
	g := must(d.NewGraph(""))
	defer g.Free()
	k, m := must(g.Dim("k", side)), must(g.Dim("m", side))
	must(g.MarkOutput("c", node(g, "matmul", must(g.Input("a", dtype, m, k)), must(g.Input("b", dtype, k, side)))))
	rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
	filled := func(v float64, shape ...int) *hostArray {
		return tabulate(dtype, shape, func([]int) float64 { return v })
	}
	for _, sizes := range [][2]int{{9, 5}, {9, 0}, {0, 3}, {70, 40}} {
		rows, depth := sizes[0], sizes[1]
		c := filled(7, rows, side).upload(d)
		must(must(d.Stream()).Run(ctx, g, map[string]any{"a": filled(1, rows, depth).upload(d), "b": filled(2, depth, side).upload(d), "c": c}))
		agree(t, download(c), filled(float64(2*depth), rows, side), 0)
	}
}

func TestLargeMatmulWithoutDepth(t *testing.T) {
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		d := openLesser(t, cfg, func(*driver.Card) {})
		checkWithoutDepth(t, d, runtime.F32, 256)
	})
}

// oneUnit is a lesserCard that keeps cuBLAS, which then seems quickest for all that it may take.
type oneUnit struct{ lesserCard }

func (b oneUnit) Open(card int) (driver.Device, error) { return b.Backend.Open(card) }

var eagerForBLAS = wrapped(func(b driver.Backend) driver.Backend { return oneUnit{lesserCard{b, func(*driver.Card) {}}} })

func openWithBLAS(t *testing.T, cfg config.Config, options ...runtime.Option) *runtime.Device {
	t.Setenv("GORUN_CUBLAS", "")
	cfg.Backend, cfg.VisibleDevices = "cuda", "0"
	d := rig.Open(t, cfg, options...).Devices()[0]
	if err := (*device.Device)(d).LoadBLAS(); err != nil {
		testenv.Missing(t, "cublas", err.Error())
	}
	return d
}

// launchesOf counts the kernels of gorun's own that work takes.
func launchesOf(d *runtime.Device, work func()) int64 {
	s := must(d.Stream())
	before := must(s.Stats()).Launches
	work()
	return must(s.Stats()).Launches - before
}

func TestMatmulInCuBLAS(t *testing.T) {
	d := openWithBLAS(t, config.Config{}, eagerForBLAS)
	for _, p := range []product{
		{runtime.F32, eagerly, 815, 813, 817, false, nil, nil},
		{runtime.F64, inGraph, 512, 512, 512, true, nil, nil},
		{runtime.F16, inGraph, 520, 512, 528, false, nil, nil},
		{runtime.F16, eagerly, 301, 304, 496, true, nil, []int{3}},
	} {
		if n := launchesOf(d, func() { p.check(t, d) }); n != 0 {
			t.Errorf("%v took %d kernels, want cuBLAS alone", p, n)
		}
	}
	product{runtime.BF16, eagerly, 512, 512, 512, false, nil, nil}.check(t, d)
	product{runtime.F64, eagerly, 290, 280, 281, false, []int{2, 1}, []int{3}}.check(t, d)
	product{runtime.F16, inDynamicGraph, 180, 192, 200, true, []int{2, 3}, []int{3}}.check(t, d)
	checkWithoutDepth(t, d, runtime.F32, 1024)
}

func TestDeepMatmulInCuBLAS(t *testing.T) {
	d := openWithBLAS(t, config.Config{}, eagerForBLAS)
	for _, p := range []product{
		{runtime.F32, eagerly, 180, 181, 8300, false, []int{2}, []int{2}},
		{runtime.F32, inDynamicGraph, 260, 250, 8301, true, nil, nil},
		{runtime.F16, inGraph, 96, 104, 17000, false, nil, nil},
		{runtime.BF16, inDynamicGraph, 70, 72, 33000, true, nil, nil},
	} {
		p.check(t, d)
	}
	// The first goes to the library a span at a time, and the second is too thin for that.
	for _, shape := range [][2]int{{1024, 1 << 17}, {40, 1e6}} {
		side, k := shape[0], shape[1]
		for dtype, within := range map[runtime.DType]float64{runtime.F32: 1e-4, runtime.F16: 0x1p-10} {
			a, b := full(d, dtype, 0.1, side, k), full(d, dtype, 0.1, k, side)
			tenth := download(must(a.View(0, []int{1}, 0))).values[0]
			expectNear(t, must(eager(d, "matmul", a, b))[0], side*side, float64(k)*tenth*tenth, within)
			a.Free()
			b.Free()
		}
	}
}

func TestCuBLASOnAPartition(t *testing.T) {
	d := openWithBLAS(t, config.Config{VirtualPerPhysical: 2, PartitionCompute: true})
	for _, mode := range []opMode{eagerly, inGraph} {
		if n := launchesOf(d, func() { product{runtime.F32, mode, 812, 813, 814, false, nil, nil}.check(t, d) }); n != 0 {
			t.Errorf("%v: got %d kernels, want cuBLAS alone", mode, n)
		}
	}
}

func TestCuBLASCanBeTurnedOff(t *testing.T) {
	d := openWithBLAS(t, config.Config{}, eagerForBLAS)
	t.Setenv("GORUN_CUBLAS", " Off ")
	if launchesOf(d, func() { product{runtime.F16, eagerly, 512, 512, 512, false, nil, nil}.check(t, d) }) == 0 {
		t.Error("no kernel of gorun's own ran")
	}
	t.Setenv("GORUN_CUBLAS", "of")
	x := must(d.NewBuffer(ctx, runtime.F16, 600, 600))
	rig.Refused(t, errorOf(eager(d, "matmul", x, x)), runtime.ErrInvalidArgument, `GORUN_CUBLAS: got "of", want on or off`)
}
