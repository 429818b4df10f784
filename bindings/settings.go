package bindings

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/trace"
	"github.com/gorun-gpu/gorun/runtime"
)

// settings is the part of a module that finds its runtime.
type settings struct {
	rt *runtime.Runtime // nil until needed, and with Options.Device alone
	// hosted is set when the runtime is the host's.
	hosted, closed bool
	logger         *slog.Logger
	trace          *trace.Writer // nil unless the script is traced
	// The script's keys go between file and the stronger sources.
	file     config.Config
	stronger []map[string]any
}

func init() { functions["configure"] = configure }

func (s *settings) init(options Options, logger *slog.Logger) error {
	s.rt, s.logger = options.Runtime, logger
	if s.hosted = options.Runtime != nil || options.Device != nil; s.hosted {
		return nil
	}
	if options.Trace != nil {
		s.trace = trace.New(options.Trace)
	}
	var err error
	if options.Config != nil {
		s.file = *options.Config
	} else if s.file, err = config.Load(filepath.Join(options.Dir, "gorun.toml")); errors.Is(err, fs.ErrNotExist) {
		s.file = config.Default()
	} else if err != nil {
		return err
	}
	environment, err := config.Environment()
	if err != nil {
		return err
	}
	s.stronger = []map[string]any{environment, options.Overrides}
	cfg, err := s.layered(nil)
	if err != nil || !cfg.RequireGPU {
		return err
	}
	// A run that must have a GPU fails even if it would never ask for a device.
	if _, err := s.runtime(); errors.Is(err, base.Unavailable) {
		return err
	}
	return nil
}

func (s *settings) layered(script map[string]any) (config.Config, error) {
	cfg, err := s.file.Apply(script)
	for _, source := range s.stronger {
		if err == nil {
			cfg, err = cfg.Apply(source)
		}
	}
	return cfg, err
}

// runtime returns the script's runtime, and opens it on first use.
func (s *settings) runtime() (*runtime.Runtime, error) {
	if s.closed {
		return nil, base.Errorf(base.FailedPrecondition, "the gpu module is closed")
	}
	if s.rt != nil || s.hosted {
		return s.rt, nil
	}
	cfg, err := s.layered(nil)
	if err == nil {
		s.rt, err = s.open(cfg)
	}
	if err != nil {
		return nil, &base.SetupError{Err: err}
	}
	return s.rt, nil
}

func (s *settings) open(cfg config.Config) (*runtime.Runtime, error) {
	options := []runtime.Option{runtime.WithLogger(s.logger)}
	if s.trace != nil {
		options = append(options, runtime.Option(device.WithTrace(s.trace)))
	}
	return runtime.Open(cfg, options...)
}

func (s *settings) closeRuntime() (err error) {
	if s.closed = true; s.rt != nil {
		err = s.rt.Close()
	}
	return errors.Join(err, s.closeTrace())
}

func (s *settings) closeTrace() error {
	if s.trace == nil {
		return nil
	}
	return s.trace.Close()
}

func configure(c call) int {
	c.atMost(1)
	script := mapOf(c.arg(1, "settings"), value.plain)
	if c.hosted || c.closed {
		c.check(base.Errorf(base.FailedPrecondition, "it is refused: the program that hosts this script has configured the runtime"))
	}
	cfg := must(c.layered(script))(c)
	var err error
	if c.rt == nil {
		c.rt, err = c.open(cfg)
	} else {
		before := c.rt.Devices()
		if err = c.rt.Configure(cfg); !slices.Equal(before, c.rt.Devices()) {
			c.sessions = nil
			clear(c.devices)
		}
	}
	if errors.Is(err, base.Unavailable) {
		err = &base.SetupError{Err: err}
	}
	c.check(err)
	for _, key := range overridden(script, cfg) {
		c.logger.Warn(fmt.Sprintf("gpu.configure: %s is overridden by a flag or by the environment", key))
	}
	return 0
}

// overridden lists the script's keys that do not hold in cfg.
func overridden(script map[string]any, cfg config.Config) (keys []string) {
	holds := func(key string, setting any) bool {
		again, err := cfg.Apply(map[string]any{key: setting})
		again.PartitionCompute = cfg.PartitionCompute
		return err == nil && reflect.DeepEqual(again, cfg) && (key != "partition_compute" || setting == cfg.PartitionCompute)
	}
	for _, key := range slices.Sorted(maps.Keys(script)) {
		group, isGroup := script[key].(map[string]any)
		if !isGroup && !holds(key, script[key]) {
			keys = append(keys, key)
		}
		for _, inner := range slices.Sorted(maps.Keys(group)) {
			if !holds(key, map[string]any{inner: group[inner]}) {
				keys = append(keys, key+"."+inner)
			}
		}
	}
	return keys
}
