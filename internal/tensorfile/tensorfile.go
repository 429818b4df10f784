// Package tensorfile reads and writes tensors as .npy, .npz and .safetensors
// files, and as pictures, and reads .gguf files. Data is streamed: only a picture or an
// array in Fortran order is ever whole in memory, and only while it is open.
//
// A damaged file is InvalidArgument, and a sound one that gorun cannot read is
// Unsupported. Errors name the tensor; the caller adds the path.
package tensorfile

import (
	"bufio"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Format is a kind of file.
type Format int

// The formats. NPZ, Safetensors and GGUF hold any number of tensors with names, and
// the others one without.
const (
	Raw Format = iota
	NPY
	NPZ
	Safetensors
	PNG
	JPEG
	GGUF
)

const (
	maxTensors    = 1 << 18
	maxNameLength = 1024
)

// Named reports whether the format holds any number of tensors, by name.
func (f Format) Named() bool { return f == NPZ || f == Safetensors || f == GGUF }

// FormatOf tells a format by the path's extension, in any letter case.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".npy":
		return NPY
	case ".npz":
		return NPZ
	case ".safetensors":
		return Safetensors
	case ".gguf":
		return GGUF
	case ".png":
		return PNG
	case ".jpg", ".jpeg", ".jpe", ".jfif":
		return JPEG
	default:
		return Raw
	}
}

// HoldsNames reports whether reading a path gives tensors by name.
func HoldsNames(path string) bool { return FormatOf(path).Named() || IsIndex(path) }

// File is what a file holds.
type File struct {
	Tensors []Tensor
	// Metadata is nil where the file has no place for it, or is a .npz with none.
	Metadata map[string]string
	// Values are a .gguf file's metadata, which has types: see gguf.File.
	Values map[string]any
}

// Tensor is an array in a file, or on its way to one. In a format with names, one
// whose type gorun lacks has base.NoType, and its Open says so as Unsupported.
type Tensor struct {
	Name  string
	Type  base.DType
	Shape []int
	// Open yields exactly the elements, little-endian and row-major. Those that
	// Read returns withhold the last bytes when the data turns out to be damaged,
	// so that io.ReadFull fails too. They may be opened repeatedly and
	// concurrently, while the file is open.
	Open func() (io.ReadCloser, error)
	// Held is how many bytes of the host's memory a reader needs, where that is all of them.
	Held int64
}

// lacking makes the Tensor for an array whose type is refused for a reason.
func lacking(shape []int, reason error) (Tensor, error) {
	_, err := base.Elements(base.U8, shape)
	return Tensor{Shape: shape, Open: func() (io.ReadCloser, error) { return nil, reason }}, err
}

// bytes returns the size of the tensor's data, or why its shape is impossible.
func (t Tensor) bytes() (int64, error) {
	n, err := base.Elements(t.Type, t.Shape)
	return base.BytesOf(t.Type, n), err
}

// Read lists the tensors of a file of size bytes, in the order of their data.
// The file really holds each of them: to be sure of that, Read inflates the
// compressed members of an archive once, keeping nothing. A picture or an archive
// whose compressed arrays hold more than room is OutOfMemory, before they are inflated.
func Read(r io.ReaderAt, size int64, f Format, room int64) (File, error) {
	if size < 0 || size > base.MaxSize {
		return File{}, base.Invalidf("got a file of %d bytes, want 0 to %s", size, base.FormatSize(base.MaxSize))
	}
	switch f {
	case Raw:
		return File{Tensors: []Tensor{{Type: base.U8, Shape: []int{int(size)}, Open: section(r, 0, size)}}}, nil
	case NPY:
		t, err := readNPY(section(r, 0, size), size)
		if err == nil && t.Type == base.NoType {
			_, err = t.Open()
		}
		if err != nil {
			return File{}, err
		}
		return File{Tensors: []Tensor{t}}, nil
	case NPZ:
		return readNPZ(r, size, room)
	case Safetensors:
		return readSafetensors(r, size)
	case GGUF:
		return ReadGGUF(r, size, nil)
	case PNG, JPEG:
		return readPicture(r, size, room)
	default:
		return File{}, errFormat(f)
	}
}

