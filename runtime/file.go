package runtime

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensorfile"
)

// Load reads a .npy file as a buffer, or as a U8 buffer any file that is not a
// .npz or .safetensors one. With a nil fsys, path is the operating system's.
func (d *Device) Load(ctx context.Context, fsys fs.FS, path string) (*Buffer, error) {
	if tensorfile.FormatOf(path).Named() {
		return nil, base.Invalidf("%s holds named buffers: use LoadAll", path)
	}
	named, err := d.load(ctx, fsys, path)
	for _, b := range named {
		return b, nil
	}
	return nil, err
}

// LoadAll reads the named buffers of a .npz or .safetensors file.
func (d *Device) LoadAll(ctx context.Context, fsys fs.FS, path string) (map[string]*Buffer, error) {
	if !tensorfile.FormatOf(path).Named() {
		return nil, base.Invalidf("got the path %s, want a .npz or .safetensors file", base.Quote(path))
	}
	return d.load(ctx, fsys, path)
}

func (d *Device) load(ctx context.Context, fsys fs.FS, path string) (_ map[string]*Buffer, err error) {
	named := map[string]*Buffer{}
	defer func() {
		if err != nil {
			err = base.Prefix(err, "cannot load %s", path)
			for _, b := range named {
				b.Free()
			}
		}
	}()
	f, size, err := openFile(fsys, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	at, ok := f.(io.ReaderAt)
	if !ok {
		data, err := io.ReadAll(f)
		if err != nil {
			return nil, err
		}
		at = bytes.NewReader(data)
	}
	loading := d.core.machine.rt.startTask("loading " + path)
	defer loading.end()
	tensors, err := tensorfile.ReadWithin(stoppable{ctx, at}, size, tensorfile.FormatOf(path), d.Info().MemoryLimit)
	if err != nil {
		return nil, firstError(base.FromContext(ctx), err)
	}
	for _, t := range tensors {
		l, _ := newLayout(t.Type, t.Shape)
		loading.total += l.size()
	}
	for _, t := range tensors {
		r, err := t.Open()
		if err != nil {
			return nil, firstError(base.FromContext(ctx), err)
		}
		b, err := d.fromReader(ctx, t.Type, t.Shape, countingReader{r, loading})
		_ = r.Close()
		if err != nil {
			return nil, firstError(base.FromContext(ctx), err)
		}
		named[t.Name] = b
	}
	return named, nil
}

// stoppable fails once its context ends, which stops the check of a large archive.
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

// openFile opens a regular file and returns its size. Its errors leave the path
// to the caller.
func openFile(fsys fs.FS, path string) (f fs.File, size int64, err error) {
	stat, open := os.Stat, func(path string) (fs.File, error) { return os.Open(path) }
	if fsys != nil {
		stat, open = func(path string) (fs.FileInfo, error) { return fs.Stat(fsys, path) }, fsys.Open
	}
	// Opening a pipe would block, so the kind of file is checked first.
	info, err := stat(path)
	if err == nil && !info.Mode().IsRegular() {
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

// Save writes b to a .npy file, or its bare bytes to a file of another kind. In
// a .npz or .safetensors file it is called "arr_0". The file is replaced whole
// or not at all.
func (b *Buffer) Save(ctx context.Context, path string) error {
	return save(ctx, path, map[string]*Buffer{"arr_0": b})
}

// Save writes named buffers, of any devices, to a .npz or .safetensors file. The
// file is replaced whole or not at all.
func Save(ctx context.Context, path string, named map[string]*Buffer) error {
	if !tensorfile.FormatOf(path).Named() {
		return base.Invalidf("got the path %s, want a .npz or .safetensors file; buf:save writes the others", base.Quote(path))
	}
	return save(ctx, path, named)
}

func save(ctx context.Context, path string, named map[string]*Buffer) error {
	var tensors []tensorfile.Tensor
	for _, name := range slices.Sorted(maps.Keys(named)) {
		b := named[name]
		if err := b.Err(); err != nil {
			return base.Prefix(err, "cannot save %s", path)
		}
		tensors = append(tensors, tensorfile.Tensor{Name: name, Type: b.dtype, Shape: b.shape, Open: func() (io.ReadCloser, error) {
			return io.NopCloser(b.reader(ctx)), nil
		}})
	}
	return base.WriteFileAtomic(path, func(w io.Writer) error {
		return tensorfile.Write(w, tensorfile.FormatOf(path), tensors)
	})
}
