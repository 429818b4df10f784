package tile

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

const (
	halfBytes = 2
	// A chunk is the 16 bytes that one thread moves at once.
	chunkWords = 4
	// panelHalves is the width of a swizzled panel: a row of it fills all the banks.
	panelHalves = 64
)

// perWord and perChunk count the elements of a type of at most four bytes.
func perWord(elem base.DType) int  { return wordBytes / elem.Size() }
func perChunk(elem base.DType) int { return chunkWords * perWord(elem) }

// panels is a tile in the arena, with its elements packed as in a buffer. Eight rows of one
// chunk meet in no bank, because a spare chunk follows each row, or because they are swizzled.
type panels struct {
	start expr // the first word
	elem  base.DType
	shape point // as it is stored
	// flipped says that the value is the transpose of what is stored.
	flipped bool
	// swizzled is how CUDA's tensor cores read halves. The columns are cut into panels, each stored
	// row by row. Within 128 bytes the chunks change places by the next bits of the address.
	swizzled bool
}

// width returns the columns of one panel.
func (s *panels) width() int {
	if s.swizzled {
		return min(s.shape.column, panelHalves)
	}
	return s.shape.column
}

// pitch returns the words from a row to the next.
func (s *panels) pitch() int {
	if s.swizzled {
		return s.width() / perWord(s.elem)
	}
	return s.width()/perWord(s.elem) + chunkWords
}

func (s *panels) words() int {
	words := s.shape.column / s.width() * s.shape.row * s.pitch()
	if s.swizzled {
		return base.AlignUp(words, regionAlign)
	}
	return words
}

// straight returns the word of a stored element, before the swizzle.
func (s *panels) straight(p point) int {
	return (p.column/s.width()*s.shape.row+p.row)*s.pitch() + p.column%s.width()/perWord(s.elem)
}

// swizzleShift is how far above the bits of a chunk's place lie the ones that flip them.
const swizzleShift = 3

// word returns the word of a stored element.
func (s *panels) word(p point) int {
	n := s.straight(p)
	if s.swizzled {
		n ^= n >> swizzleShift & (s.pitch() - chunkWords)
	}
	return n
}

// wordAt is word for a place that is known only at run time, from the arena's start.
func (x *expander) wordAt(s *panels, row, column expr) expr {
	row = add(mul(shiftRight(column, log2(s.width())), number(s.shape.row)), row)
	n := x.let(add(mul(row, number(s.pitch())), shiftRight(and(column, number(s.width()-1)), log2(perWord(s.elem)))))
	if s.swizzled {
		n = kernel.Apply(kernel.Xor, n, and(shiftRight(n, swizzleShift), number(s.pitch()-chunkWords)))
	}
	return add(s.start, n)
}

// stored returns where an element of the value is stored.
func (s *panels) stored(p point) point {
	if s.flipped {
		return p.transposed()
	}
	return p
}

// address returns a function from a register's place in l to its word in the arena.
func (x *expander) address(s *panels, l layout) func(point) expr {
	if s.swizzled {
		first := x.scatter(l, s.word)
		return func(p point) expr { return add(s.start, first.with(s.word(p))) }
	}
	row, _ := x.origin(l)
	across := x.scatter(l, func(p point) int { return p.column / perWord(s.elem) }).value
	first := x.atEntry("word", add(mul(row, number(s.pitch())), across))
	return func(p point) expr { return add(add(s.start, first), number(s.word(p))) }
}

// newPanels returns a tile as the device's tensor cores, or its plain products, read it.
func (x *expander) newPanels(elem base.DType, shape point) *panels {
	return &panels{elem: elem, shape: shape, swizzled: x.Path.isCUDA() && x.hasHalves(elem)}
}

// takePanels finds room for count tiles like s, one after the other.
func (x *expander) takePanels(s *panels, count int) region {
	r := x.take(count * s.words())
	if s.start = number(r.start); s.swizzled {
		x.memory.Align = regionAlign * wordBytes
	}
	return r
}

