// Package picture turns PNG and JPEG files into rows of 8-bit samples, and back.
// The standard library does the coding. This package reads what that leaves out,
// such as the orientation, and checks a file's claims before anything is allocated.
package picture

import (
	"bufio"
	"errors"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"regexp"

	"github.com/gorun-gpu/gorun/internal/base"
)

// maxPixels has room for the 200 million of the largest cameras.
const maxPixels = 1 << 28

// ErrNotAPicture is the error for a file that is of no known kind.
var ErrNotAPicture = errors.New("not a picture")

// Picture is a file whose header has been read.
type Picture struct {
	// Held is about how many bytes of the host's memory Open takes.
	Held int64

	kind                    string
	file                    *io.SectionReader
	decode                  func(io.Reader) (image.Image, error)
	width, height, channels int // as stored
	orientation             orientation
	// beyondDecoder is set for a progressive JPEG with restart markers. If its colour is
	// subsampled, image/jpeg looks for them in the wrong places, and calls it malformed.
	beyondDecoder bool
}

var (
	pngStart  = regexp.MustCompile(`^.PNG`)
	otherKind = regexp.MustCompile(`(?s)^(?:(?P<GIF>GIF8[79]a)|(?P<WebP>RIFF....WEBP)|(?P<AVIF>....ftypavi)|(?P<HEIF>....ftyp(?:hei|mif1))|(?P<TIFF>II\*\x00|MM\x00\*)|(?P<BMP>BM....\x00{4}))`)
)

// Read tells a file's kind by its first bytes, and reads its header. A damaged
// picture is InvalidArgument, and a sound one that cannot be decoded Unsupported.
func Read(r io.ReaderAt, size int64) (*Picture, error) {
	p := &Picture{file: io.NewSectionReader(r, 0, size)}
	start, _ := bufio.NewReaderSize(p.fromStart(), 16).Peek(16)
	var err error
	switch {
	case pngStart.Match(start):
		p.kind, p.decode = "PNG", png.Decode
		err = p.readPNG()
	case len(start) > 2 && start[0] == 0xff && start[1] == 0xd8:
		p.kind, p.decode = "JPEG", jpeg.Decode
		err = p.readJPEG()
	default:
		for i, match := range otherKind.FindSubmatch(start) {
			if i > 0 && match != nil {
				return nil, base.Errorf(base.Unsupported, "it is a picture in the %s format, whatever its name says; convert it to PNG or JPEG", otherKind.SubexpNames()[i])
			}
		}
		return nil, ErrNotAPicture
	}
	if err != nil {
		return nil, p.explain(err)
	}
	return p, nil
}

func (p *Picture) fromStart() io.Reader { return io.NewSectionReader(p.file, 0, p.file.Size()) }

// setSize takes the size that a header claims, which needs at least so many bits of the file for each pixel.
func (p *Picture) setSize(width, height int, leastBits float64) error {
	if float64(width)*float64(height)*leastBits > 8*float64(p.file.Size()) {
		return base.Invalidf("the %s is damaged: it claims %d x %d pixels, which its %d bytes cannot hold", p.kind, width, height, p.file.Size())
	}
	p.width, p.height = width, height
	return checkSize(width, height)
}

func checkSize(width, height int) error {
	if width < 1 || height < 1 || width > maxPixels/height {
		return base.Invalidf("got a picture of %d x %d pixels, want 1 to %d pixels", width, height, maxPixels)
	}
	return nil
}

// explain gives a kind to an error of a decoder's.
func (p *Picture) explain(err error) error {
	_, lacksPNG := errors.AsType[png.UnsupportedError](err)
	_, lacksJPEG := errors.AsType[jpeg.UnsupportedError](err)
	_, malformed := errors.AsType[jpeg.FormatError](err)
	switch {
	case base.KindOf(err) != "":
		return err
	case lacksPNG || lacksJPEG:
		return base.Errorf(base.Unsupported, "gorun cannot decode this kind of %s: %w", p.kind, err)
	case malformed && p.beyondDecoder:
		return base.Errorf(base.Unsupported, "gorun cannot decode this progressive JPEG, which has restart markers; "+
			"jpegtran -copy all rewrites it with no loss, unless it is damaged: %w", err)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return base.Invalidf("the %s is cut short", p.kind)
	}
	return base.Invalidf("the %s is damaged: %w", p.kind, err)
}

// Shape returns the height, the width and the channels of the upright picture. The
// channels are grey, grey and alpha, RGB, or RGB and alpha.
func (p *Picture) Shape() []int {
	if p.orientation.transposed {
		return []int{p.width, p.height, p.channels}
	}
	return []int{p.height, p.width, p.channels}
}

// Open decodes the picture, and returns its samples in the order of Shape.
func (p *Picture) Open() (io.Reader, error) {
	decoded, err := p.decode(bufio.NewReader(p.fromStart()))
	if err != nil {
		return nil, p.explain(err)
	}
	if decoded.Bounds() != image.Rect(0, 0, p.width, p.height) {
		return nil, base.Invalidf("the file has changed while it was read")
	}
	shape := p.Shape()
	return &samples{Picture: p, at: pixelsOf(decoded), rows: shape[0], columns: shape[1]}, nil
}
