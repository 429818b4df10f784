// Package cases makes and checks planning problems, for the planner's tests and
// benchmarks. It shares no code with the planner.
package cases

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
)

// Block is Size bytes that are live on [Start, Stop). It is the same type as plan.Block.
type Block = struct{ Start, Stop, Size int64 }

// Read reads a file with a heading and then lines of "id,start,stop,size".
func Read(path string) ([]Block, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var blocks []Block
	_, rows, _ := strings.Cut(string(data), "\n")
	for row := range strings.FieldsSeq(rows) {
		var b Block
		_, numbers, _ := strings.Cut(row, ",")
		if _, err := fmt.Sscanf(numbers, "%d,%d,%d", &b.Start, &b.Stop, &b.Size); err != nil {
			return nil, fmt.Errorf("%s: the row %q: %w", path, row, err)
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// Check returns what is wrong with a plan, if anything.
func Check(blocks []Block, offsets []int64, alignment, size int64) error {
	if len(offsets) != len(blocks) {
		return fmt.Errorf("got %d offsets for %d blocks", len(offsets), len(blocks))
	}
	var used []int
	end := int64(0)
	for i, b := range blocks {
		if offsets[i] < 0 || offsets[i]%alignment != 0 {
			return fmt.Errorf("block %d is at %d, with the alignment %d", i, offsets[i], alignment)
		}
		if b.Size > 0 && b.Start < b.Stop {
			used, end = append(used, i), max(end, offsets[i]+b.Size)
		}
	}
	if end != size {
		return fmt.Errorf("the blocks end at %d, and the size is %d", end, size)
	}
	slices.SortFunc(used, func(i, j int) int { return cmp.Compare(blocks[i].Start, blocks[j].Start) })
	for k, i := range used {
		for _, j := range used[k+1:] {
			if blocks[j].Start >= blocks[i].Stop {
				break
			}
			if offsets[i] < offsets[j]+blocks[j].Size && offsets[j] < offsets[i]+blocks[i].Size {
				return fmt.Errorf("block %d %v at %d overlaps block %d %v at %d", i, blocks[i], offsets[i], j, blocks[j], offsets[j])
			}
		}
	}
	return nil
}

func source(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// Disguise returns the same problem with its blocks shuffled, its sizes times
// scale, and for an odd seed its time reversed.
func Disguise(blocks []Block, seed uint64, scale int64) []Block {
	out := make([]Block, len(blocks))
	for i, j := range source(seed).Perm(len(blocks)) {
		b := blocks[j]
		if seed%2 == 1 {
			b.Start, b.Stop = -b.Stop, -b.Start
		}
		out[i] = Block{b.Start, b.Stop, b.Size * scale}
	}
	return out
}

// Perfect returns about n blocks that fill a rectangle of the given height with no
// gap. They are laid from the bottom, so that few straight cuts part them.
func Perfect(seed uint64, n int, height int64) []Block {
	r := source(seed)
	heights := make([]int64, n/2+2)
	layers := int64(2)
	for 6*layers*layers < int64(n) {
		layers++
	}
	var blocks []Block
	for {
		low := slices.Min(heights)
		if low == height {
			return Disguise(blocks, seed, 1)
		}
		start := slices.Index(heights, low)
		stop := start + 1
		for longest := 1 + r.IntN(3*int(layers)); stop < len(heights) && heights[stop] == low && stop-start < longest; {
			stop++
		}
		top := min(height, low+1+r.Int64N(max(1, height/layers)))
		if start > 0 && r.IntN(3) > 0 {
			top = heights[start-1]
		} else if stop < len(heights) && heights[stop] > low && r.IntN(3) > 0 {
			top = heights[stop]
		}
		for t := start; t < stop; t++ {
			heights[t] = top
		}
		blocks = append(blocks, Block{int64(start), int64(stop), top - low})
	}
}

// Random returns n blocks, one starting at each step, that live for up to longest.
func Random(seed uint64, n int, longest int64) []Block {
	r := source(seed)
	blocks := make([]Block, n)
	for i := range blocks {
		blocks[i] = Block{int64(i), int64(i) + 1 + r.Int64N(longest), 256 * (1 + r.Int64N(4<<r.IntN(9)))}
	}
	return blocks
}

// Periodic returns n blocks of a network that repeats one random layer, in which
// every block lives about as long as the others.
func Periodic(seed uint64, n int) []Block {
	r := source(seed)
	layer, life := make([]Block, 30+r.IntN(40)), 3+r.Int64N(6)
	for i := range layer {
		layer[i] = Block{0, life + r.Int64N(3), 256 * (1 + r.Int64N(64))}
	}
	blocks := make([]Block, n)
	for i := range blocks {
		b := layer[i%len(layer)]
		blocks[i] = Block{int64(i), int64(i) + b.Stop, b.Size}
	}
	return blocks
}

// Transformer returns the tensors of a forward pass, twelve for each layer. The
// layers differ in width, and some are read again much later.
func Transformer(seed uint64, layers int) []Block {
	r := source(seed)
	var blocks []Block
	for range layers {
		x, scores := 1024*(8+r.Int64N(8)), 1024*(16+r.Int64N(32))
		skip := int64(0)
		if r.IntN(4) == 0 {
			skip = r.Int64N(100)
		}
		for _, t := range [][2]int64{
			{9 + skip, x}, {4, x}, {4, x}, {3, x / 4}, {4, x / 4}, {2, scores}, {2, scores}, {2, x}, {5, x}, {3, 3 * x}, {2, 3 * x}, {2, 3 * x},
		} {
			now := int64(len(blocks))
			blocks = append(blocks, Block{now, now + t[0], t[1]})
		}
	}
	return blocks
}

// Training returns the tensors of a forward and a backward pass, five for each
// layer. Activations live until their gradient, and weights' gradients until an
// update some steps later.
func Training(seed uint64, layers int) []Block {
	r := source(seed)
	var blocks []Block
	for layer := range int64(layers) {
		size := func() int64 { return 256 * (1 + r.Int64N(8)) << r.IntN(8) }
		forward, backward, x := 2*layer, 5*int64(layers)-3*layer, size()
		blocks = append(blocks,
			Block{forward, backward + r.Int64N(12), x},
			Block{forward, forward + 2 + r.Int64N(4), size()},
			Block{backward - 1, backward + 3 + r.Int64N(6), x},
			Block{backward, backward + 2, size()},
			Block{backward + 1, backward + 2 + r.Int64N(int64(layers)), size() / 2})
	}
	return blocks
}

// Cut returns about n blocks that are cut from a square of the given side: each
// piece is halved one way or the other, or, one time in four, made a pinwheel of five.
func Cut(seed uint64, n int, side int64) []Block {
	r := source(seed)
	blocks := []Block{{0, side, side}}
	inside := func(length int64) int64 { return 1 + r.Int64N(length-1) }
	twoInside := func(length int64) (int64, int64) {
		first := inside(length - 1)
		return first, first + inside(length-first)
	}
	area := func(i int) int64 { return (blocks[i].Stop - blocks[i].Start) * blocks[i].Size }
	for len(blocks) < n {
		i := r.IntN(len(blocks))
		if j := r.IntN(len(blocks)); area(j) > area(i) {
			i = j
		}
		b := blocks[i]
		if min(b.Stop-b.Start, b.Size) < 3 {
			continue
		}
		var pieces []Block
		switch way := r.IntN(8); {
		case way < 3:
			t := b.Start + inside(b.Stop-b.Start)
			pieces = []Block{{b.Start, t, b.Size}, {t, b.Stop, b.Size}}
		case way < 6:
			y := inside(b.Size)
			pieces = []Block{{b.Start, b.Stop, y}, {b.Start, b.Stop, b.Size - y}}
		default:
			t, u := twoInside(b.Stop - b.Start)
			y, z := twoInside(b.Size)
			t, u = b.Start+t, b.Start+u
			pieces = []Block{{b.Start, u, y}, {u, b.Stop, z}, {t, b.Stop, b.Size - z}, {b.Start, t, b.Size - y}, {t, u, z - y}}
		}
		blocks = slices.Replace(blocks, i, i+1, pieces...)
	}
	return Disguise(blocks, seed, 1)
}
