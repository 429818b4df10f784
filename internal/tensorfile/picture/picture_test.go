package picture

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
)

func decode(file []byte) (shape []int, samples []byte, err error) {
	p, err := Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, nil, err
	}
	r, err := p.Open()
	if err != nil {
		return nil, nil, err
	}
	samples, err = io.ReadAll(r)
	return p.Shape(), samples, err
}

func expect(t *testing.T, what string, file []byte, shape []int, samples []byte, tolerance int) {
	t.Helper()
	gotShape, got, err := decode(file)
	near := func(a, b byte) bool { return int(max(a, b)-min(a, b)) <= tolerance }
	if err != nil || !slices.Equal(gotShape, shape) || !slices.EqualFunc(got, samples, near) {
		t.Errorf("%s: got %v %v, %v\nwant %v %v", what, gotShape, got[:min(len(got), 48)], err, shape, samples[:min(len(samples), 48)])
	}
}

func chunk(name, data string) []byte {
	out := append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), name+data...)
	return binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out[4:]))
}

// pngFile takes the header's last five bytes, and rows that each start with their filter.
func pngFile(width, height uint32, kind, rows string, chunks ...[]byte) []byte {
	var data bytes.Buffer
	z := zlib.NewWriter(&data)
	_, _ = io.WriteString(z, rows)
	_ = z.Close()
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, width), height)
	return slices.Concat([]byte("\x89PNG\r\n\x1a\n"), chunk("IHDR", string(header)+kind), slices.Concat(chunks...), chunk("IDAT", data.String()), chunk("IEND", ""))
}

const grey8 = "\x08\x00\x00\x00\x00"

func TestEveryKindOfPNG(t *testing.T) {
	palette := chunk("PLTE", "\x01\x02\x03\xc8\xc9\xca")
	for name, c := range map[string]struct {
		kind, rows string
		chunks     [][]byte
		want       []byte // two pixels
	}{
		"grey":                  {grey8, "\x00\x05\xff", nil, []byte{5, 255}},
		"1 bit":                 {"\x01\x00\x00\x00\x00", "\x00\x40", nil, []byte{0, 255}},
		"4 bits":                {"\x04\x00\x00\x00\x00", "\x00\x1f", nil, []byte{17, 255}},
		"16 bits":               {"\x10\x00\x00\x00\x00", "\x00\x00\xff\x80\x80", nil, []byte{1, 128}},
		"interlaced":            {"\x08\x00\x00\x00\x01", "\x00\x05\x00\x06", nil, []byte{5, 6}},
		"grey with a clear one": {grey8, "\x00\x05\x06", [][]byte{chunk("tRNS", "\x00\x05")}, []byte{5, 0, 6, 255}},
		"grey and alpha":        {"\x08\x04\x00\x00\x00", "\x00\xc8\x01\x07\x00", nil, []byte{200, 1, 7, 0}},
		"16-bit grey and alpha": {"\x10\x04\x00\x00\x00", "\x00\xc8\xc8\x01\x01\x07\x07\x00\x00", nil, []byte{200, 1, 7, 0}},
		"RGB":                   {"\x08\x02\x00\x00\x00", "\x00\x01\x02\x03\x04\x05\x06", nil, []byte{1, 2, 3, 4, 5, 6}},
		"16-bit RGB":            {"\x10\x02\x00\x00\x00", "\x00\x01\x01\x02\x02\x03\x03\xff\xff\x00\x00\xff\x00", nil, []byte{1, 2, 3, 255, 0, 254}},
		"RGB with a clear one":  {"\x08\x02\x00\x00\x00", "\x00\x01\x02\x03\x04\x05\x06", [][]byte{chunk("tRNS", "\x00\x01\x00\x02\x00\x03")}, []byte{1, 2, 3, 0, 4, 5, 6, 255}},
		"RGBA":                  {"\x08\x06\x00\x00\x00", "\x00\xc8\xc9\xca\x01\x04\x05\x06\x00", nil, []byte{200, 201, 202, 1, 4, 5, 6, 0}},
		"palette":               {"\x02\x03\x00\x00\x00", "\x00\x40", [][]byte{palette}, []byte{200, 201, 202, 1, 2, 3}},
		"palette with alpha":    {"\x08\x03\x00\x00\x00", "\x00\x00\x01", [][]byte{palette, chunk("tRNS", "\x02")}, []byte{1, 2, 3, 2, 200, 201, 202, 255}},
	} {
		file := append(pngFile(2, 1, c.kind, c.rows, c.chunks...), "what follows the end"...)
		expect(t, name, file, []int{1, 2, len(c.want) / 2}, c.want, 0)
	}
}

