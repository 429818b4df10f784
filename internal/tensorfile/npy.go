package tensorfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

const (
	npyMagic     = "\x93NUMPY"
	npyAlign     = 64
	maxNPYHeader = 64 << 10
	// maxFortran bounds the host memory that a small compressed file can claim.
	maxFortran = 16 << 30
)

// npyCodes are NumPy's names of the types, without the byte order. NumPy has no
// bfloat16, and saves that of ml_dtypes as two opaque bytes.
var npyCodes = map[base.DType]string{
	base.I8: "i1", base.U8: "u1", base.I16: "i2", base.U16: "u2",
	base.I32: "i4", base.U32: "u4", base.I64: "i8", base.U64: "u8",
	base.F16: "f2", base.BF16: "V2", base.F32: "f4", base.F64: "f8",
	base.Bool: "b1",
}

// npyFields name the types that are saved as a record of one opaque byte. NumPy
// lacks them too, and a bare V1 would not tell them apart: ml_dtypes writes that
// for nearly all its small types.
var npyFields = map[base.DType]string{base.F8E4M3: "float8_e4m3fn", base.F8E5M2: "float8_e5m2"}

// npyDescr is the Python literal that stands for t in a header.
func npyDescr(t base.DType) string {
	switch {
	case npyFields[t] != "":
		return "[('" + npyFields[t] + "', '|V1')]"
	case t.Size() == 1:
		return "'|" + npyCodes[t] + "'"
	default:
		return "'<" + npyCodes[t] + "'"
	}
}

// npyArray is how one array is stored.
type npyArray struct {
	open               opener // from the magic string on
	start, size        int64  // of the data
	dtype              base.DType
	lacks              error // why there is no dtype
	shape              []int
	bigEndian, fortran bool
}

// readNPY reads the header of a .npy stream that is said to have total bytes.
func readNPY(open opener, total int64) (Tensor, error) {
	src, err := open()
	if err != nil {
		return Tensor{}, err
	}
	defer src.Close()
	text, start, err := readNPYHeader(src, total)
	if err != nil {
		return Tensor{}, err
	}
	a := &npyArray{open: open, start: start}
	if err := a.parseHeader(text); err != nil {
		return Tensor{}, err
	}
	if a.lacks != nil {
		return lacking(a.shape, a.lacks)
	}
	t := Tensor{Type: a.dtype, Shape: slices.Clone(a.shape), Open: a.data}
	if a.size, err = t.bytes(); err != nil {
		return Tensor{}, err
	}
	if held := total - start; held != a.size {
		cause := "it is cut short"
		if held > a.size {
			cause = "it is damaged, or several arrays were saved into it; those need a .npz file"
		}
		return Tensor{}, base.Invalidf("the header's shape %s of %s takes %d bytes, but the file holds %d: %s",
			base.FormatShape(a.shape), a.dtype, a.size, held, cause)
	}
	// Axes of one element do not affect the order, and without two others the
	// two orders are the same.
	a.shape = slices.DeleteFunc(a.shape, func(n int) bool { return n == 1 })
	a.fortran = a.fortran && len(a.shape) > 1 && a.size > 0
	if a.fortran && a.size > maxFortran {
		return Tensor{}, base.Errorf(base.Unsupported, "got %s in Fortran order, want at most %s; save numpy.ascontiguousarray of it",
			base.FormatSize(a.size), base.FormatSize(maxFortran))
	}
	if a.fortran {
		t.Held = a.size
	}
	return t, nil
}

// readNPYHeader returns the header's text and the offset of the data.
func readNPYHeader(src io.Reader, total int64) (string, int64, error) {
	head, err := io.ReadAll(io.LimitReader(src, 32))
	if err != nil {
		return "", 0, err
	}
	if !strings.HasPrefix(string(head), npyMagic) {
		return "", 0, fileio.NotA(".npy", head)
	}
	if len(head) < 32 {
		return "", 0, base.Invalidf("it is cut short within its header, after %d bytes", len(head))
	}
	var at, length int64
	switch major, minor := head[6], head[7]; {
	case major == 1 && minor == 0:
		at, length = 10, int64(binary.LittleEndian.Uint16(head[8:]))
	case (major == 2 || major == 3) && minor == 0:
		at, length = 12, int64(binary.LittleEndian.Uint32(head[8:]))
	default:
		return "", 0, base.Errorf(base.Unsupported, "got the .npy version %d.%d, want 1.0, 2.0 or 3.0", major, minor)
	}
	if err := checkHeaderLength(uint64(length), total-at, maxNPYHeader); err != nil {
		return "", 0, err
	}
	whole := make([]byte, max(at+length, int64(len(head))))
	if _, err := io.ReadFull(src, whole[copy(whole, head):]); err != nil {
		return "", 0, unreadable(err)
	}
	return string(whole[at : at+length]), at + length, nil
}

func checkHeaderLength(length uint64, held, most int64) error {
	if length > uint64(held) {
		return base.Invalidf("the header claims %d bytes, but the file holds only %d more: it is cut short or damaged", length, held)
	}
	if length > uint64(most) {
		return base.Invalidf("got a header of %d bytes, want at most %d", length, most)
	}
	return nil
}

// data is the Tensor's Open.
func (a *npyArray) data() (io.ReadCloser, error) {
	src, err := a.open()
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, src, a.start); err != nil {
		_ = src.Close()
		return nil, unreadable(err)
	}
	width := a.dtype.Size()
	if a.bigEndian && width > 1 {
		src = byElements(swapper{src, width}, src, a.size)
	}
	if a.fortran {
		src = byElements(newTransposer(src, width, a.shape), src, a.size)
	}
	return src, nil
}

// npy writes a tensor as a .npy stream to dst, which is w or writes into it.
func (w *writer) npy(dst io.Writer, t Tensor) error {
	if _, err := dst.Write(npyHeader(t)); err != nil {
		return err
	}
	return w.data(dst, t)
}

// npyHeader uses version 1.0, which has room for any shape.
func npyHeader(t Tensor) []byte {
	shape := strings.Trim(base.FormatShape(t.Shape), "[]")
	if len(t.Shape) == 1 {
		shape += ","
	}
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': (%s), }", npyDescr(t.Type), shape)
	head := []byte(npyMagic + "\x01\x00")
	before := len(head) + 2
	length := base.AlignUp(before+len(text)+1, npyAlign) - before
	head = binary.LittleEndian.AppendUint16(head, uint16(length))
	return fmt.Appendf(head, "%-*s\n", length-1, text)
}
