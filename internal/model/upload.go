package model

import (
	"context"
	endian "encoding/binary"
	"io"
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/graph"
)

// compute makes the buffer of a weight. The tensors that only it comes from are freed at once.
func (m *Model) compute(ctx context.Context, a *array) (b *device.Buffer, err error) {
	if a.file != nil {
		return m.upload(ctx, a)
	}
	defer catch(&err)
	g := check(graph.New(m.dev, "weights"))
	defer g.Free()
	var passing []*device.Buffer
	defer func() {
		for _, b := range passing {
			b.Free()
		}
	}()
	e := newEmitter(ctx, g, func(a *array) any {
		if a.held == nil {
			passing = append(passing, check(m.upload(ctx, a)))
			return passing[len(passing)-1]
		}
		return m.buffers[a.held.number]
	})
	check(g.MarkOutput(outputName(0), e.tensor(a)))
	must(g.Compile(ctx, graph.CompileOptions{}))
	stream := check(m.dev.Stream())
	b = check(runFor(ctx, g, stream, nil))[0]
	if err := stream.Sync(ctx); err != nil {
		b.Free()
		return nil, err
	}
	return b, nil
}

func (m *Model) upload(ctx context.Context, a *array) (*device.Buffer, error) {
	file, err := a.file.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var r io.Reader = file
	if own := a.file.Element.DType(); own.IsFloat() && own != a.dtype {
		r = &converter{from: file, own: own, to: a.dtype}
	}
	b, err := m.dev.FromReader(ctx, a.dtype, a.shape.Max(), r)
	return b, base.Prefix(err, "the tensor %s", base.Quote(a.file.Name))
}

var littleEndian = endian.LittleEndian

// converter yields floats in another type. It is read in whole elements.
type converter struct {
	from    io.Reader
	own, to base.DType
	piece   []byte
}

func (c *converter) Read(dst []byte) (int, error) {
	const most = 1 << 16
	n, from, to := min(len(dst)/c.to.Size(), most), c.own.Size(), c.to.Size()
	if c.piece == nil {
		c.piece = make([]byte, most*from)
	}
	if err := fileio.ReadFull(c.from, c.piece[:n*from]); err != nil {
		return 0, err
	}
	if c.own == base.F32 && to == 2 { // as most are, and so worth a loop of its own
		narrow := base.F16Bits
		if c.to == base.BF16 {
			narrow = base.BF16Bits
		}
		for i := range n {
			littleEndian.PutUint16(dst[2*i:], narrow(saturated(float64(math.Float32frombits(littleEndian.Uint32(c.piece[4*i:]))), c.to)))
		}
		return 2 * n, nil
	}
	for i := range n {
		v, _ := base.Float(c.own, c.piece[i*from:]) // whose error is for integers
		if err := base.PutFloat(c.to, dst[i*to:], saturated(v, c.to)); err != nil {
			return 0, err
		}
	}
	return n * to, nil
}
