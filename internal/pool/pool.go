// Package pool carves large chunks into spans, by best fit, and joins
// neighbours that are given back. It is not safe for concurrent use.
package pool

import (
	"cmp"
	"slices"
)

// Dedicated is the size above which a chunk serves only requests of at least
// half its size, so that a small span never pins a large chunk.
const Dedicated = 64 << 20

// Chunk is one piece of backing memory, which Value stands for.
type Chunk[T any] struct {
	Value T
	Size  int64
	kept  bool
	id    int
}

// Span is a part of a chunk.
type Span[T any] struct {
	Chunk        *Chunk[T]
	Offset, Size int64
	prev, next   *Span[T] // neighbours within the chunk
	free         bool
}

// Pool holds chunks. The zero value is empty.
type Pool[T any] struct {
	free     []*Span[T] // by size, then by place
	spare    *Span[T]   // records to use again, linked by next
	chunks   []*Chunk[T]
	reserved int64
	made     int
}

// Reserved returns the size of all chunks together.
func (p *Pool[T]) Reserved() int64 { return p.reserved }

// Chunks lists the chunks. The list is the pool's own.
func (p *Pool[T]) Chunks() []*Chunk[T] { return p.chunks }

// Add gives the pool a chunk. A kept one serves any request and is never trimmed.
func (p *Pool[T]) Add(value T, size int64, kept bool) {
	p.made++
	c := &Chunk[T]{Value: value, Size: size, kept: kept, id: p.made}
	p.chunks = append(p.chunks, c)
	p.reserved += size
	p.insert(&Span[T]{Chunk: c, Size: size})
}

// Take returns a span of exactly size > 0 bytes, or nil when none fits.
func (p *Pool[T]) Take(size int64) *Span[T] {
	i, _ := slices.BinarySearchFunc(p.free, size, func(s *Span[T], size int64) int { return cmp.Compare(s.Size, size) })
	for ; i < len(p.free); i++ {
		s := p.free[i]
		if c := s.Chunk; !c.kept && c.Size > Dedicated && size < c.Size/2 {
			continue
		}
		p.free = slices.Delete(p.free, i, i+1)
		s.free = false
		if s.Size > size {
			rest := p.newSpan()
			*rest = Span[T]{Chunk: s.Chunk, Offset: s.Offset + size, Size: s.Size - size, prev: s, next: s.next}
			if s.next != nil {
				s.next.prev = rest
			}
			s.Size, s.next = size, rest
			p.insert(rest)
		}
		return s
	}
	return nil
}

// Give returns a span that Take handed out. It must not be used again.
func (p *Pool[T]) Give(s *Span[T]) {
	if next := s.next; next != nil && next.free {
		p.remove(next)
		p.absorbNext(s)
	}
	if prev := s.prev; prev != nil && prev.free {
		p.remove(prev)
		p.absorbNext(prev)
		s = prev
	}
	p.insert(s)
}

// Idle returns the bytes that Trim would remove.
func (p *Pool[T]) Idle() (bytes int64) {
	for _, s := range p.free {
		if s.idle() {
			bytes += s.Size
		}
	}
	return bytes
}

// Trim removes the chunks that hold nothing, and returns their values.
func (p *Pool[T]) Trim() (values []T) {
	p.free = slices.DeleteFunc(p.free, func(s *Span[T]) bool {
		if !s.idle() {
			return false
		}
		values = append(values, s.Chunk.Value)
		p.reserved -= s.Size
		p.chunks = slices.DeleteFunc(p.chunks, func(c *Chunk[T]) bool { return c == s.Chunk })
		return true
	})
	return values
}

func (s *Span[T]) idle() bool { return s.Size == s.Chunk.Size && !s.Chunk.kept }

func (p *Pool[T]) newSpan() *Span[T] {
	s := p.spare
	if s == nil {
		return &Span[T]{}
	}
	p.spare = s.next
	return s
}

func (p *Pool[T]) absorbNext(s *Span[T]) {
	gone := s.next
	s.Size += gone.Size
	if s.next = gone.next; s.next != nil {
		s.next.prev = s
	}
	*gone = Span[T]{next: p.spare}
	p.spare = gone
}

func order[T any](a, b *Span[T]) int {
	return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Chunk.id, b.Chunk.id), cmp.Compare(a.Offset, b.Offset))
}

func (p *Pool[T]) insert(s *Span[T]) {
	s.free = true
	i, _ := slices.BinarySearchFunc(p.free, s, order)
	p.free = slices.Insert(p.free, i, s)
}

func (p *Pool[T]) remove(s *Span[T]) {
	i, _ := slices.BinarySearchFunc(p.free, s, order)
	p.free = slices.Delete(p.free, i, i+1)
}
