package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gorun-gpu/gorun/internal/base"
)

// array is a tensor in memory.
type array struct {
	dtype base.DType
	shape []int
	data  []byte
}

// arrays are the contents of a file, by name.
type arrays map[string]array

// counting is the array that testdata/generate.py makes.
func counting(dtype base.DType, shape ...int) array {
	n, _ := base.Elements(dtype, shape)
	a := array{dtype, shape, make([]byte, n*dtype.Size())}
	for i := range n {
		v := int64(3*i + 1)
		if dtype == base.Bool {
			v %= 2
		}
		if err := base.PutInt(dtype, a.data[i*dtype.Size():], v); err != nil {
			panic(err)
		}
	}
	return a
}

func everyType() arrays {
	all := arrays{}
	for _, dtype := range base.DTypes() {
		all[dtype.String()] = counting(dtype, 2, 3)
	}
	return all
}

func oddShapes() arrays {
	return arrays{"scalar": counting(base.F64), "empty": counting(base.I32, 2, 0), "layer/poids é": counting(base.U16, 5)}
}

func (a array) tensor(name string) Tensor {
	return Tensor{Name: name, Type: a.dtype, Shape: a.shape, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(a.data)), nil }}
}

func (all arrays) tensors() []Tensor {
	var tensors []Tensor
	for name, a := range all {
		tensors = append(tensors, a.tensor(name))
	}
	return tensors
}

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func read(file []byte, f Format) ([]Tensor, error) {
	return list(bytes.NewReader(file), int64(len(file)), f)
}

func list(r io.ReaderAt, size int64, f Format) ([]Tensor, error) {
	file, err := Read(r, size, f, base.MaxSize)
	return file.Tensors, err
}

func writeAll(w io.Writer, f Format, tensors []Tensor) error {
	return File{Tensors: tensors}.Write(w, f)
}

// load reads each tensor with io.ReadFull, which drops an error that comes with
// the last bytes.
func load(tensors []Tensor) (arrays, error) {
	all := arrays{}
	for _, t := range tensors {
		size, err := t.bytes()
		if err != nil {
			return nil, err
		}
		r, err := t.Open()
		if err != nil {
			return nil, err
		}
		a := array{t.Type, t.Shape, make([]byte, size)}
		if _, err := io.ReadFull(r, a.data); err != nil {
			return nil, err
		}
		if n, _ := r.Read(make([]byte, 1)); n != 0 {
			return nil, fmt.Errorf("%s has too many bytes", t.Name)
		}
		if err := r.Close(); err != nil {
			return nil, err
		}
		all[t.Name] = a
	}
	return all, nil
}

func (all arrays) equal(other arrays) bool {
	return maps.EqualFunc(all, other, func(a, b array) bool {
		return a.dtype == b.dtype && slices.Equal(a.shape, b.shape) && bytes.Equal(a.data, b.data)
	})
}

func wantArrays(t *testing.T, file []byte, f Format, want arrays) {
	t.Helper()
	tensors, err := read(file, f)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := load(tensors); err != nil || !got.equal(want) {
		t.Fatalf("got %.300s, %v\nwant %.300s", fmt.Sprint(got), err, fmt.Sprint(want))
	}
	for _, tensor := range tensors {
		r, err := tensor.Open()
		if err == nil {
			err = errors.Join(iotest.TestReader(r, want[tensor.Name].data), r.Close())
		}
		if err != nil {
			t.Errorf("%s, opened again and read in small pieces: %.300v", tensor.Name, err)
		}
	}
}

func wantError(t *testing.T, err error, kind base.Kind, text string) {
	t.Helper()
	if base.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v (%s), want %s with %q", err, base.KindOf(err), kind, text)
	}
}

