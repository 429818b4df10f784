package onnx

import (
	"context"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/system"
)

// folder is where a model's external data must be.
type folder struct {
	ctx   context.Context
	fsys  fs.FS
	model string
	found map[string]dataFile // by the location that the model gives
}

type dataFile struct {
	path string
	size int64
}

// locate checks a tensor's external data, and returns what opens it.
func (f *folder) locate(where map[string]string, size int64) (func() (io.ReadCloser, error), error) {
	location := where["location"]
	number := func(key string, fallback int64) (int64, error) {
		text, given := where[key]
		if !given {
			return fallback, nil
		}
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 0 {
			return 0, base.Invalidf("got the %s %s, want a number of bytes", key, base.Quote(text))
		}
		return n, nil
	}
	var length int64
	offset, err := number("offset", 0)
	if err == nil {
		length, err = number("length", size)
	}
	var file dataFile
	if err == nil {
		file, err = f.find(location)
	}
	switch {
	case err != nil:
	case length != size && length != 0: // which ONNX takes for all that is needed
		err = base.Invalidf("got the length %d, want the %d bytes that the shape takes", length, size)
	case offset > file.size-size:
		err = base.Invalidf("got %d bytes at offset %d, but the file holds %d: it is cut short", size, offset, file.size)
	}
	inData := func(err error) error { return base.Prefix(err, "its external data %s", base.Quote(location)) }
	return func() (io.ReadCloser, error) {
		r, err := f.open(file.path, offset, size)
		return r, inData(err)
	}, inData(err)
}

func (f *folder) find(location string) (file dataFile, err error) {
	if file, ok := f.found[location]; ok {
		return file, nil
	}
	// A model that was saved on Windows has backslashes.
	slashed := strings.ReplaceAll(location, `\`, "/")
	if !filepath.IsLocal(slashed) || strings.Contains(slashed, ":") {
		return file, errOutside
	}
	if f.fsys != nil {
		file.path = path.Join(path.Dir(f.model), slashed)
	} else if file.path, err = f.follow(slashed); err != nil {
		return file, err
	}
	opened, size, err := fileio.OpenRegular(f.fsys, file.path)
	if err != nil {
		return file, err
	}
	if f.found == nil {
		f.found = map[string]dataFile{}
	}
	file.size = size
	f.found[location] = file
	return file, opened.Close()
}

var errOutside = base.Invalidf("it is not within the model's folder")

// follow resolves a location's links. They may lead within the model's folder, or within
// the folder that the model is itself a link into, as in Hugging Face's cache.
func (f *folder) follow(location string) (string, error) {
	dir, _ := filepath.Split(f.model)
	data, err := system.RealPath(dir + filepath.Clean(location))
	if err != nil {
		return "", base.Invalidf("%w", err)
	}
	named, _ := system.RealPath(dir + ".")
	model, _ := system.RealPath(f.model)
	for _, root := range []string{named, filepath.Dir(model)} {
		if inside, err := filepath.Rel(root, data); err == nil && filepath.IsLocal(inside) {
			return data, nil
		}
	}
	return "", errOutside
}

func (f *folder) open(path string, offset, size int64) (io.ReadCloser, error) {
	file, _, err := fileio.OpenRegular(f.fsys, path)
	if err != nil {
		return nil, err
	}
	r := io.LimitReader(file, size)
	if at, ok := file.(io.ReaderAt); ok {
		r = io.NewSectionReader(at, offset, size)
	} else if _, err := io.CopyN(io.Discard, file, offset); err != nil {
		_ = file.Close()
		return nil, err
	}
	return &dataReader{f.ctx, r, file}, nil
}

type dataReader struct {
	ctx context.Context
	src io.Reader
	io.Closer
}

func (r *dataReader) Read(dst []byte) (int, error) {
	if err := base.FromContext(r.ctx); err != nil {
		return 0, err
	}
	return r.src.Read(dst)
}
