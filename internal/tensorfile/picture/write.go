package picture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/gorun-gpu/gorun/internal/base"
)

const (
	jpegQuality = 95
	jpegSide    = 65500 // the most that libjpeg reads
)

// Check says whether an array can be written as a PNG, or else as a JPEG.
func Check(t base.DType, shape []int, asPNG bool) error {
	got := t.String() + base.FormatShape(shape)
	switch {
	case t != base.U8:
		return base.Invalidf("got %s, want u8 for a picture; scale it to 0 to 255 and cast it", got)
	case len(shape) == 1:
		return base.Invalidf("got %s, want u8[height, width, channels] for a picture; the option raw saves bytes as they are", got)
	case len(shape) < 2 || len(shape) > 3 || channelsOf(shape) < 1 || channelsOf(shape) > 4:
		return base.Invalidf("got %s, want u8[height, width, channels] with 1 to 4 channels, or u8[height, width]", got)
	case !asPNG && channelsOf(shape)%2 == 0:
		return base.Invalidf("got %s, want 1 or 3 channels: a JPEG has no alpha, but a PNG has", got)
	case !asPNG && max(shape[0], shape[1]) > jpegSide:
		return base.Invalidf("got %s, want sides of at most %d for a JPEG", got, jpegSide)
	}
	return checkSize(shape[1], shape[0])
}

func channelsOf(shape []int) int {
	if len(shape) == 2 {
		return 1
	}
	return shape[2]
}

// Write encodes samples whose shape has passed Check.
func Write(w io.Writer, shape []int, samples []byte, asPNG bool) error {
	channels, bounds := channelsOf(shape), image.Rect(0, 0, shape[1], shape[0])
	var m image.Image
	switch stride := channels * shape[1]; channels {
	case 1:
		m = &image.Gray{Pix: samples, Stride: stride, Rect: bounds}
	case 2:
		return writeGreyAndAlpha(w, &image.Gray16{Pix: samples, Stride: stride, Rect: bounds})
	case 3:
		rgba := image.NewRGBA(bounds)
		for i := range len(samples) / 3 {
			copy(rgba.Pix[4*i:], samples[3*i:][:3])
			rgba.Pix[4*i+3] = 0xff
		}
		m = rgba
	default:
		nrgba := &image.NRGBA{Pix: samples, Stride: stride, Rect: bounds}
		if m = nrgba; nrgba.Opaque() {
			m = withAlpha{nrgba}
		}
	}
	if asPNG {
		return png.Encode(w, m)
	}
	return jpeg.Encode(w, m, &jpeg.Options{Quality: jpegQuality})
}

// withAlpha keeps the encoder from dropping a fourth channel that is all 255.
type withAlpha struct{ *image.NRGBA }

func (withAlpha) Opaque() bool { return false }

// writeGreyAndAlpha writes a kind that the encoder lacks. Its rows are coded
// just as those of 16-bit grey are, so only the header has to change.
func writeGreyAndAlpha(w io.Writer, m *image.Gray16) error {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, m); err != nil {
		return err
	}
	file := encoded.Bytes()
	file[pngDepth], file[pngColour] = 8, pngAlpha
	binary.BigEndian.PutUint32(file[pngChecksum:], crc32.ChecksumIEEE(file[pngChunkName:pngChecksum]))
	_, err := w.Write(file)
	return err
}