func TestFormatOf(t *testing.T) {
	for path, want := range map[string]Format{
		"a.npy": NPY, "d.npy/A.NPZ": NPZ, "é m.SafeTensors": Safetensors, "a.npy.gz": Raw, "npy": Raw, "d.npy/a": Raw,
	} {
		if got := FormatOf(path); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestFilesAsTheirLibrariesSaveThem(t *testing.T) {
	plain, flags := arrays{"": counting(base.F32, 2, 3)}, counting(base.Bool, 3)
	wide, fp8 := everyType(), arrays{"f8e4m3": counting(base.F8E4M3, 2, 3), "f8e5m2": counting(base.F8E5M2, 2, 3)}
	maps.DeleteFunc(wide, func(_ string, a array) bool { return base.Carrier(a.dtype) == base.U8 })
	bigEndian := maps.Clone(wide)
	delete(bigEndian, "bf16")
	for name, want := range map[string]arrays{
		"version1.npy": plain, "version2.npy": plain, "version3.npy": plain, "python2.npy": plain,
		"types.npz": wide, "types.safetensors": wide, "big_endian.npz": bigEndian,
		"fp8.npz": fp8, "fp8.safetensors": fp8, "bare_e5m2.npy": {"": fp8["f8e5m2"]},
		"shapes.npz": oddShapes(), "shapes.safetensors": oddShapes(), "none.npz": {},
		"bool.npy": {"": flags}, "bool.safetensors": {"flags": flags},
		"fortran.npy": {"": counting(base.F32, 2, 3, 4)},
		"fortran.npz": {"big": counting(base.I64, 3, 1, 2, 5), "byte": counting(base.U8, 7, 4)},
	} {
		t.Run(name, func(t *testing.T) {
			file := fixture(t, name)
			wantArrays(t, file, FormatOf(name), want)
			wantArrays(t, file, Raw, arrays{"": {base.U8, []int{len(file)}, file}})
			for n := range file {
				if _, err := read(file[:n], FormatOf(name)); !errors.Is(err, base.InvalidArgument) {
					t.Fatalf("cut to %d of %d bytes: got %v", n, len(file), err)
				}
			}
		})
	}
}

func TestOtherTypesAreUnsupported(t *testing.T) {
	for name, want := range map[string]string{
		"complex.npy": `"<c8" (complex numbers)`, "text.npy": "(text)", "objects.npy": "(Python objects)", "structured.npy": "structured",
		"bare_e4m3.npy": "does not say which 8-bit type",
	} {
		_, err := read(fixture(t, name), NPY)
		wantError(t, err, base.Unsupported, want)
	}
}

func TestAMemberOfAnotherTypeLeavesTheRest(t *testing.T) {
	for name, want := range map[string]map[string]string{
		"mixed.safetensors": {"complex": `[2, 1]: got the type "C64"`, "scales": `[3]: got the type "F8_E8M0"`},
		"mixed.npz": {
			"complex": `[2, 1]: got the NumPy type "<c8"`, "scales": `[3]: got the NumPy type "<V1"`, "records": "[4]: got a structured",
			"text": `[]: got the NumPy type "<U1"`, "objects": `[1]: got the NumPy type "|O"`,
		},
	} {
		tensors, err := read(fixture(t, name), FormatOf(name))
		if err != nil || len(tensors) != len(want)+1 {
			t.Fatalf("%s: got %v, %v", name, tensors, err)
		}
		for _, tensor := range tensors {
			if tensor.Name != "plain" {
				_, err := tensor.Open()
				wantError(t, base.Prefix(err, "%s %s", tensor.Type, base.FormatShape(tensor.Shape)), base.Unsupported, "untyped "+want[tensor.Name])
				_, reason, _ := strings.Cut(want[tensor.Name], ": ")
				wantError(t, File{Tensors: []Tensor{tensor}}.Write(io.Discard, FormatOf(name)), base.Unsupported, reason)
			}
		}
		if got, err := load(typed(tensors)); err != nil || !got.equal(arrays{"plain": counting(base.F32, 2, 3)}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

// typed leaves out the tensors whose types gorun lacks.
func typed(tensors []Tensor) []Tensor {
	return slices.DeleteFunc(tensors, func(t Tensor) bool { return t.Type == base.NoType })
}

func TestConversionsCrossBufferEnds(t *testing.T) {
	const rows, columns = 301, 257
	want := counting(base.U32, rows, columns)
	var stored []byte
	for column := range columns {
		for row := range rows {
			e := want.data[4*(row*columns+column):]
			stored = append(stored, e[3], e[2], e[1], e[0])
		}
	}
	wantArrays(t, npyFile(`{"shape":(301,257),"fortran_order":True,u'descr':u'>u4'}`, stored), NPY, arrays{"": want})
}

func FuzzNPY(f *testing.F) { fuzzFormat(f, NPY, "*.npy") }

func FuzzNPZ(f *testing.F) { fuzzFormat(f, NPZ, "*.npz") }

func FuzzSafetensors(f *testing.F) { fuzzFormat(f, Safetensors, "*.safetensors") }

// fuzzFormat holds that a file is refused with a kind, or else holds all that it
// claims and survives being written again.
func fuzzFormat(f *testing.F, format Format, pattern string) {
	paths, _ := filepath.Glob(filepath.Join("testdata", pattern))
	for _, path := range paths {
		f.Add(fixture(f, filepath.Base(path)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tensors, err := read(file, format)
		if err != nil {
			if kind := base.KindOf(err); kind != base.InvalidArgument && kind != base.Unsupported {
				t.Fatalf("got %v of the kind %q", err, kind)
			}
			return
		}
		tensors = typed(tensors)
		all, err := load(tensors)
		if err != nil {
			wantError(t, err, base.InvalidArgument, "zip: checksum error")
			return
		}
		if checkWritable(format, tensors) == nil {
			for _, a := range all {
				if a.dtype == base.Bool {
					base.ClampBools(a.data)
				}
			}
			wantArrays(t, write(t, format, tensors), format, all)
		}
	})
}