func exif(order binary.AppendByteOrder, orientation uint16) string {
	out := order.AppendUint32(order.AppendUint16(order.AppendUint16(nil, 0x4d4d), 42), 8)
	if order == binary.AppendByteOrder(binary.LittleEndian) {
		copy(out, "II")
	}
	out = order.AppendUint16(out, 2)
	for _, entry := range [][2]uint16{{0x100, 7}, {0x112, orientation}} {
		out = order.AppendUint32(order.AppendUint16(order.AppendUint16(out, entry[0]), 3), 1)
		out = order.AppendUint16(order.AppendUint16(out, entry[1]), 0)
	}
	return string(out)
}

func encode(t *testing.T, shape []int, samples []byte, asPNG bool) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := errors.Join(Check(base.U8, shape, asPNG), Write(&file, shape, samples, asPNG)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestPicturesAreTurnedUpright(t *testing.T) {
	const stored = "\x14\x28\x3c\x50\x64\x78" // 20 40 60, over 80 100 120
	rows, photo := "\x00"+stored[:3]+"\x00"+stored[3:], encode(t, []int{2, 3}, []byte(stored), false)
	for orientation, want := range [][]byte{
		0: []byte(stored), 1: []byte(stored), 2: {60, 40, 20, 120, 100, 80}, 3: {120, 100, 80, 60, 40, 20}, 4: {80, 100, 120, 20, 40, 60},
		5: {20, 80, 40, 100, 60, 120}, 6: {80, 20, 100, 40, 120, 60}, 7: {120, 60, 100, 40, 80, 20}, 8: {60, 120, 40, 100, 20, 80}, 9: []byte(stored),
	} {
		shape := []int{2, 3, 1}
		if orientation >= 5 && orientation <= 8 {
			shape = []int{3, 2, 1}
		}
		for _, order := range []binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian} {
			data := exif(order, uint16(orientation))
			expect(t, "PNG", pngFile(3, 2, grey8, rows, chunk("eXIf", data)), shape, want, 0)
			segments := "\xff\xe1\x00\x05XMP\xff\xff\xe1\x00" + string(rune(2+len(exifPrefix+data))) + exifPrefix + data
			expect(t, "JPEG", slices.Concat(photo[:2], []byte(segments), photo[2:]), shape, want, 4)
		}
	}
	for whole, n := exif(binary.BigEndian, 6), 0; n < len(whole); n++ {
		expect(t, "damaged EXIF", pngFile(3, 2, grey8, rows, chunk("eXIf", whole[:n])), []int{2, 3, 1}, []byte(stored), 0)
	}
}

// slopes is the picture that testdata/make.py draws.
func slopes() (rgb []byte) {
	for y := range 19 {
		for x := range 21 {
			rgb = append(rgb, byte(28+10*x), byte(30+11*y), byte(230-5*x-5*y))
		}
	}
	return rgb
}

