package schedule

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// A Convolution has a kernel only where each group has few results and it is no plain product, or on a host few channels or many results. Any other becomes a product, in one of two ways.

// convolution has the sizes of one. A tap is one element of a window.
type convolution struct {
	*tensor.Value
	x, w, windows                *tensor.Value
	batch, groups, out, channels tensor.Size
	taps, places                 tensor.Shape
}

func convolutionOf(v *tensor.Value) *convolution {
	x, w := v.Args[0], v.Args[1]
	return &convolution{v, x, w, x.Windows(w.Shape[3:], v.Slides), x.Shape[0], w.Shape[0], w.Shape[1], w.Shape[2], w.Shape[3:], v.Shape[2:]}
}

// convolve returns the primitives that suit v.
func (d *Device) convolve(v *tensor.Value) *tensor.Value {
	const mostResults, mostRows = 8, 16
	c := convolutionOf(v)
	switch depth := c.w.Shape[2:].Count(); {
	case !depth.IsFixed() || !c.out.IsFixed() || depth.Is(0) || c.out.Is(0):
	case d.isHost():
		if _, few := c.patch(d); few || c.suitsChannels(d) {
			return v
		}
	case c.taps.Count().Is(1) && c.channels.Max() >= leastBlock: // which is a product as it lies
	case c.out.Max() <= mostResults && threeAxes(c.taps, tensor.One)[1].Max() <= mostRows:
		// Tensor cores are quicker even with most of a tile to spare, if the channels fill its depth.
		if d.TensorCores(c.Type) && c.channels.Max() >= leastBlock && c.suitsShifts(d, directAddress) {
			return c.byShifts()
		}
		return v
	case c.suitsShifts(d, windowAddress):
		return c.byShifts()
	}
	return c.byWindows(d)
}

// sumType is that of the sums before the bias is added.
func (c *convolution) sumType() base.DType {
	if len(c.Args) > 2 {
		return tensor.Computed(c.Type)
	}
	return c.Type
}

// biased adds the bias, in a shape that broadcasts to that of the sums.
func (c *convolution) biased(sums *tensor.Value, shape ...tensor.Size) *tensor.Value {
	if len(c.Args) == 2 {
		return sums.Cast(c.Type)
	}
	return arithmetic(c.Type).apply("add", sums, c.Args[2].Reshape(shape...))
}

// joinsPictures reports whether the windows of all the batch had better be one matrix, since each picture has too few to fill tiles.
func (c *convolution) joinsPictures(d *Device) bool {
	const fewPlaces = 512
	return !d.isHost() && c.batch.Max() > 1 && c.places.Count().Max() < fewPlaces && c.windows.Count().Max() > quick
}

func (c *convolution) byWindows(d *Device) *tensor.Value {
	depth, places := c.w.Shape[2:].Count(), c.places.Count()
	w, windows := c.w.Reshape(c.groups, c.out, depth), c.windows.Reshape(c.batch, c.groups, depth, places)
	if c.joinsPictures(d) {
		y := d.spread(tensor.Product(c.sumType(), w, windows.Permute(1, 2, 0, 3).Reshape(c.groups, depth, c.batch.Mul(places))))
		return c.biased(y, c.groups, c.out, tensor.One).Reshape(c.groups.Mul(c.out), c.batch, places).Permute(1, 0, 2).Reshape(c.Shape...)
	}
	y := d.spread(tensor.Product(c.sumType(), w.Expand(tensor.Shape{c.batch, c.groups, c.out, depth}), windows))
	return c.biased(y, c.groups, c.out, tensor.One).Reshape(c.Shape...)
}

// threeAxes fills up what has an item for each of a picture's axes.
func threeAxes[S ~[]T, T any](items S, missing T) S {
	return slices.Concat(slices.Repeat(S{missing}, 3-len(items)), items)
}

