package main

import (
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	results "github.com/gorun-gpu/gorun/internal/suite/report"
)

// reportFiles holds the paths of the reports that are asked for.
type reportFiles struct{ json, junit string }

func (p *reportFiles) define(set *flag.FlagSet) {
	set.StringVar(&p.json, "json", "", "")
	set.StringVar(&p.junit, "junit", "", "")
}

func (p *reportFiles) prepare() error { return prepareOutputs(p.json, p.junit) }

// prepareOutputs makes the directories of the files that are named, and refuses
// before a long run what could not be written after it.
func prepareOutputs(paths ...string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	errTried := errors.New("only a trial")
	for i, path := range paths {
		if slices.ContainsFunc(paths[:i], func(other string) bool { return sameFile(path, other) }) {
			return usagef("%s is given for two files", path)
		}
		if strings.EqualFold(filepath.Ext(path), ".lua") {
			return usagef("%s is named as a file to write, and looks like a script", path)
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // the trial says what is wrong
		if err := base.WriteFileAtomic(path, func(io.Writer) error { return errTried }); !errors.Is(err, errTried) {
			return &base.SetupError{Err: base.Invalidf("%v", err)}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a != "" && b != "" && filepath.Clean(a) == filepath.Clean(b) || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// write says at once what it could not write, since a verdict may decide the exit
// code.
func (p *reportFiles) write(r *results.Report) (err error) {
	for path, format := range map[string]func(io.Writer) error{p.json: r.WriteJSON, p.junit: r.WriteJUnit} {
		if path == "" {
			continue
		}
		if failure := base.WriteFileAtomic(path, format); failure != nil {
			err = exitCode(report(failure))
		}
	}
	return err
}
