package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/suite/measure"
	results "github.com/gorun-gpu/gorun/internal/suite/report"
)

func benchCommand(f *flags, args []string) (err error) {
	s := newSuiteFlags(f, "bench")
	gate := &measure.Gate{Threshold: 0.1}
	s.options.Job.Gate = gate
	save, baseline := f.set.String("save", "", ""), f.set.String("baseline", "", "")
	f.set.Func("threshold", "", func(text string) (err error) {
		gate.Threshold, err = parseThreshold(text)
		return err
	})
	if err := s.parse(args); err != nil {
		return err
	}
	if f.given("baseline") {
		if gate.Baseline, err = measure.ReadBaseline(*baseline); err != nil {
			return &base.SetupError{Err: err}
		}
		s.keep("--baseline", *baseline, "--threshold", fmt.Sprintf("%.6g%%", 100*gate.Threshold))
	}
	if sameFile(*baseline, s.json) || sameFile(*baseline, s.junit) {
		return usagef("a report would overwrite the baseline %s", *baseline)
	}
	if *save == "" || s.options.Job.List {
		return s.run(func(*results.Report) error { return nil })
	}
	if _, err := measure.Extendable(*save); err != nil {
		return &base.SetupError{Err: err}
	}
	if err := prepareOutputs(*save, s.json, s.junit); err != nil {
		return err
	}
	return s.run(func(r *results.Report) error { return measure.Save(*save, r.Entries) })
}

// parseThreshold reads "10%", or a bare number as a percentage too. It refuses a
// bare fraction, which could mean either of two things.
func parseThreshold(text string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if inRange := n >= 0 && n <= 1e6; err != nil || !inRange {
		return 0, errors.New("want a percentage such as 10%")
	}
	if !percent && n > 0 && n < 1 {
		return 0, fmt.Errorf("write %.6g%% or %.6g%%, whichever is meant", 100*n, n)
	}
	return n / 100, nil
}
