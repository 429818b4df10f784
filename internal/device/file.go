package device

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/tensorfile"
)

// Load reads a .npy file as a buffer, a PNG or JPEG as U8 with the shape [height,
// width, channels], and as its bytes any other file that LoadAll does not take. With
// a nil fsys, path is the operating system's.
func (d *Device) Load(ctx context.Context, fsys fs.FS, path string) (*Buffer, error) {
	if tensorfile.HoldsNames(path) {
		return nil, base.Invalidf("%s holds named buffers: use LoadAll", path)
	}
	named, _, err := d.load(ctx, &loader{fsys: fsys, path: path})
	return named[""], err
}

// LoadRaw reads a file's bytes as a U8 buffer, whatever its extension.
func (d *Device) LoadRaw(ctx context.Context, fsys fs.FS, path string) (*Buffer, error) {
	named, _, err := d.load(ctx, &loader{fsys: fsys, path: path, raw: true})
	return named[""], err
}

// LoadAll reads the named buffers of a .npz, .safetensors or .gguf file, or of all
// the shards that a .index.json file lists.
//
// A tensor whose type gorun lacks becomes a placeholder. That has a shape, the
// type 0 and no memory. Its Err is ErrUnsupported, as is each use but Import.
func (d *Device) LoadAll(ctx context.Context, fsys fs.FS, path string) (map[string]*Buffer, error) {
	named, _, err := d.loadNamed(ctx, fsys, path)
	return named, err
}

// LoadWithMetadata is LoadAll that also returns the file's metadata.
func (d *Device) LoadWithMetadata(ctx context.Context, fsys fs.FS, path string) (map[string]*Buffer, map[string]string, error) {
	named, file, err := d.loadNamed(ctx, fsys, path)
	return named, file.Texts(), err
}

// LoadGGUF is LoadWithMetadata for a .gguf file, whose metadata keeps its types.
func (d *Device) LoadGGUF(ctx context.Context, fsys fs.FS, path string) (map[string]*Buffer, map[string]any, error) {
	if tensorfile.FormatOf(path) != tensorfile.GGUF {
		return nil, nil, base.Invalidf("got the path %s, want a .gguf file", base.Quote(path))
	}
	named, file, err := d.loadNamed(ctx, fsys, path)
	return named, file.Values, err
}

func (d *Device) loadNamed(ctx context.Context, fsys fs.FS, path string) (map[string]*Buffer, tensorfile.File, error) {
	if !tensorfile.HoldsNames(path) {
		return nil, tensorfile.File{}, base.Invalidf("got the path %s, want a .npz, .safetensors, .index.json or .gguf file", base.Quote(path))
	}
	return d.load(ctx, &loader{fsys: fsys, path: path})
}

func (d *Device) load(ctx context.Context, l *loader) (map[string]*Buffer, tensorfile.File, error) {
	l.dev, l.task = d, d.core.machine.rt.startTask("loading "+l.path)
	defer l.end()
	named := map[string]*Buffer{}
	file, err := l.list(ctx)
	if err == nil {
		err = l.upload(ctx, file.Tensors, named)
	}
	if err != nil {
		for _, b := range named {
			b.Free()
		}
		return nil, tensorfile.File{}, base.Prefix(firstError(base.FromContext(ctx), err), "cannot load %s", l.path)
	}
	return named, file, nil
}

// loader is one load. It checks all its files before it allocates anything, and
// keeps them open until it ends.
type loader struct {
	dev   *Device
	fsys  fs.FS
	path  string
	raw   bool // the extension has no say
	task  *task
	files []fs.File
	bills []bill // for the files that it holds whole, and GGUF's headers
}

func (l *loader) end() {
	for _, f := range l.files {
		_ = f.Close()
	}
	for _, b := range l.bills {
		b.refund()
	}
	l.task.end()
}

