// Package fileio opens and reads the files that users give, and writes theirs whole or not at all.
package fileio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gorun-gpu/gorun/internal/base"
)

// IsFile reports whether info is that of a regular file. One in a folder that Windows keeps in the cloud counts, though Go calls it irregular.
func IsFile(info fs.FileInfo) bool { return (info.Mode() &^ fs.ModeIrregular).IsRegular() }

// OpenRegular opens a regular file and returns its size. With a nil fsys, path is
// the operating system's. Its errors leave the path to the caller.
func OpenRegular(fsys fs.FS, path string) (f fs.File, size int64, err error) {
	stat, open := os.Stat, func(path string) (fs.File, error) { return os.Open(path) }
	if fsys != nil {
		stat, open = func(path string) (fs.FileInfo, error) { return fs.Stat(fsys, path) }, fsys.Open
	}
	// Opening a pipe would block, so the kind of file is checked first.
	info, err := stat(path)
	if err == nil && !IsFile(info) {
		return nil, 0, base.Invalidf("it is not a regular file")
	}
	if err == nil {
		f, err = open(path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, 0, base.Invalidf("%w", err)
	}
	return f, info.Size(), nil
}

// RandomAccess returns a reader of f that fails once ctx ends. A file that cannot be
// read at an offset is taken into memory, unless hold refuses its size.
func RandomAccess(ctx context.Context, f fs.File, size int64, hold func(bytes int64) error) (io.ReaderAt, error) {
	if at, ok := f.(io.ReaderAt); ok {
		return stoppable{ctx, at}, nil
	}
	if err := hold(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if err := ReadFull(f, data); err != nil {
		return nil, err
	}
	return stoppable{ctx, bytes.NewReader(data)}, nil
}

type stoppable struct {
	ctx context.Context
	io.ReaderAt
}

func (s stoppable) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.ReaderAt.ReadAt(p, offset)
}

// ReadFull differs from io.ReadFull in that it keeps an error that comes with
// the last bytes, as a bad checksum does.
func ReadFull(r io.Reader, dst []byte) error {
	for len(dst) > 0 {
		n, err := r.Read(dst)
		dst = dst[n:]
		if err == io.EOF && len(dst) > 0 {
			return base.Invalidf("the data ends %d bytes early", len(dst))
		}
		if err != nil && err != io.EOF {
			return err
		}
	}
	return nil
}

// NotA says that a file is of another kind, and shows how it starts, which
// gives away an error page or a pointer file that was downloaded in its place.
func NotA(kind string, start []byte) error {
	if len(start) == 0 {
		return base.Invalidf("it is empty, so it is not a %s file", kind)
	}
	return base.Invalidf("it is not a %s file: it starts with %s", kind, base.Quote(string(start)))
}

// ReadAtMost reads all of a file, or refuses one of more than limit bytes as
// base.InvalidArgument. A regular file is refused unread, and an endless one costs
// little more memory than the limit.
func ReadAtMost(f fs.File, limit int64) ([]byte, error) {
	const least, most = 4 << 10, 4 << 20
	size := int64(least)
	if info, err := f.Stat(); err == nil && IsFile(info) {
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
	return base.Invalidf("it is larger than the limit of %s", base.FormatSize(limit))
}

// DecodeText undoes what editors and shells do to text: byte-order marks, UTF-16
// after a mark, and line ends other than "\n". Other bytes stay as they are.
func DecodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, base.Invalidf("%w", err)
	}
	text = bytes.TrimLeft(text, "\ufeff")
	if bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0 {
		return nil, base.Invalidf("it has a NUL byte near its start, like UTF-32, or UTF-16 with no byte-order mark; save it as UTF-8")
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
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
