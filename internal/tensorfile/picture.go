package tensorfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/tensorfile/picture"
)

// readPicture takes either kind, whichever the file's name claims.
func readPicture(r io.ReaderAt, size, room int64) (File, error) {
	p, err := picture.Read(r, size)
	if errors.Is(err, picture.ErrNotAPicture) {
		err = fileio.NotA("PNG or JPEG", startOf(r, size))
	}
	if err != nil {
		return File{}, err
	}
	t := Tensor{Type: base.U8, Shape: p.Shape(), Held: p.Held, Open: func() (io.ReadCloser, error) {
		samples, err := p.Open()
		return io.NopCloser(samples), err
	}}
	if need, _ := t.bytes(); need > room {
		return File{}, base.Errorf(base.OutOfMemory, "the picture is u8%s, which takes %s, and there is room for %s",
			base.FormatShape(t.Shape), base.FormatSize(need), base.FormatSize(room))
	}
	return File{Tensors: []Tensor{t}}, nil
}

func (w *writer) picture(t Tensor, f Format) error {
	if err := picture.Check(t.Type, t.Shape, f == PNG); err != nil {
		return err
	}
	size, _ := t.bytes()
	samples := bytes.NewBuffer(make([]byte, 0, size))
	if err := w.data(samples, t); err != nil {
		return err
	}
	return picture.Write(w, t.Shape, samples.Bytes(), f == PNG)
}
