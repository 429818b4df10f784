package tiles

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/rig"
)

// sharedBase is the address of the model's shared memory, as on a card that reserves the first KiB.
const sharedBase = 1024

// word is four bytes of shared memory, and what has happened to them.
type word struct {
	bits uint32
	// These are epochs and threads. A reader of -1 stands for several.
	written, writer, read, reader int
	arriving                      bool // a copy to it has not been waited for
	unfenced                      bool // wgmma may not see it yet
	busy                          int  // the running products that read it
}

type registerState uint8

const (
	touched registerState = iota // by an ordinary instruction, since the last wgmma.fence
	fenced
	running // a product that has not been waited for writes it
)

// async is what a thread has started. The last batch of each kind is still open.
type async struct {
	copies, products batches
	unfenced         []int
	states           []registerState
	awaited          map[*kernel.Var]int // how many products write each
}

// batches holds what happens when each thing in a batch is waited for.
type batches struct {
	closed [][]func()
	open   []func()
}

func (b *batches) commit() { b.closed, b.open = append(b.closed, b.open), nil }

func (b *batches) await(but int) {
	for ; len(b.closed) > but; b.closed = b.closed[1:] {
		for _, finish := range b.closed[0] {
			finish()
		}
	}
}

func (t *thread) get(v *kernel.Var) uint64 {
	if t.states[v.ID] == running {
		panic("a sum is used while a product is running")
	}
	t.states[v.ID] = touched
	return t.vars[v.ID]
}

func (t *thread) set(v *kernel.Var, bits uint64) {
	t.get(v)
	t.vars[v.ID] = bits
}

func (t *thread) readShared(i int) uint32 {
	switch w := &t.shared[i]; {
	case w.written == 0 || w.arriving:
		panic(fmt.Sprintf("word %d is read before it has been written", i))
	case w.written == t.epoch && w.writer != t.id:
		panic(fmt.Sprintf("word %d is read with no barrier after its write", i))
	case w.read == t.epoch && w.reader != t.id:
		w.reader = -1
	default:
		w.read, w.reader = t.epoch, t.id
	}
	return t.shared[i].bits
}

func (t *thread) writeShared(i int, bits uint32) {
	w := &t.shared[i]
	if w.arriving || w.busy > 0 || w.read == t.epoch && w.reader != t.id || w.written == t.epoch && w.writer != t.id {
		panic(fmt.Sprintf("word %d is written while it is in use: %+v in epoch %d", i, *w, t.epoch))
	}
	w.bits, w.written, w.writer, w.unfenced = bits, t.epoch, t.id, true
	t.unfenced = append(t.unfenced, i)
}

func packHalf(elem base.DType, v float64) uint32 {
	if elem == base.BF16 {
		return uint32(base.BF16Bits(v))
	}
	return uint32(base.F16Bits(v))
}

// part returns the i-th element of a word.
func part(elem base.DType, word uint64, i int) float64 {
	switch elem {
	case base.F32, base.I32:
		return toFloat(kernel.Register(elem), word)
	case base.I8:
		return float64(int8(word >> (8 * i)))
	case base.BF16:
		return float64(base.BF16Value(uint16(word >> (16 * i))))
	}
	return float64(base.F16Value(uint16(word >> (16 * i))))
}

// run returns the elements of a buffer, in so many words, that r names.
// A run that is read may straddle an end of its buffer, past which it has a number that no test wants.
func (t *thread) run(r kernel.Ref, words int, reading bool) []float64 {
	const stray = 99
	b, i, count := t.args[r.Memory.Param].(*buffer), t.index(r.Index), 4*words/r.Memory.Elem.Size()
	if (b.offset+i)%count != 0 {
		panic("a chunk is misaligned")
	}
	if from, to := max(i, 0), min(i+count, len(b.values)); reading && from < to && to-from < count {
		padded := slices.Repeat([]float64{stray}, count)
		copy(padded[from-i:], b.values[from:to])
		return padded
	}
	return b.values[i : i+count : len(b.values)]
}

// words reads a run, or gives fill.
func (t *thread) words(r kernel.Ref, count int, inside bool, fill byte) []uint32 {
	data, elem := bytes.Repeat([]byte{fill}, 4*count), r.Memory.Elem
	if inside {
		for i, v := range t.run(r, count, true) {
			rig.Check(base.PutFloat(elem, data[i*elem.Size():], v))
		}
	}
	words := make([]uint32, count)
	rig.Must(binary.Decode(data, binary.LittleEndian, words))
	return words
}

