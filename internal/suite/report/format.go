package report

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

const (
	// maxFile is the most bytes that a report or a baseline may have.
	maxFile = 512 << 20
	// maxList is the most tests, errors or records. Decoding takes a hundred times
	// the memory of an entry as short as "{}".
	maxList = 1 << 20
)

// Header starts each JSON file that gorun writes. A release reads every earlier
// version and ignores keys that it does not know, so the version rises only when a
// key changes its meaning.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Read decodes a file of h's format, and of its version or an earlier one. The
// error for a missing file matches fs.ErrNotExist.
func (h Header) Read(path string, into any) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	var found struct {
		Header
		Tests, Errors, Benchmarks listBound
	}
	switch err := json.Unmarshal(data, &found); {
	case err != nil:
		return Damaged(path, "%v", err)
	case found.Format != h.Format:
		return base.Invalidf("%s: got the format %s, want %q", path, base.Quote(found.Format), h.Format)
	case found.Tests.passed || found.Errors.passed || found.Benchmarks.passed:
		return base.Invalidf("%s has a list past the limit of %d entries", path, maxList)
	case found.Version < 1:
		return Damaged(path, "it has no version")
	case found.Version > h.Version:
		return base.Invalidf("%s: got version %d of %s, want at most %d; use a later gorun", path, found.Version, h.Format, h.Version)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return Damaged(path, "%v", err)
	}
	return nil
}

// listBound counts a list's entries, and keeps none.
type listBound struct{ passed bool }

func (b *listBound) UnmarshalJSON(data []byte) error {
	var entries []skipped
	_ = json.Unmarshal(data, &entries) // the full decoding refuses what is no list, by its name
	b.passed = b.passed || len(entries) > maxList
	return nil
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func readFile(path string) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = fileio.ReadAtMost(f, maxFile)
	}
	if err == nil {
		data, err = fileio.DecodeText(data)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return data, base.Prefix(err, "cannot read %s", path)
}

// Damaged is the error for a file whose contents make no sense.
func Damaged(path, format string, args ...any) error {
	return base.Prefix(base.Invalidf(format, args...), "%s is damaged", path)
}
