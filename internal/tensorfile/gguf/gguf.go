// Package gguf reads the header of a GGUF file: its metadata, and where its tensors are.
//
// A damaged file is InvalidArgument, and a sound one that gorun cannot read is
// Unsupported. The caller adds the path.
package gguf

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

// Magic is how a file starts.
const Magic = "GGUF"

const (
	maxHeader        = 256 << 20
	maxEntries       = 1 << 18 // of keys, and of tensors
	defaultAlignment = 32
	alignmentKey     = "general.alignment"
	// An entry takes at least so much of the file, and about entryBytes of memory.
	leastKey, leastTensor, entryBytes = 13, 24, 256
)

// File is what a header says.
type File struct {
	// Metadata has each value in the Go type of its width: a bool, a string, an
	// integer, a float, or a slice of one of those. An array of arrays is a []any.
	Metadata map[string]any
	// Tensors are in the order of their data, which the file holds, with no overlap.
	Tensors []Tensor
}

// Tensor is an array in the file.
type Tensor struct {
	Name string
	// Type is base.NoType where gorun lacks it. TypeName is GGUF's name for it.
	Type     base.DType
	TypeName string
	Shape    []int // outermost first
	// Offset counts from the file's start. Size is 0 for a type that is not known at all.
	Offset, Size int64
}

// storage is one of GGUF's types of tensor.
type storage struct {
	name            string
	dtype           base.DType
	elements, bytes int // of a block
}

func ours(t base.DType) storage {
	elements, bytes := t.Block()
	return storage{t.String(), t, elements, bytes}
}

func other(name string, elements, bytes int) storage {
	return storage{name, base.NoType, elements, bytes}
}

var storages = map[uint32]storage{
	0: ours(base.F32), 1: ours(base.F16), 28: ours(base.F64), 30: ours(base.BF16),
	24: ours(base.I8), 25: ours(base.I16), 26: ours(base.I32), 27: ours(base.I64),
	2: ours(base.Q4_0), 3: ours(base.Q4_1), 6: ours(base.Q5_0), 7: ours(base.Q5_1), 8: ours(base.Q8_0),
	10: ours(base.Q2_K), 11: ours(base.Q3_K), 12: ours(base.Q4_K), 13: ours(base.Q5_K), 14: ours(base.Q6_K),
	9: other("q8_1", 32, 36), 15: other("q8_k", 256, 292),
	16: other("iq2_xxs", 256, 66), 17: other("iq2_xs", 256, 74), 18: other("iq3_xxs", 256, 98), 19: other("iq1_s", 256, 50),
	20: other("iq4_nl", 32, 18), 21: other("iq3_s", 256, 110), 22: other("iq2_s", 256, 82), 23: other("iq4_xs", 256, 136),
	29: other("iq1_m", 256, 56), 34: other("tq1_0", 256, 54), 35: other("tq2_0", 256, 66),
	39: other("mxfp4", 32, 17), 40: other("nvfp4", 64, 36), 41: other("q1_0", 128, 18),
}

// Read reads and checks the header of a file of size bytes. Unless hold is nil, it is
// asked ahead for the memory that the result takes, in pieces, and may refuse.
func Read(r io.ReaderAt, size int64, hold func(bytes int64) error) (*File, error) {
	h := &header{src: bufio.NewReaderSize(io.NewSectionReader(r, 0, size), 64<<10), size: size, credit: base.Credit{Hold: hold}}
	if err := h.checkStart(); err != nil {
		return nil, err
	}
	tensors := h.entries("tensors", leastTensor)
	keys := h.entries("keys", leastKey)
	if h.err != nil {
		return nil, h.err
	}
	f := &File{Metadata: map[string]any{}}
	for i := range keys {
		key := h.text()
		if h.err != nil {
			return nil, base.Prefix(h.err, "key %d of %d", i+1, keys)
		}
		if _, repeated := f.Metadata[key]; repeated {
			return nil, base.Invalidf("got the key %s twice, want each key once", base.Quote(key))
		}
		if f.Metadata[key] = h.value(number[uint32](h)); h.err != nil {
			return nil, base.Prefix(h.err, "key %s", base.Quote(key))
		}
	}
	for i := range tensors {
		t := Tensor{Name: h.text()}
		if h.err != nil {
			return nil, base.Prefix(h.err, "tensor %d of %d", i+1, tensors)
		}
		if err := h.describe(&t); err != nil {
			return nil, t.in(err)
		}
		f.Tensors = append(f.Tensors, t)
	}
	if err := f.place(h.at, size); err != nil {
		return nil, err
	}
	return f, nil
}

