package suite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/suite/spec"
	"github.com/gorun-gpu/gorun/internal/suite/worker"
)

// allBackends stands for those that work on the machine.
const allBackends = "all"

// ParseBackends reads "all", or names with commas between them.
func ParseBackends(text string) (names []string, err error) {
	known := append(base.Backends(), "auto", allBackends)
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(known, name) {
			return nil, base.Unknown("back end", name, known)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 1 && (slices.Contains(names, "auto") || slices.Contains(names, allBackends)) {
		return nil, base.Invalidf("got the back ends %s, but auto and all stand alone", base.Quote(text))
	}
	return names, nil
}

// target is a back end that the files run on.
type target struct {
	// backend is empty where each file's settings choose.
	backend   string
	overrides map[string]any
	// device and err are what a probe found.
	device report.Device
	err    error
}

// planTargets checks the settings, and returns a target for each back end that is
// asked for. It also reports whether one of them must be a GPU.
func planTargets(o *Options) (targets []*target, needsGPU bool, err error) {
	environment, err := config.Environment()
	cfg := config.Default()
	for _, source := range []map[string]any{environment, o.Job.Overrides} {
		if err == nil {
			cfg, err = cfg.Apply(source)
		}
	}
	names, all := o.Backends, slices.Contains(o.Backends, allBackends)
	switch {
	case all:
		names = base.Backends()
	case len(names) == 0 && environment["backend"] != nil:
		names = []string{cfg.Backend}
	case len(names) == 0:
		names = []string{""}
	}
	for _, name := range names {
		t := &target{backend: name, overrides: map[string]any{}}
		maps.Copy(t.overrides, o.Job.Overrides)
		if name != "" {
			t.overrides["backend"] = name
		}
		// Beside a GPU, the reference and whatever else works here may be software.
		if cfg.RequireGPU && len(names) > 1 && (all || name == base.CPU) {
			t.overrides["require_gpu"] = false
		}
		targets = append(targets, t)
	}
	return targets, cfg.RequireGPU, err
}

// probe looks for each target's device, in workers, since a driver may crash.
func probe(ctx context.Context, targets []*target, job spec.Job) {
	var wg sync.WaitGroup
	for _, t := range targets {
		wg.Go(func() {
			job := spec.Job{Config: job.Config, Overrides: t.overrides, Timeout: job.Timeout}
			end, err := new(worker.Slot).Run(ctx, "", job, func(worker.Event, string) {})
			if err != nil {
				t.err = base.Errorf(base.Unavailable, "looking for a device: %w", err)
				return
			}
			t.device, t.err = end.Device, end.Err()
		})
	}
	wg.Wait()
}

// usable returns the probed targets that the suite runs on.
func (r *run) usable(targets []*target, needsGPU bool) (kept []*target, err error) {
	all := slices.Contains(r.Backends, allBackends)
	var reasons []string
	for _, t := range targets {
		switch {
		case all && t.err != nil:
			reasons = append(reasons, t.backend+": "+strings.TrimPrefix(t.err.Error(), t.backend+": "))
			r.printer.Note("Not on %s", reasons[len(reasons)-1])
		case all && t.device.Backend != t.backend: // --sanitize puts them all on cpu
		case errors.Is(t.err, base.Unavailable) && t.backend != "":
			return nil, t.err
		default:
			kept = append(kept, t)
		}
	}
	if len(kept) == 0 {
		return nil, targets[len(targets)-1].err
	}
	if needsGPU && all && !slices.ContainsFunc(kept, func(t *target) bool { return t.device.IsGPU() }) {
		for _, t := range kept {
			reasons = append(reasons, fmt.Sprintf("%s: %s is a software device", t.backend, t.device.Model))
		}
		return nil, base.Errorf(base.Unavailable, "a GPU is required, but none works: %s", strings.Join(reasons, "; "))
	}
	return kept, nil
}
