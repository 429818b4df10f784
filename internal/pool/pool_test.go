package pool

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSpansNeverOverlapAndAllComeBack(t *testing.T) {
	const size = 4096
	var p Pool[[]int]
	for range 3 {
		p.Add(make([]int, size), size, false)
	}
	paint := func(s *Span[[]int], from, to int) {
		for i := range s.Size {
			if cell := &s.Chunk.Value[s.Offset+i]; *cell != from {
				t.Fatalf("byte %d belongs to %d, want %d", s.Offset+i, *cell, from)
			} else {
				*cell = to
			}
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var held []*Span[[]int]
	for range 5000 {
		if s := p.Take(1 + rng.Int64N(700)); s != nil {
			paint(s, 0, 1)
			held = append(held, s)
		}
		for len(held) > 0 && rng.IntN(2) == 0 {
			i := rng.IntN(len(held))
			paint(held[i], 1, 0)
			p.Give(held[i])
			held = slices.Delete(held, i, i+1)
		}
	}
	for _, s := range held {
		p.Give(s)
	}
	if idle, trimmed := p.Idle(), len(p.Trim()); idle != 3*size || trimmed != 3 || p.Reserved() != 0 || len(p.Chunks()) != 0 {
		t.Fatalf("idle %d, trimmed %d, reserved %d", idle, trimmed, p.Reserved())
	}
}

func TestASmallSpanNeverPinsALargeChunk(t *testing.T) {
	var p Pool[string]
	p.Add("large", 4*Dedicated, false)
	if s := p.Take(256); s != nil {
		t.Fatal("a small request was carved from a large chunk")
	}
	p.Add("kept", 4*Dedicated, true)
	s := p.Take(256)
	if s == nil || s.Chunk.Value != "kept" {
		t.Fatalf("got %v, want a span of the kept chunk", s)
	}
	p.Give(s)
	if got := p.Trim(); !slices.Equal(got, []string{"large"}) {
		t.Fatalf("trimmed %v", got)
	}
}