// Write writes the file, opening its tensors one at a time. The same tensors in
// any order give the same bytes. Only a format with names has metadata. That,
// names and shapes are checked before anything is written. An error of w's is
// returned without a kind.
func (file File) Write(w io.Writer, f Format) error {
	if err := cmp.Or(checkWritable(f, file.Tensors), checkMetadata(file.Metadata)); err != nil {
		return err
	}
	tensors := slices.SortedFunc(slices.Values(file.Tensors), func(a, b Tensor) int { return strings.Compare(a.Name, b.Name) })
	out := &writer{Writer: bufio.NewWriter(w), raw: f == Raw}
	var err error
	switch f {
	case Raw:
		err = out.data(out, tensors[0])
	case NPY:
		err = out.npy(out, tensors[0])
	case NPZ:
		err = out.npz(tensors, file.Metadata)
	case Safetensors:
		err = out.safetensors(tensors, file.Metadata)
	case PNG, JPEG:
		err = out.picture(tensors[0], f)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func checkWritable(f Format, tensors []Tensor) error {
	named := f.Named()
	switch {
	case f == GGUF:
		return base.Errorf(base.Unsupported, "gorun does not write GGUF; save a .safetensors file, or a buffer's bare bytes with the option raw")
	case f < Raw || f > JPEG:
		return errFormat(f)
	case !named && len(tensors) != 1:
		return base.Invalidf("got %d tensors, want exactly one; several need a .npz or .safetensors file", len(tensors))
	}
	seen, directory := nameSet{}, 0
	for _, t := range tensors {
		if directory += maxEntryOverhead + len(t.Name); f == NPZ && directory > maxDirectory {
			return errLongDirectory
		}
		_, err := t.bytes()
		if t.Type == base.NoType {
			_, err = t.Open() // which says what the type was
		} else if base.IsBlock(t.Type) && f != Raw {
			err = base.Errorf(base.Unsupported, `got the block type %s, which this kind of file lacks; save its bare bytes, or a view of them as "u8"`, t.Type)
		}
		if err == nil && named {
			err = checkName(f, t.Name)
		}
		if err != nil {
			return inTensor(t.Name, err)
		}
		if err := seen.add(t.Name); err != nil {
			return err
		}
	}
	return nil
}

func checkName(f Format, name string) error {
	switch {
	case name == "" || len(name) > maxNameLength:
		return base.Invalidf("got a name of %d bytes, want 1 to %d", len(name), maxNameLength)
	case !utf8.ValidString(name):
		return base.Invalidf("the name is not UTF-8")
	case f == Safetensors && name == metadataKey:
		return base.Invalidf("safetensors keeps this name for itself")
	case f == NPZ && !safeMemberName(name):
		return base.Invalidf(`a name in a .npz file is a relative path, with no backslash, NUL or ".." part, and outside %s`, macFolder)
	default:
		return nil
	}
}

// nameSet holds the names of one file's tensors.
type nameSet map[string]bool

func (s nameSet) add(name string) error {
	if s[name] {
		return base.Invalidf("got two tensors named %s, want each name once", base.Quote(name))
	}
	if len(s) == maxTensors {
		return base.Invalidf("got more tensors than the limit of %d in one file", maxTensors)
	}
	s[name] = true
	return nil
}

func inTensor(name string, err error) error {
	if name == "" {
		return err
	}
	return base.Prefix(err, "tensor %s", base.Quote(name))
}

func errFormat(f Format) error { return base.Invalidf("got the unknown format %d", f) }

// startOf returns the first bytes of a file, for fileio.NotA.
func startOf(r io.ReaderAt, size int64) []byte {
	start := make([]byte, min(size, 32))
	n, _ := r.ReadAt(start, 0)
	return start[:n]
}