func (l *loader) list(ctx context.Context) (tensorfile.File, error) {
	if l.raw {
		return l.listFile(ctx, l.path, tensorfile.Raw)
	} else if !tensorfile.IsIndex(l.path) {
		list := func(path string) (tensorfile.File, error) { return l.listFile(ctx, path, tensorfile.FormatOf(path)) }
		file, err := list(l.path)
		if err != nil {
			return file, err
		}
		return file.JoinParts(l.path, list)
	}
	index, _, err := fileio.OpenRegular(l.fsys, l.path)
	if err != nil {
		return tensorfile.File{}, err
	}
	defer index.Close()
	folder, _ := filepath.Split(l.path)
	return tensorfile.ReadSharded(index, func(shard string) (tensorfile.File, error) {
		return l.listFile(ctx, folder+shard, tensorfile.FormatOf(shard))
	})
}

func (l *loader) listFile(ctx context.Context, path string, format tensorfile.Format) (tensorfile.File, error) {
	f, size, err := fileio.OpenRegular(l.fsys, path)
	if err != nil {
		return tensorfile.File{}, err
	}
	l.files = append(l.files, f)
	hold := func(bytes int64) error {
		paid, err := l.dev.core.pay(ctx, bytes)
		l.bills = append(l.bills, paid)
		return err
	}
	at, err := fileio.RandomAccess(ctx, f, size, hold)
	if err != nil {
		return tensorfile.File{}, err
	} else if format == tensorfile.GGUF {
		return tensorfile.ReadGGUF(at, size, hold)
	}
	return tensorfile.Read(at, size, format, l.dev.core.info.MemoryLimit)
}

// upload adds a buffer to named for each tensor.
func (l *loader) upload(ctx context.Context, tensors []tensorfile.Tensor, named map[string]*Buffer) error {
	for _, t := range tensors {
		sized, _ := newLayout(t.Type, t.Shape)
		l.task.total += sized.size()
	}
	for _, t := range tensors {
		b, err := l.buffer(ctx, t)
		if err != nil {
			return err
		}
		named[t.Name] = b
	}
	return nil
}

func (l *loader) buffer(ctx context.Context, t tensorfile.Tensor) (*Buffer, error) {
	paid, err := l.dev.core.pay(ctx, t.Held)
	if err != nil {
		return nil, base.Prefix(err, "a picture or an array in Fortran order passes whole through the host's memory")
	}
	defer paid.refund()
	r, err := t.Open()
	switch {
	case t.Type == base.NoType:
		return l.dev.placeholder(ctx, t.Shape, base.Prefix(err, "the tensor %s of %s was not loaded", base.Quote(t.Name), l.path))
	case err != nil:
		return nil, err
	}
	defer r.Close()
	return l.dev.FromReader(ctx, t.Type, t.Shape, countingReader{r, l.task})
}

// Save writes b to a .npy file, as a picture to a PNG or JPEG, or its bare bytes to
// a file of another kind. In a .npz or .safetensors file it is called "arr_0". The
// file is replaced whole or not at all.
func (b *Buffer) Save(ctx context.Context, path string) error {
	return save(ctx, path, tensorfile.FormatOf(path), map[string]*Buffer{"arr_0": b}, nil)
}

// SaveRaw is Save of b's bare bytes, whatever the extension.
func (b *Buffer) SaveRaw(ctx context.Context, path string) error {
	return save(ctx, path, tensorfile.Raw, map[string]*Buffer{"": b}, nil)
}

// SaveWithMetadata writes named buffers, of any devices, to a .npz or .safetensors file.
func SaveWithMetadata(ctx context.Context, path string, named map[string]*Buffer, metadata map[string]string) error {
	if !tensorfile.FormatOf(path).Named() {
		return base.Invalidf("got the path %s, want a .npz or .safetensors file; buf:save writes the others", base.Quote(path))
	}
	return save(ctx, path, tensorfile.FormatOf(path), named, metadata)
}

func save(ctx context.Context, path string, format tensorfile.Format, named map[string]*Buffer, metadata map[string]string) error {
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
	return fileio.WriteFileAtomic(path, func(w io.Writer) error {
		return tensorfile.File{Tensors: tensors, Metadata: metadata}.Write(w, format)
	})
}
