package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
)

// flags holds what every command takes.
type flags struct {
	set *flag.FlagSet

	command    string // empty for a script
	configFile string
	traceFile  string
	// overrides has the settings that flags give, by their keys.
	overrides map[string]any
	timeout   time.Duration
	code      *string
	version   bool
}

func newFlags() *flags {
	f := &flags{set: flag.NewFlagSet("gorun", flag.ContinueOnError), overrides: map[string]any{}}
	s := f.set
	s.SetOutput(io.Discard)
	s.Func("config", "", func(path string) error {
		if f.configFile = path; path == "" {
			return errors.New("want a file")
		}
		return nil
	})
	s.StringVar(&f.traceFile, "trace", "", "")
	s.BoolVar(&f.version, "version", false, "")
	s.Func("e", "", func(code string) error {
		if f.code != nil {
			code = *f.code + "\n" + code
		}
		f.code = &code
		return nil
	})
	s.Func("timeout", "", func(text string) (err error) {
		f.timeout, err = parseDuration(text)
		return err
	})
	s.Func("backend", "", f.override("backend", func(text string) (any, error) { return text, nil }))
	s.Func("visible-devices", "", f.override("visible_devices", func(text string) (any, error) { return text, nil }))
	s.Func("virtual-per-physical", "", f.override("virtual_per_physical", func(text string) (any, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return nil, errors.New("want a whole number")
		}
		return n, nil
	}))
	for _, key := range []string{"require_gpu", "sanitize"} {
		s.BoolFunc(strings.ReplaceAll(key, "_", "-"), "", f.override(key, func(text string) (any, error) {
			on, err := strconv.ParseBool(text)
			if err != nil {
				return nil, errors.New("want true or false")
			}
			return on, nil
		}))
	}
	return f
}

func (f *flags) override(key string, parse func(string) (any, error)) func(string) error {
	return func(text string) (err error) {
		f.overrides[key], err = parse(text)
		return err
	}
}

// parseDuration reads "30s" or "1m30s"; a bare number counts seconds.
func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return 0, errors.New("want a duration such as 30s or 500ms")
	}
	return d, nil
}

// parse reads flags up to the first other word, and returns the words from there.
func (f *flags) parse(args []string) ([]string, error) {
	err := f.set.Parse(args)
	if misplaced := f.checkCommand(); misplaced != nil {
		return nil, misplaced
	}
	if err == nil && f.version {
		return nil, errVersion
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return f.set.Args(), err
	}
	if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); ok {
		var known []string
		f.set.VisitAll(func(each *flag.Flag) { known = append(known, "--"+each.Name) })
		nearest, _ := base.Nearest("--"+name, known)
		return nil, usagef("unknown flag --%s; did you mean %s?", name, nearest)
	}
	return nil, usagef("%s", oneDash.ReplaceAllString(err.Error(), "$1--$2"))
}

// errVersion is to --version what flag.ErrHelp is to --help.
var errVersion = errors.New("the version is asked for")

// checkCommand refuses the flags that the command would ignore.
func (f *flags) checkCommand() (err error) {
	if f.command != "" && (f.traceFile != "" || f.code != nil) {
		return usagef("--trace and -e are for a script, and %s takes neither", f.command)
	}
	f.set.Visit(func(each *flag.Flag) {
		if f.command == "merge" && !slices.Contains([]string{"json", "junit", "version"}, each.Name) {
			err = usagef("merge runs nothing, and takes no --%s", each.Name)
		}
	})
	return err
}

// oneDash finds a long flag as package flag's errors spell it.
var oneDash = regexp.MustCompile(`(for flag |for |argument: )-(\w[\w-])`)

// parseAll is parse for a command that takes nothing but flags.
func (f *flags) parseAll(command string, args []string) error {
	rest, err := f.parse(args)
	if err == nil && len(rest) > 0 {
		err = usagef("%s takes only flags, and got %q", command, rest[0])
	}
	return err
}

// parseMixed is parse for a command whose flags may also follow its paths.
func (f *flags) parseMixed(args []string) (paths []string, err error) {
	for len(args) > 0 {
		rest, err := f.parse(args)
		if used := len(args) - len(rest); err != nil || len(rest) == 0 || used > 0 && args[used-1] == "--" {
			return append(paths, rest...), err
		}
		paths, args = append(paths, rest[0]), rest[1:]
	}
	return paths, nil
}

// given reports whether the command line has a flag.
func (f *flags) given(name string) (found bool) {
	f.set.Visit(func(each *flag.Flag) { found = found || each.Name == name })
	return found
}

// file returns the settings of --config, or nil when there is none.
func (f *flags) file() (*config.Config, error) {
	if f.configFile == "" {
		return nil, nil
	}
	cfg, err := config.Load(f.configFile)
	if err != nil {
		return nil, &base.SetupError{Err: err}
	}
	return &cfg, nil
}

// config returns the settings of a command that runs no script. Its gorun.toml is
// the working directory's.
func (f *flags) config() (cfg config.Config, err error) {
	file, err := f.file()
	if err != nil {
		return cfg, err
	}
	if file != nil {
		cfg = *file
	} else if cfg, err = config.Load("gorun.toml"); errors.Is(err, fs.ErrNotExist) {
		cfg, err = config.Default(), nil
	}
	environment, envErr := config.Environment()
	err = errors.Join(err, envErr)
	for _, source := range []map[string]any{environment, f.overrides} {
		if err == nil {
			cfg, err = cfg.Apply(source)
		}
	}
	if err != nil {
		return cfg, &base.SetupError{Err: err}
	}
	return cfg, nil
}

func usagef(format string, args ...any) error {
	return &base.SetupError{Err: fmt.Errorf(format+"\nRun gorun --help for the usage.", args...)}
}
