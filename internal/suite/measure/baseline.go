package measure

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/suite/report"
)

var baselineFormat = report.Header{Format: "gorun-baseline", Version: 1}

// Baseline holds the samples that later runs are compared with.
type Baseline struct {
	report.Header
	Records []Record `json:"benchmarks"`
}

// Record is one benchmark on one device. Its first four fields are its key.
type Record struct {
	Device  string `json:"device"`
	Backend string `json:"backend"`
	// File has no directory, so that the key does not depend on where gorun runs.
	File    string          `json:"file"`
	Name    string          `json:"name"`
	Driver  string          `json:"driver"`
	Samples []float64       `json:"samples"` // seconds for one call
	Machine *report.Machine `json:"machine,omitempty"`
}

// Key returns the record of an entry, without what was measured.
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
		case r.Machine != nil && min(r.Machine.OneCore.Low, r.Machine.AllCores.Low) < 1e-18:
			return nil, report.Damaged(file, `%s has a "machine" without its times`, name)
		case i > 0 && r.Compare(b.Records[i-1]) == 0:
			return nil, report.Damaged(file, "%s is there twice for one device", name)
		}
	}
	return b, nil
}

// Foreign reports whether entries have measurements, and all are from devices that
// the baseline has no record of.
func (b *Baseline) Foreign(entries []report.Entry) (foreign bool) {
	for i := range entries {
		if e := &entries[i]; e.Benchmark != nil {
			if slices.ContainsFunc(b.Records, func(r Record) bool { return r.Device == e.Model && r.Backend == e.Backend }) {
				return false
			}
			foreign = true
		}
	}
	return foreign
}

// CheckSave refuses what Save would.
func CheckSave(file string) error {
	out, err := fileio.FindOutput(file)
	if err == nil && !out.Stream {
		_, err = extendable(file)
	}
	return err
}

// extendable returns the file's baseline, or an empty one if there is no file.
func extendable(file string) (*Baseline, error) {
	b, err := ReadBaseline(file)
	if errors.Is(err, fs.ErrNotExist) {
		return &Baseline{}, nil
	}
	if err != nil {
		return nil, base.Invalidf("%w; it is left as it is: remove it to start a new baseline", err)
	}
	return b, nil
}

// Save puts the measurements among entries into a baseline, and keeps its other
// records, also those that other processes are saving. It leaves a file that it
// cannot read as it is. A stream gets these measurements alone.
func Save(file string, entries []report.Entry) error {
	if !slices.ContainsFunc(entries, func(e report.Entry) bool { return e.Benchmark != nil }) {
		return nil
	}
	out, err := fileio.FindOutput(file)
	if err != nil {
		return err
	}
	b := &Baseline{}
	if !out.Stream {
		lock := lockOf(out.Target)
		if err := lock.Lock(); err != nil {
			return base.Errorf(base.Unavailable, "cannot lock %s: %w", file, err)
		}
		defer lock.Close()
		if b, err = extendable(file); err != nil {
			return err
		}
	}
	b.add(entries)
	return out.Write(func(w io.Writer) error { return report.Encode(w, b) })
}

// lockOf uses a file of its own, since saving replaces the baseline's. That file is
// never removed: a process that waits for it would hold a lock that no other sees.
// NFS locks only what is open for writing.
func lockOf(file string) *flock.Flock {
	dir, name := filepath.Split(file)
	return flock.New(dir+"."+name+".lock", flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
}

func (b *Baseline) add(entries []report.Entry) {
	b.Header = baselineFormat
	for i := range entries {
		e := &entries[i]
		if e.Benchmark == nil {
			continue
		}
		r := Key(e)
		r.Samples, r.Machine = e.Benchmark.Samples, e.Benchmark.Machine
		if at, found := slices.BinarySearchFunc(b.Records, r, Record.Compare); found {
			b.Records[at] = r
		} else {
			b.Records = slices.Insert(b.Records, at, r)
		}
	}
}
