package picture

import (
	"image"
	"image/color"
	"io"
)

// samples yields a decoded picture upright, so that no second copy of it is held.
type samples struct {
	*Picture
	at            func(x, y int) color.NRGBA
	rows, columns int
	row, column   int // of the next pixel
	batch         [4 << 10]byte
	left          []byte
}

func (s *samples) Read(p []byte) (int, error) {
	if len(s.left) == 0 {
		if s.row == s.rows {
			return 0, io.EOF
		}
		s.fill()
	}
	n := copy(p, s.left)
	s.left = s.left[n:]
	return n, nil
}

func (s *samples) fill() {
	out := s.batch[:0]
	for s.row < s.rows && len(out)+s.channels <= len(s.batch) {
		x, y := s.column, s.row
		if s.orientation.transposed {
			x, y = y, x
		}
		if s.orientation.fromRight {
			x = s.width - 1 - x
		}
		if s.orientation.fromBottom {
			y = s.height - 1 - y
		}
		c := s.at(x, y)
		if out = append(out, c.R); s.channels >= 3 {
			out = append(out, c.G, c.B)
		}
		if s.channels%2 == 0 {
			out = append(out, c.A)
		}
		if s.column++; s.column == s.columns {
			s.row, s.column = s.row+1, 0
		}
	}
	s.left = out
}

// pixelsOf reads each kind of image in its own terms. Image.At would multiply the colours by alpha, which loses them.
func pixelsOf(decoded image.Image) func(x, y int) color.NRGBA {
	opaque := func(r, g, b uint8) color.NRGBA { return color.NRGBA{r, g, b, 0xff} }
	narrow := func(v uint16) uint8 { return uint8((uint32(v) + 128) / 257) }
	switch m := decoded.(type) {
	case *image.NRGBA:
		return m.NRGBAAt
	case *image.RGBA: // which the decoders use only for what is opaque
		return func(x, y int) color.NRGBA { return color.NRGBA(m.RGBAAt(x, y)) }
	case *image.NRGBA64:
		return func(x, y int) color.NRGBA {
			c := m.NRGBA64At(x, y)
			return color.NRGBA{narrow(c.R), narrow(c.G), narrow(c.B), narrow(c.A)}
		}
	case *image.Paletted:
		var palette [256]color.NRGBA
		for i, c := range m.Palette {
			palette[i] = color.NRGBAModel.Convert(c).(color.NRGBA)
		}
		return func(x, y int) color.NRGBA { return palette[m.ColorIndexAt(x, y)] }
	case *image.YCbCr:
		chroma := chromaOf(m)
		return func(x, y int) color.NRGBA {
			cb, cr := chroma(x, y)
			return opaque(color.YCbCrToRGB(m.Y[m.YOffset(x, y)], cb, cr))
		}
	}
	// Grey, CMYK and 16-bit RGB are opaque too.
	m := decoded.(image.RGBA64Image)
	return func(x, y int) color.NRGBA {
		c := m.RGBA64At(x, y)
		return opaque(narrow(c.R), narrow(c.G), narrow(c.B))
	}
}

// chromaOf interpolates colour planes of half the size, as libjpeg does and so what models
// were trained on. The standard library would repeat each sample, which shows at sharp edges.
func chromaOf(m *image.YCbCr) func(x, y int) (cb, cr uint8) {
	ratio := m.SubsampleRatio
	halfWidth := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	halfHeight := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	// beside returns the neighbour of a pixel that has another sample.
	beside := func(i, size int, halved bool) int {
		if !halved {
			return i
		}
		return min(max(i+i%2*2-1, 0), (size-1)|1)
	}
	return func(x, y int) (cb, cr uint8) {
		x2, y2 := beside(x, m.Rect.Dx(), halfWidth), beside(y, m.Rect.Dy(), halfHeight)
		near, far := m.COffset(x, y), m.COffset(x2, y2)
		across := m.COffset(x2, y)
		down := near + far - across
		mix := func(plane []uint8) uint8 {
			return uint8((9*int(plane[near]) + 3*(int(plane[across])+int(plane[down])) + int(plane[far]) + 8) / 16)
		}
		return mix(m.Cb), mix(m.Cr)
	}
}
