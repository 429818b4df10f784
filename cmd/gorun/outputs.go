package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	results "github.com/gorun-gpu/gorun/internal/suite/report"
)

// reportFiles holds the paths of the reports that are asked for.
type reportFiles struct{ json, junit string }

func (p *reportFiles) define(set *pflag.FlagSet) {
	set.StringVar(&p.json, "json", "", "")
	set.StringVar(&p.junit, "junit", "", "")
}

// prepareOutputs makes the directories of the files that are named, and refuses
// before a long run what could not be written after it.
func prepareOutputs(paths ...string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	errTried := errors.New("only a trial")
	for i, path := range paths {
		if slices.ContainsFunc(paths[:i], func(other string) bool { return sameFile(path, other) && (!isStream(path) || !isStream(other)) }) {
			return usagef("%s is given for two files", path)
		}
		if strings.EqualFold(filepath.Ext(path), ".lua") {
			return usagef("%s is named as a file to write, and looks like a script", path)
		}
		if isStream(path) { // a trial would end a pipe's reader
			continue
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // the trial says what is wrong
		if err := fileio.WriteFileAtomic(path, func(io.Writer) error { return errTried }); !errors.Is(err, errTried) {
			return &base.SetupError{Err: base.Invalidf("%v", err)}
		}
	}
	return nil
}

func isStream(path string) bool {
	o, _ := fileio.FindOutput(path) // what it refuses is no stream
	return o.Stream
}

func sameFile(a, b string) bool {
	if runtime.GOOS == "windows" && (isStream(a) || isStream(b)) { // there devices have only their names
		return strings.EqualFold(a, b)
	}
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a != "" && b != "" && filepath.Clean(a) == filepath.Clean(b) || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// printer leaves standard output to a report or another output that goes there, so
// that a program can read it.
func (p *reportFiles) printer(others ...string) *results.Printer {
	for _, path := range append(others, p.json, p.junit) {
		if sameFile(path, os.Stdout.Name()) && !sameFile(path, os.DevNull) {
			return results.NewPrinter(os.Stderr)
		}
	}
	return results.NewPrinter(os.Stdout)
}

// write says at once what it could not write, since a verdict may decide the exit
// code.
func (p *reportFiles) write(r *results.Report) (err error) {
	write := func(path string, format func(io.Writer) error) {
		if path == "" {
			return
		}
		if failure := fileio.WriteFileAtomic(path, format); failure != nil {
			err = exitCode(report(failure))
		}
	}
	write(p.json, r.WriteJSON)
	write(p.junit, r.WriteJUnit)
	return err
}
