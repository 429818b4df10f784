package tensorfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

// A safetensors file is the length of its header in 8 bytes, the header as a
// JSON object, and then the tensors' data with no gaps.
const (
	lengthBytes          = 8
	maxSafetensorsHeader = 100_000_000 // the format's own limit
	maxEntryLength       = 64 << 10
)

// entry describes one tensor in the header. Its numbers are pointers because
// the decoder would take null for 0.
type entry struct {
	DType   string   `json:"dtype"`
	Shape   []*int   `json:"shape"`
	Offsets []*int64 `json:"data_offsets"`
}

// placed is a tensor with the range of its bytes, counted from the header's end.
type placed struct {
	Tensor
	begin, end int64
}

func readSafetensors(r io.ReaderAt, size int64) (File, error) {
	header, err := readSafetensorsHeader(r, size)
	if err != nil {
		return File{}, err
	}
	list, meta, err := parseEntries(header)
	if err != nil {
		return File{}, err
	}
	slices.SortStableFunc(list, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(a.end, b.end))
	})
	start := lengthBytes + int64(len(header))
	held, at := size-start, int64(0)
	tensors := make([]Tensor, len(list))
	for i, p := range list {
		if p.end > held {
			return File{}, inTensor(p.Name, base.Invalidf("its data ends at offset %d, but the file holds %d bytes of data: it is cut short", p.end, held))
		}
		if p.begin != at {
			return File{}, inTensor(p.Name, base.Invalidf("its data starts at offset %d, want %d, with no gap or overlap", p.begin, at))
		}
		if p.Type != base.NoType {
			p.Open = section(r, start+p.begin, p.end-p.begin)
		}
		tensors[i], at = p.Tensor, p.end
	}
	if at != held {
		return File{}, base.Invalidf("the tensors take %d bytes, but the file holds %d bytes of data", at, held)
	}
	return File{Tensors: tensors, Metadata: meta}, nil
}

func readSafetensorsHeader(r io.ReaderAt, size int64) ([]byte, error) {
	start := startOf(r, size)
	if len(start) <= lengthBytes || !strings.ContainsRune("{ \t\r\n", rune(start[lengthBytes])) || start[lengthBytes-1] != 0 {
		return nil, fileio.NotA(".safetensors", start)
	}
	length := binary.LittleEndian.Uint64(start)
	if err := checkHeaderLength(length, size-lengthBytes, maxSafetensorsHeader); err != nil {
		return nil, err
	}
	header := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, lengthBytes, int64(length)), header); err != nil {
		return nil, unreadable(err)
	}
	if !utf8.Valid(header) {
		return nil, base.Invalidf("the header is not UTF-8")
	}
	return header, nil
}

// parseEntries goes key by key, since a map would hide a repeated name.
func parseEntries(header []byte) ([]placed, metadata, error) {
	dec := json.NewDecoder(bytes.NewReader(header))
	damaged := func(cause any) error {
		return base.Invalidf("the header is not one JSON object, at byte %d: %v", dec.InputOffset(), cause)
	}
	if token, _ := dec.Token(); token != json.Delim('{') {
		return nil, nil, damaged(`want "{"`)
	}
	list, meta := []placed{}, metadata{}
	for seen := (nameSet{}); dec.More(); {
		key, err := dec.Token()
		var value json.RawMessage
		if err == nil {
			err = dec.Decode(&value)
		}
		if err != nil {
			return nil, nil, damaged(err)
		}
		name, _ := key.(string)
		if name == metadataKey {
			if err := json.Unmarshal(value, &meta); err != nil {
				return nil, nil, err
			}
			continue
		}
		if err := seen.add(name); err != nil {
			return nil, nil, err
		}
		p, err := parseEntry(name, value)
		if err != nil {
			return nil, nil, inTensor(name, err)
		}
		list = append(list, p)
	}
	if _, err := dec.Token(); err != nil {
		return nil, nil, damaged(err)
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, nil, damaged("want only spaces after it")
	}
	return list, meta, nil
}

