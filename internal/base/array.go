package base

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// As in NumPy, an array of more than shownWhole elements shows shownEdge items at
// each end of an axis. That alone does not bound one of many axes; mostShown does.
const (
	shownWhole = 1000
	shownEdge  = 3
	mostShown  = 10_000
	lineWidth  = 75
)

// FormatArray writes a row-major array in brackets, shortened if it is large. It asks
// read for just the elements that it shows, in runs that start at an element's offset.
func FormatArray(t DType, shape []int, read func(offset int, dst []byte) error) (string, error) {
	count, err := Elements(t, shape)
	if err != nil || count == 0 {
		return "[]", err
	}
	p := arrayPrinter{axes: shownIndices(shape, count)}
	for offsets := shownOffsets(shape, p.axes); len(offsets) > 0; {
		run := 1
		for run < len(offsets) && offsets[run] == offsets[0]+run {
			run++
		}
		data := make([]byte, run*t.Size())
		if err := read(offsets[0], data); err != nil {
			return "", err
		}
		for i := range run {
			item := FormatElement(t, data[i*t.Size():])
			p.items, p.width = append(p.items, item), max(p.width, len(item))
		}
		offsets = offsets[run:]
	}
	p.write(0)
	return p.String(), nil
}

// leftOut stands among an axis's indices for those that are not shown.
const leftOut = -1

func shownIndices(shape []int, count int) [][]int {
	axes, shown := make([][]int, len(shape)), 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		n := shape[axis]
		head, tail := n, 0
		if count > shownWhole && n > 2*shownEdge {
			head, tail = shownEdge, shownEdge
		}
		if shown*(head+tail) > mostShown {
			head, tail = 1, 0
		}
		shown *= head + tail
		for i := range head {
			axes[axis] = append(axes[axis], i)
		}
		if head+tail < n {
			axes[axis] = append(axes[axis], leftOut)
		}
		for i := range tail {
			axes[axis] = append(axes[axis], n-tail+i)
		}
	}
	return axes
}

func shownOffsets(shape []int, axes [][]int) []int {
	offsets := []int{0}
	for axis, indices := range axes {
		var inner []int
		for _, outer := range offsets {
			for _, i := range indices {
				if i != leftOut {
					inner = append(inner, outer*shape[axis]+i)
				}
			}
		}
		offsets = inner
	}
	return offsets
}

type arrayPrinter struct {
	strings.Builder
	axes      [][]int
	items     []string // that are still to be written
	width     int      // of the widest
	lineStart int
}

func (p *arrayPrinter) write(axis int) {
	if axis == len(p.axes) {
		p.WriteString(strings.Repeat(" ", p.width-len(p.items[0])) + p.items[0])
		p.items = p.items[1:]
		return
	}
	p.WriteByte('[')
	for n, index := range p.axes[axis] {
		if n > 0 {
			p.separate(axis)
		}
		if index == leftOut {
			p.WriteString("...")
		} else {
			p.write(axis + 1)
		}
	}
	p.WriteByte(']')
}

// separate starts a line for each row and where a row is full, and leaves one empty between matrices.
func (p *arrayPrinter) separate(axis int) {
	inner := len(p.axes) - 1 - axis
	if inner == 0 && p.Len()-p.lineStart+len(", ")+p.width+len(p.axes) <= lineWidth {
		p.WriteString(", ")
		return
	}
	if p.WriteString(",\n"); inner > 1 {
		p.WriteByte('\n')
	}
	p.lineStart = p.Len()
	p.WriteString(strings.Repeat(" ", axis+1))
}

// FormatElement writes the element at the start of src: an integer exactly, and a float
// with the fewest digits that tell it from the others of its type, or an F64 with nine at most.
func FormatElement(t DType, src []byte) string {
	const mostDigits, largestWhole = 9, 1e9
	switch {
	case t.IsSigned():
		return strconv.FormatInt(int64(Bits(t, src)), 10)
	case !t.IsFloat():
		return strconv.FormatUint(Bits(t, src), 10)
	}
	v, _ := Float(t, src)
	if v != v || math.IsInf(v, 0) || v == math.Trunc(v) && math.Abs(v) < largestWhole {
		return FormatNumber(v)
	}
	var rounded float64
	again := make([]byte, t.Size())
	for digits := 1; digits <= mostDigits; digits++ {
		rounded, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
		if PutFloat(t, again, rounded) == nil && bytes.HasPrefix(src, again) {
			break
		}
	}
	if math.Abs(rounded) >= 1 && math.Abs(rounded) < largestWhole {
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}
