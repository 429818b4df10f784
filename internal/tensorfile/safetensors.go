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
)

// A safetensors file is the length of its header in 8 bytes, the header as a
// JSON object, and then the tensors' data with no gaps.
const (
	lengthBytes          = 8
	maxSafetensorsHeader = 100_000_000 // the format's own limit
	maxEntryLength       = 64 << 10
	metadataKey          = "__metadata__"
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

func readSafetensors(r io.ReaderAt, size int64) ([]Tensor, error) {
	header, err := readSafetensorsHeader(r, size)
	if err != nil {
		return nil, err
	}
	list, err := parseEntries(header)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(list, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(a.end, b.end))
	})
	start := lengthBytes + int64(len(header))
	held, at := size-start, int64(0)
	tensors := make([]Tensor, len(list))
	for i, p := range list {
		if p.end > held {
			return nil, inTensor(p.Name, base.Invalidf("its data ends at offset %d, but the file holds %d bytes of data: it is cut short", p.end, held))
		}
		if p.begin != at {
			return nil, inTensor(p.Name, base.Invalidf("its data starts at offset %d, want %d, with no gap or overlap", p.begin, at))
		}
		p.Open = section(r, start+p.begin, p.end-p.begin)
		tensors[i], at = p.Tensor, p.end
	}
	if at != held {
		return nil, base.Invalidf("the tensors take %d bytes, but the file holds %d bytes of data", at, held)
	}
	return tensors, nil
}

func readSafetensorsHeader(r io.ReaderAt, size int64) ([]byte, error) {
	start := startOf(r, size)
	if len(start) <= lengthBytes || !strings.ContainsRune("{ \t\r\n", rune(start[lengthBytes])) || start[lengthBytes-1] != 0 {
		return nil, errNotA(".safetensors", start)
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
func parseEntries(header []byte) ([]placed, error) {
	dec := json.NewDecoder(bytes.NewReader(header))
	damaged := func(cause any) error {
		return base.Invalidf("the header is not one JSON object, at byte %d: %v", dec.InputOffset(), cause)
	}
	if token, _ := dec.Token(); token != json.Delim('{') {
		return nil, damaged(`want "{"`)
	}
	var list []placed
	for seen := (nameSet{}); dec.More(); {
		key, err := dec.Token()
		var value json.RawMessage
		if err == nil {
			err = dec.Decode(&value)
		}
		if err != nil {
			return nil, damaged(err)
		}
		name, _ := key.(string)
		if name == metadataKey {
			continue
		}
		if err := seen.add(name); err != nil {
			return nil, err
		}
		p, err := parseEntry(name, value)
		if err != nil {
			return nil, inTensor(name, err)
		}
		list = append(list, p)
	}
	if _, err := dec.Token(); err != nil {
		return nil, damaged(err)
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, damaged("want only spaces after it")
	}
	return list, nil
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
	if p.Type, err = safetensorsType(e.DType); err != nil {
		return placed{}, err
	}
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

// safetensorsCode is the format's name of a type: gorun's own, in capitals.
func safetensorsCode(t base.DType) string { return strings.ToUpper(t.String()) }

func safetensorsType(code string) (base.DType, error) {
	if code == "BOOL" {
		return base.U8, nil
	}
	known := "BOOL"
	for _, t := range base.DTypes() {
		if code == safetensorsCode(t) {
			return t, nil
		}
		known += " " + safetensorsCode(t)
	}
	return base.NoType, base.Errorf(base.Unsupported, "got the type %s, want one of %s", base.Quote(code), known)
}

// safetensors pads the header and puts the widest types first, so that every
// tensor is aligned for a reader that maps the file.
func (w *writer) safetensors(tensors []Tensor) error {
	slices.SortStableFunc(tensors, func(a, b Tensor) int { return b.Type.Size() - a.Type.Size() })
	header, err := safetensorsHeader(tensors)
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

func safetensorsHeader(tensors []Tensor) ([]byte, error) {
	entries := make(map[string]entry, len(tensors))
	var at int64
	for _, t := range tensors {
		size, err := t.bytes()
		if err != nil {
			return nil, inTensor(t.Name, err)
		}
		e := entry{DType: safetensorsCode(t.Type), Shape: []*int{}, Offsets: []*int64{new(at), new(at + size)}}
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
		return nil, base.Invalidf("the names and shapes take %d bytes, want at most %d", len(header), maxSafetensorsHeader)
	}
	return append(header, bytes.Repeat([]byte{' '}, padding)...), nil
}