func parseEntry(name string, text []byte) (placed, error) {
	if len(text) > maxEntryLength {
		return placed{}, base.Invalidf("got a description of %d bytes, want at most %d", len(text), maxEntryLength)
	}
	var e entry
	err := json.Unmarshal(text, &e)
	if err != nil || e.DType == "" || e.Shape == nil || slices.Contains(e.Shape, nil) || len(e.Offsets) != 2 || slices.Contains(e.Offsets, nil) {
		return placed{}, base.Invalidf("got %s, want a dtype, a shape of whole numbers and two data_offsets", base.Quote(string(text)))
	}
	p := placed{Tensor: Tensor{Name: name, Shape: make([]int, len(e.Shape))}, begin: *e.Offsets[0], end: *e.Offsets[1]}
	for i, n := range e.Shape {
		p.Shape[i] = *n
	}
	code := slices.Index(safetensorsCodes[:], e.DType)
	if code < 0 {
		if p.begin < 0 || p.end < p.begin {
			return placed{}, base.Invalidf("got the data_offsets [%d, %d], want a range of bytes", p.begin, p.end)
		}
		p.Tensor, err = lacking(p.Shape, base.Errorf(base.Unsupported, "got the type %s, want one of %s",
			base.Quote(e.DType), strings.Join(safetensorsCodes[1:], " ")))
		p.Name = name
		return p, err
	}
	p.Type = base.DType(code)
	size, err := p.bytes()
	if err != nil {
		return placed{}, err
	}
	if p.begin < 0 || p.end < p.begin || p.end-p.begin != size {
		return placed{}, base.Invalidf("got the data_offsets [%d, %d], want a range of the %d bytes that the shape %s of %s takes",
			p.begin, p.end, size, base.FormatShape(p.Shape), p.Type)
	}
	return p, nil
}

// safetensorsCodes are the format's names of the types.
var safetensorsCodes = [...]string{
	base.I8: "I8", base.U8: "U8", base.I16: "I16", base.U16: "U16",
	base.I32: "I32", base.U32: "U32", base.I64: "I64", base.U64: "U64",
	base.F16: "F16", base.BF16: "BF16", base.F32: "F32", base.F64: "F64",
	base.Bool: "BOOL", base.F8E4M3: "F8_E4M3", base.F8E5M2: "F8_E5M2",
}

// safetensors pads the header and puts the widest types first, so that every
// tensor is aligned for a reader that maps the file.
func (w *writer) safetensors(tensors []Tensor, meta metadata) error {
	slices.SortStableFunc(tensors, func(a, b Tensor) int { return b.Type.Size() - a.Type.Size() })
	header, err := safetensorsHeader(tensors, meta)
	if err != nil {
		return err
	}
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, t := range tensors {
		if err := w.data(w, t); err != nil {
			return err
		}
	}
	return nil
}

func safetensorsHeader(tensors []Tensor, meta metadata) ([]byte, error) {
	if len(meta) == 0 {
		meta = metadata{"format": "pt"} // which Hugging Face's transformers looks for
	}
	entries := map[string]any{metadataKey: meta}
	var at int64
	for _, t := range tensors {
		size, err := t.bytes()
		if err != nil {
			return nil, inTensor(t.Name, err)
		}
		e := entry{DType: safetensorsCodes[t.Type], Shape: []*int{}, Offsets: []*int64{new(at), new(at + size)}}
		for _, n := range t.Shape {
			e.Shape = append(e.Shape, &n)
		}
		entries[t.Name] = e
		if at += size; at > base.MaxSize {
			return nil, base.Invalidf("the tensors take more than the limit of %s", base.FormatSize(base.MaxSize))
		}
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	padding := base.AlignUp(len(header), lengthBytes) - len(header)
	if len(header)+padding > maxSafetensorsHeader {
		return nil, base.Invalidf("the names, shapes and metadata take %d bytes, want at most %d", len(header), maxSafetensorsHeader)
	}
	return append(header, bytes.Repeat([]byte{' '}, padding)...), nil
}
