package tile

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// This file moves the windows whose rows do not start on chunks. Every kernel has this code at each
// of its loads, so it is kept short.

// run is some adjacent elements of panels: their first word in the arena, and their place in the tile.
type run struct{ word, row, column expr }

// eachRun shares s among the threads in runs of a length, in a loop. It passes visit up to
// most at a time, so that their loads can be under way together.
func (x *expander) eachRun(s *panels, length, most int, visit func([]run)) {
	count, inRow := s.shape.size()/length, s.shape.column/length
	batch := max(min(most, count/x.threads/2), 1)
	if x.threads != 1<<x.threadBits {
		batch = 1
	}
	x.count(x.thread, count, batch*x.threads, func(first expr) {
		row, column := x.let(shiftRight(first, log2(inRow))), x.let(mul(and(first, number(inRow-1)), number(length)))
		runs := make([]run, batch)
		for i := range runs {
			r := &runs[i]
			r.row, r.column = add(row, number(i*x.threads/inRow)), add(column, number(i*x.threads%inRow*length))
			r.word = x.wordAt(s, r.row, r.column)
		}
		visit(runs)
	})
}

const mostInFlight = 4

// inFlight returns how many runs a thread loads at a time. Where it happens once, or for the heads of attention, short code matters more.
func (x *expander) inFlight() int {
	if x.loops == 0 || x.tall {
		return 1
	}
	return mostInFlight
}

// padWord returns a word full of w's padding.
func (x *expander) padWord(w *kernel.Window) expr {
	return x.pack(w.Memory.Elem, slices.Repeat([]expr{w.Pad}, perWord(w.Memory.Elem))...)
}

// copyShifted copies a window to s. Each chunk of s is cut out of the two that it straddles in the
// buffer. One of those is read only if it has an element that is wanted, so it lies in mapped memory.
func (x *expander) copyShifted(s *panels, w *kernel.Window) {
	per, pad := perChunk(s.elem), x.padWord(w)
	x.eachRun(s, per, x.inFlight(), func(runs []run) {
		var finish []func()
		for _, r := range runs {
			row, column := x.let(add(w.Row, r.row)), x.let(add(w.Column, r.column))
			// The run's elements from lo to hi - 1 lie in the matrix's columns.
			touches := x.let(overlaps(column, per, w.Columns))
			lo := x.let(pick(touches, kernel.Apply(kernel.Max, sub(number(0), column), number(0)), number(0)))
			hi := x.let(pick(touches, add(lo, kernel.Apply(kernel.Min, sub(w.Columns, add(column, lo)), sub(number(per), lo))), number(0)))
			inside, at := x.let(and(touches, below(row, w.Rows))), x.let(element(w, row, column))
			skew := x.let(and(add(w.Memory.Skew(), at), number(per-1)))
			second := x.let(sub(number(per), skew))
			read := func(index, wanted expr) []expr {
				from := []kernel.Ref{{Memory: w.Memory, Index: add(at, index)}}
				return x.call(kernel.Intrinsic{Op: kernel.LoadChunk, Refs: from, Args: []expr{and(inside, wanted)}}, kernel.U32, chunkWords)
			}
			words := slices.Concat(read(sub(number(0), skew), below(lo, second)), read(second, below(second, hi)))
			finish = append(finish, func() {
				words = x.shifted(words, x.let(mul(skew, number(s.elem.Size()))))
				for i := range words {
					mask := x.let(and(x.bitsBelow(hi, i, s), not(x.bitsBelow(lo, i, s))))
					words[i] = pick(inside, kernel.Apply(kernel.Xor, pad, and(mask, kernel.Apply(kernel.Xor, pad, words[i]))), pad)
				}
				x.write(x.memory, multiple(r.word, chunkWords), words...)
			})
		}
		for _, f := range finish {
			f()
		}
	})
}

// shifted returns the chunk that starts so many bytes into two.
func (x *expander) shifted(words []expr, bytes expr) []expr {
	for by := chunkWords / 2; by > 0; by /= 2 {
		stays := x.let(equal(and(bytes, number(by*wordBytes)), number(0)))
		for i := range words[by:] {
			words[i] = x.let(pick(stays, words[i], words[i+by]))
		}
		words = words[:len(words)-by]
	}
	down := x.let(mul(and(bytes, number(wordBytes-1)), number(8)).As(kernel.U32))
	up := x.let(sub(kernel.ConstInt(kernel.U32, 31), down))
	for i := range chunkWords {
		words[i] = kernel.Apply(kernel.Or, kernel.Apply(kernel.Shr, words[i], down), kernel.Apply(kernel.Shl, shiftLeft(words[i+1], 1), up))
	}
	return words[:chunkWords]
}

// bitsBelow returns those of a word of a chunk that belong to its first n elements.
func (x *expander) bitsBelow(n expr, word int, s *panels) expr {
	bits := x.let(kernel.Apply(kernel.Max, sub(mul(n, number(8*s.elem.Size())), number(32*word)), number(0)).As(kernel.U32))
	ones := kernel.ConstBits(kernel.U32, 1<<32-1)
	return pick(below(bits, number(32)), not(kernel.Apply(kernel.Shl, ones, bits)), ones)
}