func sample(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.ReadFile("testdata/" + name + ".jpg")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestJPEGsOfAnotherEncoder(t *testing.T) {
	for _, name := range []string{"progressive", "restarts", "half-width", "rgb", "cmyk"} {
		_, got, err := decode(sample(t, name))
		if err != nil || len(got) != len(slopes()) {
			t.Fatalf("%s: got %d samples, %v", name, len(got), err)
		}
		// At the border the colour has no neighbour to come from. Without interpolation it is 8 off everywhere.
		for i, want := range slopes() {
			if x, y := i/3%21, i/3/21; x > 0 && y > 0 && x < 19 && y < 17 && max(got[i], want)-min(got[i], want) > 3 {
				t.Fatalf("%s: got %d at %d, %d, want %d", name, got[i], x, y, want)
			}
		}
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	for channels := 1; channels <= 4; channels++ {
		shape, noise := []int{50, 31, channels}, make([]byte, 50*31*channels)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		for _, samples := range [][]byte{noise, bytes.Repeat([]byte{255}, len(noise))} {
			expect(t, "PNG", encode(t, shape, samples, true), shape, samples, 0)
		}
	}
	expect(t, "JPEG", encode(t, []int{19, 21, 3}, slopes(), false), []int{19, 21, 3}, slopes(), 12)
}

func TestRefusals(t *testing.T) {
	whole, photo := pngFile(2, 1, grey8, "\x00ab"), sample(t, "progressive")
	edited := func(file []byte, after string, skip int, with string) []byte {
		file = slices.Clone(file)
		copy(file[bytes.Index(file, []byte(after))+len(after)+skip:], with)
		return file
	}
	for _, c := range []struct {
		file []byte
		kind error
		part string
	}{
		{whole[:len(whole)-20], base.InvalidArgument, "cut short"},
		{edited(whole, "IDAT", 3, "xx"), base.InvalidArgument, "damaged"},
		{pngFile(2, 2, grey8, "\x00ab"), base.InvalidArgument, "damaged"},
		{pngFile(16000, 16000, grey8, "\x00ab"), base.InvalidArgument, "claims 16000 x 16000"},
		{pngFile(20000, 20000, "\x01\x00\x00\x00\x00", "", chunk("teXt", strings.Repeat("x", 1e5))), base.InvalidArgument, "want 1 to 268435456 pixels"},
		{edited(whole, "\x1a\n", 4, "CgBI"), base.Unsupported, "Xcode"},
		{edited(photo, "\xff\xc2", 3, "\x3e\x80\x3e\x80"), base.InvalidArgument, "claims 16000 x 16000"},
		{edited(photo, "\xff\xc2", 3, "\x00\x00"), base.InvalidArgument, "21 x 0"},
		{edited(photo, "\xff\xc2", 2, "\x0c"), base.Unsupported, "precision"},
		{edited(photo, "\xff\xc2", -1, "\xca"), base.Unsupported, "arithmetic"},
		{sample(t, "progressive-restarts"), base.Unsupported, "jpegtran"},
		{[]byte("RIFF\x10\x00\x00\x00WEBPVP8 "), base.Unsupported, "WebP"},
		{[]byte("\x00\x00\x00\x18ftypheic"), base.Unsupported, "HEIF"},
		{[]byte("<!DOCTYPE html>"), ErrNotAPicture, ""},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := decode(c.file)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.part) || allocated > 1<<20 {
			t.Errorf("got %v after allocating %d bytes, want %v with %q", err, allocated, c.kind, c.part)
		}
	}
}

func TestDamageNeverPanics(t *testing.T) {
	for _, whole := range [][]byte{sample(t, "progressive"), sample(t, "cmyk"), encode(t, []int{19, 21, 3}, slopes(), true)} {
		for at := range whole {
			if _, _, err := decode(whole[:at]); err == nil {
				t.Errorf("the first %d of %d bytes pass", at, len(whole))
			}
			changed := slices.Clone(whole)
			changed[at] ^= byte(1 + at%255)
			shape, samples, err := decode(changed)
			if err == nil && len(samples) != shape[0]*shape[1]*shape[2] || err != nil && base.KindOf(err) == "" && !errors.Is(err, ErrNotAPicture) {
				t.Errorf("with byte %d changed: %v, %d samples, %v", at, shape, len(samples), err)
			}
		}
	}
}