func (s *scheduler) directConvolution(v *tensor.Value, out sink) {
	const mostSums = 16
	c := convolutionOf(v)
	sides, taps, places := threeAxes(c.x.Shape[2:], tensor.One), threeAxes(c.taps, tensor.One), threeAxes(c.places, tensor.One)
	strides, dilations := c.slides()
	jobs := func(rows int) tensor.Size {
		return c.batch.Mul(c.groups).Mul(places[0]).Mul(places[1].Over(rows)).Mul(places[2])
	}
	rows := 1
	for rows < 4 && 4*rows <= places[1].Max() && 2*rows*c.out.Max() <= mostSums && jobs(2*rows).Max() >= s.fill() {
		rows *= 2
	}
	t := s.teamsFor(jobs(rows).Max(), c.channels.Max(), jobs(rows).Max(), true)
	l, _ := t.launch(s, "convolution", lines{}, tensor.One)
	pictures := func(x *tensor.Value, sides tensor.Shape) frame {
		return dense(x.Shape[:2].Count(), sides[0], sides[1], sides[2])
	}
	l.set(table{
		"ACC": tensor.Computed(c.Type), "OUT": c.out.Max(), "ROWS": rows, "TAPS": taps.Max(), "STRIDES": strides, "DILATIONS": dilations,
		"X":    l.source(c.x, pictures(c.x, sides), false),
		"W":    l.source(c.w, dense(c.groups.Mul(c.out), c.channels, taps[0], taps[1], taps[2]), false),
		"SINK": l.sink(out, pictures(v, places), false), "BIAS": false,
	})
	if len(v.Args) > 2 {
		l.set(table{"BIAS": l.source(v.Args[2], dense(v.Shape[1]), false)})
	}
	l.run(t.groups(jobs(rows)), jobs(rows), c.groups, c.channels, places[0], places[1], places[2], sides[1].Plus(-1))
}

// shifted is the function of a Product whose first factor is a reshape of [matrices, rows, taps..., columns].
// Each tap's block of columns is a matrix in memory.
const shifted = "shifted"

// leastBlock divides the columns of such a block.
const leastBlock = 32

func (c *convolution) block() tensor.Size { return c.channels.Over(leastBlock).Times(leastBlock) }

// grid returns how many places each of the picture's axes has for one phase of its stride, and how many phases there are.
func (c *convolution) grid() (sides, phases tensor.Shape) {
	for i, slide := range c.Slides {
		sides, phases = append(sides, c.x.Shape[2+i].Over(slide.Stride)), append(phases, tensor.Fixed(slide.Stride))
	}
	return sides, phases
}

// rows returns how many places of the grid lie from the first window's start to the last one's.
func (c *convolution) rows() tensor.Size {
	sides, _ := c.grid()
	rows := c.batch.Mul(sides.Count())
	for axis, stride := range sides.Strides() {
		rows = rows.Sub(stride.Mul(sides[axis].Sub(c.places[axis])))
	}
	return rows.AtLeast(tensor.Size{})
}

// A unit takes so many nanoseconds for an element of a window: in a product, and at best in convolution.lua, where windows share them.
const windowAddress, directAddress = 0.45, 0.1

// suitsShifts compares rough times, in nanoseconds. Shifts copy x and the result, and sum more. The other ways work out each element's address.
func (c *convolution) suitsShifts(d *Device, perAddress float64) bool {
	const perLaunch, perByte = 2000, 0.1
	sides, phases := c.grid()
	taps, perUnit := c.taps.Count(), 1/float64(d.units())
	if tensor.Computed(c.Type) != base.F32 || taps.Max() <= 1 || slices.ContainsFunc(c.Slides, func(s tensor.Slide) bool { return s.Stride > 1 && s.Dilation > 1 }) ||
		d.Room.Check(base.F32, tensor.Shape{c.groups, c.batch, sides.Count(), c.block().Mul(phases.Count()).AtLeast(c.out)}) != nil ||
		d.Room.Check(c.Type, tensor.Shape{c.groups, c.out, taps, c.block()}) != nil {
		return false
	}
	count := func(sizes ...tensor.Size) float64 { return float64(tensor.Shape(sizes).Count().Max()) }
	perProduct := 1 / d.machineFor(c.Type).products
	copied := count(c.groups, c.batch, sides.Count(), phases.Count(), c.block()) + count(c.Shape...)
	shifts := 2*perLaunch + perUnit*(copied*float64(c.Type.Size())*perByte+count(c.groups, c.rows(), c.out, taps, c.block())*perProduct)
	return shifts < perUnit*count(c.windows.Shape...)*(perAddress+count(c.out)*perProduct)
}

