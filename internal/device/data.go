package device

import (
	"context"
	"io"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

type Element interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 | float32 | float64 | bool
}

// Upload makes a buffer of data's type that holds a copy of it. With no shape it
// has one axis.
func Upload[T Element](ctx context.Context, d *Device, data []T, shape ...int) (*Buffer, error) {
	if d == nil {
		return nil, NilError("device")
	}
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return d.NewBufferFrom(ctx, typeOf[T](), shape, bytesOf(data))
}

func Write[T Element](ctx context.Context, b *Buffer, offset int, data []T) error {
	if err := checkElement[T](b); err != nil {
		return err
	}
	if base.IsBlock(b.dtype) {
		return base.ErrNoEncoder(b.dtype)
	}
	return b.WriteBytes(ctx, offset, bytesOf(data))
}

func Read[T Element](ctx context.Context, b *Buffer) ([]T, error) {
	if err := checkElement[T](b); err != nil {
		return nil, err
	}
	data := make([]T, b.count)
	if err := b.readElements(ctx, 0, bytesOf(data)); err != nil {
		return nil, err
	}
	return data, nil
}

func ReadInto[T Element](ctx context.Context, b *Buffer, offset int, dst []T) error {
	if err := checkElement[T](b); err != nil {
		return err
	}
	return b.readElements(ctx, offset, bytesOf(dst))
}

// readElements is ReadBytes that gives each Bool as 0 or 1, whatever byte a
// kernel or a view has put there. A Go bool may hold no other.
func (b *Buffer) readElements(ctx context.Context, offset int, dst []byte) error {
	err := b.ReadValues(ctx, offset, dst)
	if b.dtype == base.Bool {
		base.ClampBools(dst)
	}
	return err
}

// ReadValues is ReadBytes of elements as their base.ValueType, so it decodes any range
// of a block type.
func (b *Buffer) ReadValues(ctx context.Context, offset int, dst []byte) error {
	if b == nil || !base.IsBlock(b.dtype) || len(dst) == 0 {
		return b.ReadBytes(ctx, offset, dst)
	}
	const width, mostAtOnce = 4, 1 << 18
	if err := b.checkRange(offset, len(dst)/width); err != nil {
		return err
	}
	block, _ := b.dtype.Block()
	for len(dst) > 0 {
		first, count := offset%block, min(len(dst)/width, mostAtOnce)
		blocks := make([]byte, base.BytesOf(b.dtype, base.AlignUp(first+count, block)))
		if err := firstError(base.FromContext(ctx), b.ReadBytes(ctx, offset-first, blocks)); err != nil {
			return err
		}
		base.DecodeBlocks(b.dtype, dst[:count*width], blocks, first)
		offset, dst = offset+count, dst[count*width:]
	}
	return nil
}

func typeOf[T Element]() base.DType {
	switch any(*new(T)).(type) {
	case bool:
		return base.Bool
	case int8:
		return base.I8
	case uint8:
		return base.U8
	case int16:
		return base.I16
	case uint16:
		return base.U16
	case int32:
		return base.I32
	case uint32:
		return base.U32
	case int64:
		return base.I64
	case uint64:
		return base.U64
	case float32:
		return base.F32
	default:
		return base.F64
	}
}

func checkElement[T Element](b *Buffer) error {
	if b == nil {
		return NilError("buffer")
	}
	if b.lacks != nil {
		return b.lacks
	}
	if t := typeOf[T](); t != base.ValueType(b.dtype) && t != base.Carrier(b.dtype) {
		return base.Invalidf("got a slice of %s, want the type of %s", t, b.describe())
	}
	return nil
}

func bytesOf[T Element](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(*new(T))))
}

// elements returns the region of size bytes from element offset on.
func (b *Buffer) elements(offset, size int) (Region, error) {
	block, width := b.dtype.Block()
	switch {
	case size%width != 0:
		return Region{}, base.Invalidf("got %d bytes, want a multiple of %d for %s", size, width, b.describe())
	case offset%block != 0 && size > 0:
		return Region{}, base.Invalidf("got the offset %d, want a multiple of %d, for the blocks of %s", offset, block, b.describe())
	}
	if err := b.checkRange(offset, size/width*block); err != nil {
		return Region{}, err
	}
	return b.region.Slice(base.BytesOf(b.dtype, offset), int64(size)), nil
}