func (t *Tensor) in(err error) error { return base.Prefix(err, "tensor %s", base.Quote(t.Name)) }

func (h *header) checkStart() error {
	if start, _ := h.src.Peek(32); len(start) < len(Magic) || string(start[:len(Magic)]) != Magic {
		return fileio.NotA("GGUF", start)
	}
	h.take(len(Magic))
	switch version := number[uint32](h); {
	case h.err != nil || version == 2 || version == 3:
		return h.err
	case version != 0 && bits.ReverseBytes32(version) <= 3:
		return base.Errorf(base.Unsupported, "it is big-endian; gguf-convert-endian, of the Python package gguf, converts it")
	default:
		return base.Errorf(base.Unsupported, "got version %d of GGUF, want 2 or 3", version)
	}
}

func (h *header) entries(what string, least int64) int {
	n := h.count(what, least)
	if n > maxEntries {
		h.fail(base.Invalidf("got %d %s, want at most %d", n, what, maxEntries))
	}
	h.charge(int64(n) * entryBytes)
	return n
}

// describe reads what follows a tensor's name. The offset still counts from the data's start.
func (h *header) describe(t *Tensor) error {
	rank := number[uint32](h)
	if rank > base.MaxRank {
		return base.Invalidf("got %d axes, want at most %d", rank, base.MaxRank)
	}
	h.charge(8 * int64(rank))
	t.Shape = make([]int, rank)
	for i := range slices.Backward(t.Shape) {
		t.Shape[i] = int(h.bounded("an axis of"))
	}
	code := number[uint32](h)
	if t.Offset = h.bounded("the offset"); h.err != nil {
		return h.err
	}
	s, known := storages[code]
	if !known {
		s = other(fmt.Sprintf("number %d", code), 1, 0)
	}
	count, err := base.Elements(cmp.Or(s.dtype, base.U8), t.Shape)
	if err == nil && s.elements > 1 && (rank == 0 || t.Shape[rank-1]%s.elements != 0) {
		err = base.Invalidf("got the shape %s, want whole blocks of %s", base.FormatShape(t.Shape), s.name)
	}
	t.Type, t.TypeName, t.Size = s.dtype, s.name, int64(count/s.elements)*int64(s.bytes)
	return err
}

// place checks the tensors against a file whose header ends at end.
func (f *File) place(end, size int64) error {
	alignment := int64(defaultAlignment)
	if value, given := f.Metadata[alignmentKey]; given {
		n, _ := value.(uint32)
		if alignment = int64(n); bits.OnesCount32(n) != 1 {
			return base.Invalidf("key %q: got %s, want a power of two in a u32", alignmentKey, Describe(value))
		}
	}
	slices.SortStableFunc(f.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
	start, free, names := base.AlignUp(end, alignment), int64(0), map[string]bool{}
	for i := range f.Tensors {
		t := &f.Tensors[i]
		switch last := start + t.Offset + t.Size; {
		case names[t.Name]:
			return base.Invalidf("got two tensors named %s, want each name once", base.Quote(t.Name))
		case t.Offset%alignment != 0:
			return t.in(base.Invalidf("its data starts at offset %d, want a multiple of %d", t.Offset, alignment))
		case t.Offset < free:
			return t.in(base.Invalidf("its data starts at offset %d, inside that of %s", t.Offset, base.Quote(f.Tensors[i-1].Name)))
		case last > size:
			return t.in(base.Invalidf("its data ends at byte %d, but the file holds %d bytes: it is cut short", last, size))
		}
		names[t.Name], free, t.Offset = true, t.Offset+t.Size, start+t.Offset
	}
	return nil
}