// byShifts copies x to a matrix with a row for each place, and a column for each channel. What one tap takes is then that
// matrix from some row on, which tiles load as it lies. With strides, each phase of them has such a matrix.
// Windows that straddle an edge are summed too, and left out after.
func (c *convolution) byShifts() *tensor.Value {
	sides, phases := c.grid()
	block, rows, rank := c.block(), c.rows(), len(c.taps)
	extended := func(v *tensor.Value, axis int, size tensor.Size) *tensor.Value {
		if size.Equal(v.Shape[axis]) {
			return v
		}
		return tensor.Concat([]*tensor.Value{v, number(v.Type, v.Shape.With(axis, size.Sub(v.Shape[axis])), int64(0))}, axis)
	}
	// x goes from [batch, groups, channels, place, phase, place, phase...] to [groups, phases..., batch, places..., channels].
	x, shape, placeAxes, phaseAxes := c.x, tensor.Shape{c.batch, c.groups, c.channels}, []int{}, []int{}
	for i := range rank {
		x, shape = extended(x, 2+i, sides[i].Mul(phases[i])), append(shape, sides[i], phases[i])
		placeAxes, phaseAxes = append(placeAxes, 3+2*i), append(phaseAxes, 4+2*i)
	}
	x = x.Reshape(shape...).Permute(slices.Concat([]int{1}, phaseAxes, []int{0, 2}, placeAxes)...)
	x = extended(x.Reshape(c.groups.Mul(phases.Count()).Mul(c.batch), c.channels, sides.Count()), 1, block).Transposed().Stored()
	w := extended(c.w.Reshape(c.groups, c.out, c.channels, c.taps.Count()), 2, block).Transposed().Stored()

	// Along an axis, a tap's number is so many whole strides and then a phase.
	plane := c.batch.Mul(sides.Count()).Mul(block)
	shape, whole, strides := tensor.Shape{c.groups, rows}, tensor.Shape{c.groups, rows}, []tensor.Size{plane.Mul(phases.Count()), block}
	for i, slide := range c.Slides {
		shape, whole = append(shape, c.taps[i].Over(slide.Stride), phases[i]), append(whole, c.taps[i].Over(slide.Stride).Mul(phases[i]))
		strides = append(strides, sides.Strides()[i].Mul(block).Times(slide.Dilation), phases.Strides()[i].Mul(plane))
	}
	whole = append(whole, block)
	a := x.View(append(shape, block), append(strides, tensor.One), tensor.Size{})
	a = a.View(slices.Concat(whole[:2], c.taps, tensor.Shape{block}), whole.Strides(), tensor.Size{})
	depth := c.taps.Count().Mul(block)
	y := tensor.Product(c.sumType(), a.Reshape(c.groups, rows, depth), w.Reshape(c.groups, c.out, depth).Transposed())
	y.Function = shifted

	strides = []tensor.Size{sides.Count().Mul(c.out), rows.Mul(c.out), tensor.One}
	for _, step := range sides.Strides() {
		strides = append(strides, step.Mul(c.out))
	}
	y = c.biased(y, c.groups, tensor.One, c.out)
	return y.View(slices.Concat(tensor.Shape{c.batch, c.groups, c.out}, c.places), strides, tensor.Size{}).Reshape(c.Shape...)
}
