package picture

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/gorun-gpu/gorun/internal/base"
)

// A PNG file starts with its signature and its header chunk, whose fields lie at these offsets.
const (
	pngSignature = 8
	pngChunkName = 12
	pngDepth     = 24
	pngColour    = 25
	pngInterlace = 28
	pngChecksum  = 29
	pngHeaderEnd = 33
)

// The bits of a PNG's colour type.
const (
	pngPalette = 1 << iota
	pngRGB
	pngAlpha
)

const (
	// mostDeflated is the greatest ratio that deflate reaches.
	mostDeflated = 1032
	mostEXIF     = 64 << 10
	exifPrefix   = "Exif\x00\x00"
)

func (p *Picture) readPNG() error {
	var header [pngHeaderEnd]byte
	if _, err := io.ReadFull(p.fromStart(), header[:]); err != nil {
		return err
	}
	if string(header[pngChunkName:][:4]) == "CgBI" {
		return base.Errorf(base.Unsupported, "it is in the form that Xcode gives to the pictures of an iOS app, and no longer a PNG")
	}
	config, err := png.DecodeConfig(bufio.NewReader(p.fromStart()))
	if err != nil {
		return err
	}
	depth, colour := int(header[pngDepth]), header[pngColour]
	if p.channels = 1; colour&pngRGB != 0 {
		p.channels = 3
	}
	if colour&pngAlpha != 0 {
		p.channels++
	}
	bits := depth * p.channels
	if colour&pngPalette != 0 {
		bits = depth
	}
	if err := p.setSize(config.Width, config.Height, float64(bits)/mostDeflated); err != nil {
		return err
	}
	if err := p.readChunks(); err != nil {
		return err
	}
	// The decoder holds one sample for each pixel or four, two rows, and each pass of an interlaced file.
	if p.Held = int64(p.width) * int64(p.height+2) * int64(max(depth/8, 1)); p.channels > 1 && colour&pngPalette == 0 {
		p.Held *= 4
	}
	p.Held *= 1 + int64(header[pngInterlace])
	return nil
}

// readChunks goes to the last chunk, so it also finds a file that is cut short.
func (p *Picture) readChunks() error {
	const checksum = 4
	var head [8]byte
	for at := int64(pngSignature); ; {
		if _, err := p.file.ReadAt(head[:], at); err != nil {
			return err
		}
		length := int64(binary.BigEndian.Uint32(head[:]))
		switch at += int64(len(head)); string(head[4:]) {
		case "IEND":
			return nil
		case "tRNS":
			p.channels += p.channels % 2
		case "eXIf":
			exif := make([]byte, min(length, mostEXIF))
			if _, err := p.file.ReadAt(exif, at); err != nil {
				return err
			}
			p.orientation = orientationOf(bytes.TrimPrefix(exif, []byte(exifPrefix)))
		}
		at += length + checksum
	}
}

func (p *Picture) readJPEG() error {
	progressive, restarts, err := p.readSegments()
	if err != nil {
		return err
	}
	config, err := jpeg.DecodeConfig(p.fromStart())
	if err != nil {
		return err
	}
	// The decoder holds the planes, a copy of them unless they are grey or YCbCr, and four bytes for each coefficient of a progressive file.
	planes, held := 4, 8
	switch p.channels = 3; config.ColorModel {
	case color.GrayModel:
		p.channels, planes, held = 1, 1, 1
	case color.YCbCrModel:
		planes, held = 3, 3
	}
	if progressive {
		held += 4 * planes
		p.beyondDecoder = restarts && planes > 1
	}
	const largestUnit = 32
	p.Held = int64(config.Width+largestUnit) * int64(config.Height+largestUnit) * int64(held)
	return p.setSize(config.Width, config.Height, 1.0/64) // a block of 8 x 8 takes a bit at least
}

// readSegments reads a JPEG's segments up to its first scan.
func (p *Picture) readSegments() (progressive, restarts bool, err error) {
	const (
		progressiveFrame, firstArithmetic, lastArithmetic = 0xc2, 0xc9, 0xcf
		restartInterval                                   = 0xdd
		firstBare, lastBare, startOfScan, app1            = 0xd0, 0xd9, 0xda, 0xe1
	)
	r, sawEXIF := bufio.NewReader(p.fromStart()), false
	segment := make([]byte, 1<<16)
	for last, marker := byte(0), byte(0); ; last = marker {
		if marker, err = r.ReadByte(); err != nil {
			return false, false, err
		}
		if last != 0xff || marker == 0xff || marker == 0 || firstBare <= marker && marker <= lastBare {
			continue
		}
		var length uint16
		if err := binary.Read(r, binary.BigEndian, &length); err != nil {
			return false, false, err
		}
		body := segment[:max(length, 2)-2]
		if _, err := io.ReadFull(r, body); err != nil {
			return false, false, err
		}
		switch exif, isEXIF := bytes.CutPrefix(body, []byte(exifPrefix)); {
		case marker == startOfScan:
			return progressive, restarts, nil
		case marker == progressiveFrame:
			progressive = true
		case marker == restartInterval:
			restarts = string(body) != "\x00\x00"
		case firstArithmetic <= marker && marker <= lastArithmetic:
			return false, false, jpeg.UnsupportedError("arithmetic coding")
		case marker == app1 && isEXIF && !sawEXIF:
			p.orientation, sawEXIF = orientationOf(exif), true
		}
	}
}

// orientation says how a pixel of the upright picture is found in the stored one:
// swap its coordinates, and then count either from the far end.
type orientation struct{ transposed, fromRight, fromBottom bool }

// orientations is by the value of the EXIF tag.
var orientations = map[uint16]orientation{
	2: {false, true, false}, 3: {false, true, true}, 4: {false, false, true},
	5: {true, false, false}, 6: {true, false, true}, 7: {true, true, true}, 8: {true, true, false},
}

// orientationOf looks through the first directory of EXIF data. Where that is damaged,
// the picture stays as it is stored, which is how viewers show it.
func orientationOf(exif []byte) orientation {
	const header, entrySize, orientationTag, longType = 8, 12, 0x112, 4
	if len(exif) < header {
		return orientation{}
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := exif[min(int64(order.Uint32(exif[4:])), int64(len(exif)-2)):]
	for count, entry := order.Uint16(directory), directory[2:]; count > 0 && len(entry) >= entrySize; count, entry = count-1, entry[entrySize:] {
		if order.Uint16(entry) != orientationTag {
			continue
		}
		if order.Uint16(entry[2:]) == longType {
			return orientations[uint16(order.Uint32(entry[8:]))]
		}
		return orientations[order.Uint16(entry[8:])]
	}
	return orientation{}
}