// pack returns the word with these elements, each made an elem as a store would.
func (x *expander) pack(elem base.DType, values ...expr) expr {
	switch {
	case len(values) == 1:
		return values[0].As(kernel.U32)
	case len(values) == 2 && elem.IsFloat() && x.Chunks:
		return x.call(kernel.Intrinsic{Op: kernel.PackHalves, Args: values, Imm: []int{int(elem)}}, kernel.U32, 1)[0]
	}
	word, bits := kernel.ConstInt(kernel.U32, 0), 8*elem.Size()
	for i, v := range values {
		if elem.IsFloat() {
			v = kernel.Recode(kernel.Encode, elem, v)
		} else {
			v = and(kernel.Stored(elem, v), number(1<<bits-1)).As(kernel.U32)
		}
		word = kernel.Apply(kernel.Or, word, shiftLeft(v, bits*i))
	}
	return x.let(word)
}

// unpack returns the elements of words.
func unpack(elem base.DType, words ...expr) (values []expr) {
	bits := 8 * elem.Size()
	for _, word := range words {
		for i := range perWord(elem) {
			field := and(shiftRight(word, bits*i), kernel.ConstInt(kernel.U32, 1<<bits-1))
			switch {
			case bits == 32:
				field = word.As(kernel.Register(elem))
			case elem.IsFloat():
				field = kernel.Recode(kernel.Decode, elem, field)
			default:
				field = kernel.Stored(elem, field.As(kernel.I32))
			}
			values = append(values, field)
		}
	}
	return values
}

// words packs v's elements from p on along the row, as the type elem, into so many words.
func (x *expander) words(v *value, p point, elem base.DType, count int) (words []expr) {
	for range count {
		values := make([]expr, perWord(elem))
		for i := range values {
			if values[i] = v.at(p); elem == v.elem {
				values[i] = v.registers[p] // packing rounds it
			}
			p.column++
		}
		words = append(words, x.pack(elem, values...))
	}
	return words
}

// run returns how many adjacent elements of a row each thread has.
func (v *value) run() int {
	owned := v.layout.owned().column | v.shape.column
	return owned & -owned
}

// packable returns v in a layout in which each thread has whole words, of rows or of columns.
func (x *expander) packable(v *value) *value {
	if per := perWord(v.elem); v.panels == nil && max(v.run(), v.transposed().run()) < per {
		return x.arranged(v, striped(v.shape, per, x.threadBits))
	}
	return v
}

// toPanels writes a packable value that is in registers to the arena, as the type elem. The caller
// puts the barrier before it is read, and releases the region.
func (x *expander) toPanels(v *value, elem base.DType) (*panels, region) {
	per := perWord(elem)
	flipped := v.run() < per
	if flipped {
		v = v.transposed()
	}
	s := x.newPanels(elem, v.shape)
	s.flipped = flipped
	r, address, run := x.takePanels(s, 1), x.address(s, v.layout), min(v.run(), perChunk(elem))
	x.barrier()
	x.when(all(v.only, x.first(v.spare)), func() {
		for _, p := range v.places() {
			if p.column%run == 0 {
				x.write(x.memory, address(p), x.words(v, p, elem, run/per)...)
			}
		}
	})
	return s, r
}

// inPanels returns the place in shared memory of each factor, and a function that releases what it
// took. A factor may be nil.
func (x *expander) inPanels(left, right *value) (a, b *panels, release func()) {
	var taken []region
	place := func(v *value) *panels {
		switch {
		case v == nil:
			return nil
		case v.panels != nil:
			return v.panels
		}
		s, r := x.toPanels(x.packable(v), v.elem)
		taken = append(taken, r)
		return s
	}
	if a, b = place(left), place(right); len(taken) > 0 {
		x.publish()
	}
	return a, b, func() {
		for _, r := range taken {
			x.release(r)
		}
	}
}