func (b *Buffer) checkRange(offset, count int) error {
	if offset < 0 || offset > b.count || count > b.count-offset {
		return base.Invalidf("got %d elements at offset %d, want a range within the %d elements of %s", count, offset, b.count, b.describe())
	}
	return nil
}

func (b *Buffer) WriteBytes(ctx context.Context, offset int, data []byte) error {
	if err := b.enter(true); err != nil {
		return err
	}
	defer b.dev.core.Unlock()
	r, err := b.elements(offset, len(data))
	if err != nil || r.Size == 0 {
		return err
	}
	q, err := b.writerOf(r)
	if err != nil {
		return err
	}
	return q.Upload(ctx, r, data)
}

func (b *Buffer) ReadBytes(ctx context.Context, offset int, dst []byte) error {
	if err := b.enter(false); err != nil {
		return err
	}
	defer b.dev.core.Unlock()
	r, err := b.elements(offset, len(dst))
	if err != nil || r.Size == 0 {
		return err
	}
	return b.dev.core.download(ctx, dst, r)
}

func (b *Buffer) Fill(ctx context.Context, value any) error {
	if err := b.enter(true); err != nil {
		return err
	}
	defer b.dev.core.Unlock()
	if base.IsBlock(b.dtype) {
		return base.ErrNoEncoder(b.dtype)
	}
	element := make([]byte, b.dtype.Size())
	if err := PutNumber(element, b.dtype, value); err != nil || b.count == 0 {
		return base.Prefix(err, "fill %s", b.describe())
	}
	q, err := b.writerOf(b.region)
	if err != nil {
		return err
	}
	return q.Fill(ctx, b.region, element)
}

func (b *Buffer) To(ctx context.Context, d *Device) (*Buffer, error) {
	if d == nil {
		return nil, NilError("device")
	}
	if err := b.Err(); err != nil {
		return nil, err
	}
	if d.core != b.dev.core {
		return d.FromReader(ctx, b.dtype, b.shape, b.reader(ctx))
	}
	return d.create(ctx, b.dtype, b.shape, driver.Default, func(q *Queue, ctx context.Context, r Region) error {
		if err := d.core.CheckBuffer(b, false); err != nil {
			return err
		}
		return q.CopyResult(ctx, r, b.region, true)
	})
}

// hostPiece is how much of a buffer the host holds at once while it streams one.
const hostPiece = 32 << 20

// FromReader makes a buffer of the bytes that r yields.
func (d *Device) FromReader(ctx context.Context, dtype base.DType, shape []int, r io.Reader) (*Buffer, error) {
	b, err := d.create(ctx, dtype, shape, driver.Default, nil)
	if err != nil {
		return nil, err
	}
	block, width := dtype.Block()
	piece := make([]byte, min(b.size(), int64(hostPiece/width*width)))
	for at := int64(0); at < b.size() && err == nil; at += int64(len(piece)) {
		piece = piece[:min(int64(len(piece)), b.size()-at)]
		if err = fileio.ReadFull(r, piece); err == nil {
			err = firstError(base.FromContext(ctx), b.WriteBytes(ctx, int(at)/width*block, piece))
		}
	}
	if err != nil {
		b.Free()
		return nil, err
	}
	return b, nil
}

// bufferReader yields a buffer's bytes.
type bufferReader struct {
	ctx         context.Context
	b           *Buffer
	next        int // the first element that is not yet fetched
	piece, left []byte
}

func (b *Buffer) reader(ctx context.Context) *bufferReader { return &bufferReader{ctx: ctx, b: b} }

func (r *bufferReader) Read(dst []byte) (int, error) {
	if len(r.left) == 0 {
		block, width := r.b.dtype.Block()
		size := min((r.b.count-r.next)/block, hostPiece/width) * width
		if size == 0 {
			return 0, io.EOF
		}
		if len(dst) >= size {
			return r.fetch(dst[:size])
		}
		if r.piece == nil {
			r.piece = make([]byte, size)
		}
		if _, err := r.fetch(r.piece[:size]); err != nil {
			return 0, err
		}
		r.left = r.piece[:size]
	}
	n := copy(dst, r.left)
	r.left = r.left[n:]
	return n, nil
}

// fetch fills dst with the next elements.
func (r *bufferReader) fetch(dst []byte) (int, error) {
	if err := firstError(base.FromContext(r.ctx), r.b.ReadBytes(r.ctx, r.next, dst)); err != nil {
		return 0, err
	}
	block, width := r.b.dtype.Block()
	r.next += len(dst) / width * block
	return len(dst), nil
}
