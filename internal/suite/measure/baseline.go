package measure

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/suite/report"
)

var baselineFormat = report.Header{Format: "gorun-baseline", Version: 1}

// Baseline holds the samples that later runs are compared with.
type Baseline struct {
	report.Header
	Records []Record `json:"benchmarks"`
}

// Record is one benchmark on one device. All but Driver and Samples are its key.
type Record struct {
	Device  string `json:"device"`
	Backend string `json:"backend"`
	// File has no directory, so that the key does not depend on where gorun runs.
	File    string    `json:"file"`
	Name    string    `json:"name"`
	Driver  string    `json:"driver"`
	Samples []float64 `json:"samples"` // seconds for one call
}

// Key returns the record of an entry, without its samples.
func Key(e *report.Entry) Record {
	return Record{Device: e.Model, Backend: e.Backend, File: path.Base(e.File), Name: e.Name, Driver: e.Driver}
}

// Compare orders records by their keys.
func (r Record) Compare(other Record) int {
	return cmp.Or(cmp.Compare(r.Device, other.Device), cmp.Compare(r.Backend, other.Backend),
		cmp.Compare(r.File, other.File), cmp.Compare(r.Name, other.Name))
}

// ReadBaseline reads and checks a baseline.
func ReadBaseline(file string) (*Baseline, error) {
	b := &Baseline{}
	if err := baselineFormat.Read(file, b); err != nil {
		return nil, err
	}
	if b.Records == nil {
		return nil, report.Damaged(file, `it has no "benchmarks"`)
	}
	slices.SortFunc(b.Records, Record.Compare)
	for i, r := range b.Records {
		switch name := base.Quote(r.Name); {
		case r.Device == "" || r.Backend == "":
			return nil, report.Damaged(file, "%s names no device or back end", name)
		case len(r.Samples) < minSamples:
			return nil, report.Damaged(file, "%s has %d samples, want at least %d", name, len(r.Samples), minSamples)
		case slices.Min(r.Samples) < 1e-18 || slices.Max(r.Samples) > 1e9:
			return nil, report.Damaged(file, "%s has samples from %v to %v, want times in seconds", name, slices.Min(r.Samples), slices.Max(r.Samples))
		case i > 0 && r.Compare(b.Records[i-1]) == 0:
			return nil, report.Damaged(file, "%s is there twice for one device", name)
		}
	}
	return b, nil
}

// Extendable returns the baseline that Save would add to: the file's, or an empty
// one if there is no file.
func Extendable(file string) (*Baseline, error) {
	b, err := ReadBaseline(file)
	if errors.Is(err, fs.ErrNotExist) {
		return &Baseline{Records: []Record{}}, nil
	}
	if err != nil {
		return nil, base.Invalidf("%w; it is left as it is: remove it to start a new baseline", err)
	}
	return b, nil
}

// Save puts the measurements among entries into a baseline, and keeps its other
// records. It leaves a file that it cannot read as it is.
func Save(file string, entries []report.Entry) error {
	if !slices.ContainsFunc(entries, func(e report.Entry) bool { return e.Benchmark != nil }) {
		return nil
	}
	b, err := Extendable(file)
	if err != nil {
		return err
	}
	b.Header = baselineFormat
	for i := range entries {
		e := &entries[i]
		if e.Benchmark == nil {
			continue
		}
		r := Key(e)
		r.Samples = e.Benchmark.Samples
		if at, found := slices.BinarySearchFunc(b.Records, r, Record.Compare); found {
			b.Records[at] = r
		} else {
			b.Records = slices.Insert(b.Records, at, r)
		}
	}
	return base.WriteFileAtomic(file, func(w io.Writer) error { return report.Encode(w, b) })
}
