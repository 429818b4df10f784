package base

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// ReadAtMost reads all of a file, or refuses one of more than limit bytes as
// InvalidArgument. A regular file is refused unread, and an endless one costs
// little more memory than the limit.
func ReadAtMost(f fs.File, limit int64) ([]byte, error) {
	const least, most = 4 << 10, 4 << 20
	size := int64(least)
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		if info.Size() > limit {
			return nil, errLarger(limit)
		}
		size = max(size, info.Size()+1)
	}
	var pieces [][]byte
	for left := limit + 1; left > 0; size = min(2*size, most) {
		piece := bytes.NewBuffer(make([]byte, 0, min(size, left)+bytes.MinRead))
		n, err := piece.ReadFrom(io.LimitReader(f, min(size, left)))
		switch pieces = append(pieces, piece.Bytes()); {
		case err != nil:
			return nil, err
		case n == min(size, left):
			left -= n
		case len(pieces) == 1:
			return pieces[0], nil
		default:
			return bytes.Join(pieces, nil), nil
		}
	}
	return nil, errLarger(limit)
}

func errLarger(limit int64) error {
	return Invalidf("it is larger than the limit of %s", FormatSize(limit))
}

// DecodeText undoes what editors and shells do to text: byte-order marks, UTF-16
// after a mark, and line ends other than "\n". The result may share data's memory.
func DecodeText(data []byte) ([]byte, error) {
	var err error
	switch start := string(data[:min(len(data), 4)]); {
	case start == "\xff\xfe\x00\x00", start == "\x00\x00\xfe\xff":
		err = Invalidf("it is UTF-32; save it as UTF-8")
	case strings.HasPrefix(start, "\xff\xfe"):
		data, err = decodeUTF16(data, binary.LittleEndian)
	case strings.HasPrefix(start, "\xfe\xff"):
		data, err = decodeUTF16(data, binary.BigEndian)
	case len(start) == 4 && (start[0] != 0 && start[1]|start[3] == 0 || start[3] != 0 && start[0]|start[2] == 0):
		err = Invalidf("it looks like UTF-16 or UTF-32 with no byte-order mark; save it as UTF-8")
	}
	if err != nil {
		return nil, err
	}
	if data = bytes.TrimLeft(data, "\ufeff"); bytes.IndexByte(data, '\r') < 0 {
		return data, nil
	}
	text := make([]byte, 0, len(data))
	for i, b := range data {
		if b != '\r' {
			text = append(text, b)
		} else if i+1 == len(data) || data[i+1] != '\n' {
			text = append(text, '\n')
		}
	}
	return text, nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, Invalidf("it ends in the middle of a UTF-16 character")
	}
	text := make([]byte, 0, len(data)/2)
	for ; len(data) > 0; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) && len(data) >= 4 {
			if pair := utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); pair != utf8.RuneError {
				r, data = pair, data[2:]
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, nil
}

// OpenAnyCase opens path, or if there is no such file, the one whose extension
// is in capitals or starts with one: "a.LUA" or "a.Lua" for "a.lua". It returns
// the name that it opened, or path if there is none.
func OpenAnyCase(path string, open func(string) (fs.File, error)) (fs.File, string, error) {
	f, err := open(path)
	extension := filepath.Ext(path)
	if !errors.Is(err, fs.ErrNotExist) || len(extension) < 2 {
		return f, path, err
	}
	for _, other := range []string{strings.ToUpper(extension), strings.ToUpper(extension[:2]) + extension[2:]} {
		name := strings.TrimSuffix(path, extension) + other
		if f, err := open(name); !errors.Is(err, fs.ErrNotExist) {
			return f, name, err
		}
	}
	return nil, path, err
}