func (t *thread) sharedChunk(r kernel.Ref) int {
	i := t.index(r.Index)
	if i%4 != 0 {
		panic("a chunk of shared memory is misaligned")
	}
	return i
}

func (t *thread) intrinsic(s *kernel.Intrinsic) kernel.Stmt {
	t.operands = t.operands[:0]
	for i, e := range s.Args {
		if !s.Op.InPlace || i >= len(s.Dst) {
			t.operands = append(t.operands, t.eval(e))
		} else if e.Op != kernel.Read || e.Var != s.Dst[i] {
			t.set(s.Dst[i], t.eval(e))
		}
	}
	switch args := t.operands; s.Op {
	case kernel.PackHalves:
		elem := base.DType(s.Imm[0])
		t.set(s.Dst[0], uint64(packHalf(elem, toFloat(kernel.F32, args[0]))|packHalf(elem, toFloat(kernel.F32, args[1]))<<16))
	case kernel.CopyAhead:
		t.copyAhead(s, args[0] != 0)
	case kernel.LoadChunk:
		for i, word := range t.words(s.Refs[0], 4, args[0] != 0, 0x55) {
			t.set(s.Dst[i], uint64(word))
		}
	case kernel.StoreChunk:
		for i, per := 0, 4/s.Refs[0].Memory.Elem.Size(); i < 4*per && args[4] != 0; i++ {
			t.run(s.Refs[0], 4, false)[i] = part(s.Refs[0].Memory.Elem, args[i/per], i%per)
		}
	case kernel.SharedAddress:
		t.set(s.Dst[0], uint64(sharedBase+4*t.index(s.Refs[0].Index)))
	case kernel.CommitCopies:
		t.copies.commit()
	case kernel.AwaitCopies:
		t.copies.await(s.Imm[0])
	case kernel.CommitProducts:
		t.products.commit()
	case kernel.AwaitProducts:
		t.products.await(s.Imm[0])
	case kernel.FenceShared:
		for _, i := range t.unfenced {
			t.shared[i].unfenced = false
		}
		t.unfenced = nil
	case kernel.FenceSums:
		for _, v := range s.Dst {
			t.states[v.ID] = max(t.states[v.ID], fenced)
		}
	default:
		return t.meet(s)
	}
	return nil
}

func (t *thread) copyAhead(s *kernel.Intrinsic, inside bool) {
	to, words := t.index(s.Refs[0].Index), s.Imm[0]/4
	if to%words != 0 {
		panic("a copy to shared memory is misaligned")
	}
	for i, word := range t.words(s.Refs[1], words, inside, 0) {
		t.writeShared(to+i, 0)
		t.shared[to+i].arriving = true
		t.copies.open = append(t.copies.open, func() {
			t.shared[to+i].arriving = false
			t.writeShared(to+i, word)
		})
	}
}

func acrossWarp(warp []*thread, s *kernel.Intrinsic) {
	switch s.Op {
	case kernel.SubgroupXor:
		for lane, t := range warp {
			t.set(s.Dst[0], warp[lane^int(t.operands[1])].operands[0])
		}
	case kernel.SubgroupShuffle:
		for _, t := range warp {
			t.set(s.Dst[0], warp[t.operands[1]].operands[0])
		}
	case kernel.LoadBlocks:
		loadBlocks(warp, s)
	case kernel.WarpProduct:
		warpProduct(warp, s)
	case kernel.WarpgroupProduct:
		warpgroupProduct(warp, s)
	default:
		panic("the model has no " + s.Op.Name)
	}
}

// loadBlocks is ldmatrix: lane 8i + r names row r of block i, and four lanes get each row.
func loadBlocks(warp []*thread, s *kernel.Intrinsic) {
	var rows [32]int
	for lane, t := range warp {
		rows[lane] = t.sharedChunk(s.Refs[0])
	}
	for block := range 4 {
		banks := map[int]bool{}
		for _, row := range rows[8*block : 8*block+8] {
			banks[row%32] = true
		}
		if len(banks) < 8 {
			panic("ldmatrix has a bank conflict")
		}
		for lane, t := range warp {
			var bits uint32
			for i := range 2 {
				row, column := lane/4, lane%4*2+i
				if s.Imm[0] == 1 {
					row, column = column, row
				}
				bits |= t.readShared(rows[8*block+row]+column/2) >> (column % 2 * 16) & 0xffff << (16 * i)
			}
			t.set(s.Dst[block], uint64(bits))
		}
	}
}

