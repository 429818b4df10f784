package spec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/suite/compare"
	"github.com/gorun-gpu/gorun/internal/tensorfile"
	"github.com/gorun-gpu/gorun/runtime"
)

// beside returns where a path that the spec names is.
func (r *runner) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.ToSlash(filepath.Join(filepath.Dir(r.file), path))
}

// fixture gives a whole path, since some functions start from the working directory and others from the spec's.
func (r *runner) fixture(L *lua.LState) int {
	name, ok := L.Get(1).(lua.LString)
	if !ok {
		raise(L, "fixture: got %s, want a path", r.show(L, L.Get(1)))
	}
	path, err := filepath.Abs(r.beside(string(name)))
	if err != nil {
		raise(L, "fixture: %v", err)
	}
	return push(L, lua.LString(path))
}

// goldenFile is a .npy file, or a member of a file with names.
type goldenFile struct {
	path, member string
	// contents are those of the file, while it is open.
	contents tensorfile.File
}

func (g *goldenFile) String() string {
	if g.member == "" {
		return g.path
	}
	return base.Quote(g.member) + " in " + g.path
}

func (g *goldenFile) read(f *os.File) error {
	info, err := f.Stat()
	if err == nil {
		g.contents, err = tensorfile.Read(f, info.Size(), tensorfile.FormatOf(g.path), base.MaxSize)
	}
	return err
}

func (g *goldenFile) isIt(t tensorfile.Tensor) bool { return g.member == "" || t.Name == g.member }

func golden(c *check) []lua.LValue {
	b, ok := held[*runtime.Buffer](c.L.Get(1))
	if !ok {
		c.refuse(1, "a buffer")
	}
	got, o := c.array(1), c.comparing("member")
	g := &goldenFile{path: c.beside(lua.LVAsString(c.L.Get(2))), member: o.text("member")}
	switch format := tensorfile.FormatOf(g.path); {
	case g.member == "" && format != tensorfile.NPY:
		c.refuse(2, "the path of a .npy file, or that of a .npz file with the option member")
	case g.member != "" && !format.Named():
		c.refuse(2, "for the option member the path of a .npz or .safetensors file")
	}
	c.tolerance(o, got, got) // a mistake in it is refused before anything is written

	var difference string
	f, fileErr := os.Open(g.path)
	if fileErr == nil {
		defer f.Close()
		fileErr = g.read(f)
	} else {
		fileErr = errors.Unwrap(fileErr)
	}
	// To replace an archive that cannot be read would lose its other members.
	if fileErr != nil && g.member != "" && !errors.Is(fileErr, fs.ErrNotExist) {
		raise(c.L, "%s: cannot read the goldens in %s: %v; once it is removed, gorun test --update writes it", c.name, g.path, fileErr)
	}
	if fileErr == nil {
		difference, fileErr = c.compareGolden(o, got, g)
	}
	missing := errors.Is(fileErr, fs.ErrNotExist)
	switch update := c.job.Update; {
	case !c.negated && (update == UpdateAll && (fileErr != nil || difference != "") || update == UpdateMissing && missing):
		c.refuseAllNaN(o, got)
		c.must(os.MkdirAll(filepath.Dir(g.path), 0o777))
		c.must(c.saveGolden(b, g, f))
		fmt.Println("wrote", g)
	case missing:
		raise(c.L, "%s: the golden %s is missing%s; gorun test --update writes it", c.name, g, g.others())
	case fileErr != nil:
		raise(c.L, "%s: cannot read the golden %s: %v; gorun test --update replaces it", c.name, g, fileErr)
	default:
		c.expect(difference == "", 4, func(string) string {
			if c.negated {
				return "the buffer matches " + g.String()
			}
			return g.String() + ": " + difference
		})
		c.refuseAllNaN(o, got)
	}
	return nil
}

// others names, for a message, the members that the file has.
func (g *goldenFile) others() string {
	var names []string
	for _, t := range g.contents.Tensors {
		names = append(names, t.Name)
	}
	if names == nil {
		return ""
	}
	return " (the file has " + base.JoinNames(names) + ")"
}

// compareGolden returns only errors of the file, and raises those of the buffer.
func (c *check) compareGolden(o options, got compare.Array, g *goldenFile) (difference string, fileErr error) {
	at := slices.IndexFunc(g.contents.Tensors, g.isIt)
	if at < 0 {
		return "", fs.ErrNotExist
	}
	tensor := g.contents.Tensors[at]
	data, err := tensor.Open()
	if err != nil {
		return "", err
	}
	defer data.Close()
	want := compare.Array{Type: tensor.Type, Shape: tensor.Shape, Read: func(_ int, dst []byte) error {
		_, fileErr = io.ReadFull(data, dst)
		return fileErr
	}}
	if difference, err = compare.Close(got, want, c.tolerance(o, got, want)); fileErr == nil {
		c.must(err)
	}
	return difference, fileErr
}

// saveGolden keeps the other members of the old file, which may be nil, and closes it. It
// writes the floats that NumPy lacks as the f32 of the same values.
func (c *check) saveGolden(b *runtime.Buffer, g *goldenFile, old *os.File) error {
	t := base.ValueType(b.Type())
	data := make([]byte, b.Len()*t.Size())
	if err := (*device.Buffer)(b).ReadValues(c.watchdog, 0, data); err != nil {
		return err
	}
	if t == base.BF16 || t == base.F8E4M3 || t == base.F8E5M2 {
		wide := make([]byte, 0, 4*b.Len())
		for element := range slices.Chunk(data, t.Size()) {
			v, _ := base.Float(t, element) // only a 64-bit integer can be inexact
			wide = binary.LittleEndian.AppendUint32(wide, math.Float32bits(float32(v)))
		}
		t, data = base.F32, wide
	}
	file := g.contents
	file.Tensors = append(slices.DeleteFunc(file.Tensors, g.isIt), tensorfile.Tensor{
		Name: g.member, Type: t, Shape: b.Shape(), Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	})
	return fileio.WriteFileAtomic(g.path, func(w io.Writer) error {
		defer old.Close() // Windows replaces no file that is open
		return file.Write(w, tensorfile.FormatOf(g.path))
	})
}