// leftFragment returns the 16 rows of a left factor, from four operands of each lane.
func leftFragment(warp []*thread, elem base.DType, first int) (a [16][32]float64) {
	per := 4 / elem.Size()
	for lane, t := range warp {
		for r, word := range t.operands[first : first+4] {
			for i := range per {
				a[lane/4+r%2*8][(r/2*4+lane%4)*per+i] = part(elem, word, i)
			}
		}
	}
	return a
}

// sumAt returns the place of a lane's i-th sum.
func sumAt(lane, i int) (row, column int) { return lane/4 + i/2%2*8, i/4*8 + lane%4*2 + i%2 }

func dot(sum float64, a, b *[32]float64) float64 {
	for k := range a {
		sum += a[k] * b[k]
	}
	return sum
}

// warpProduct is mma.sync of m16n8k16, or of m16n8k32 for i8.
func warpProduct(warp []*thread, s *kernel.Intrinsic) {
	elem := base.DType(s.Imm[0])
	a, per, sums := leftFragment(warp, elem, 4), 4/elem.Size(), kernel.Register(elem)
	var columns [8][32]float64
	for lane, t := range warp {
		for r, word := range t.operands[8:] {
			for i := range per {
				columns[lane/4][(r*4+lane%4)*per+i] = part(elem, word, i)
			}
		}
	}
	for lane, t := range warp {
		for i, v := range s.Dst {
			row, column := sumAt(lane, i)
			t.set(v, fromFloat(sums, dot(toFloat(sums, t.operands[i]), &a[row], &columns[column])))
		}
	}
}

// described reads one line of 16 along the depth, by the ISA's canonical layouts.
func (t *thread) described(elem base.DType, descriptor []uint64, across bool, line int) (values [32]float64) {
	field := func(bits uint64) int { return int(bits&0x3fff) << 4 }
	start, leading, stride := field(descriptor[0]), field(descriptor[0]>>16), field(descriptor[1])
	width := [4]int{math.MinInt, 128, 64, 32}[descriptor[1]>>30] // in bytes
	for k := range 16 {
		address := start + line%8*width + line/8*stride + 2*k
		if across {
			address = start + 2*line%width + 2*line/width*leading + k%8*width + k/8*stride
		}
		address ^= address >> 7 & (width/16 - 1) << 4
		i := (address - sharedBase) / 4
		values[k] = part(elem, uint64(t.readShared(i)), address/2%2)
		w := &t.shared[i]
		if w.busy++; w.unfenced || w.written == t.epoch {
			panic(fmt.Sprintf("wgmma reads word %d with no fence and barrier after its write", i))
		}
		t.products.open = append(t.products.open, func() { w.busy, w.read, w.reader = w.busy-1, t.epoch, -1 })
	}
	return values
}

// warpgroupProduct is one warp's quarter of a wgmma.
func warpgroupProduct(warp []*thread, s *kernel.Intrinsic) {
	elem, first := base.DType(s.Imm[0]), warp[0]
	left, right := first.operands[:len(first.operands)-2], first.operands[len(first.operands)-2:]
	var a [16][32]float64
	if len(left) == 4 {
		a = leftFragment(warp, elem, 0)
	} else {
		for row := range a {
			a[row] = first.described(elem, left, s.Imm[2] == 1, first.id/32%4*16+row)
		}
	}
	columns := make([][32]float64, 2*len(s.Dst))
	for column := range columns {
		columns[column] = first.described(elem, right, s.Imm[3] == 1, column)
	}
	for lane, t := range warp {
		if t.awaited == nil {
			t.awaited = map[*kernel.Var]int{}
		}
		for i, v := range s.Dst {
			if t.states[v.ID] == touched {
				panic("wgmma uses a sum with no fence after another access")
			}
			row, column := sumAt(lane, i)
			sum := 0.0
			if s.Imm[1] == 1 {
				sum = toFloat(kernel.F32, t.vars[v.ID])
			}
			t.vars[v.ID], t.states[v.ID] = fromFloat(kernel.F32, dot(sum, &a[row], &columns[column])), running
			t.awaited[v]++
		}
		t.products.open = append(t.products.open, func() {
			for _, v := range s.Dst {
				if t.awaited[v]--; t.awaited[v] == 0 {
					t.states[v.ID] = fenced
				}
			}
		})
	}
}
