package bindings

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"sync"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/host"
	"github.com/gorun-gpu/gorun/runtime"
)

// Script is a loaded script, whose functions any number of goroutines may call.
type Script struct {
	service *host.Service
	options Options
	own     *runtime.Runtime // nil when the runtime is the host's
}

const (
	mostStates       = 4096
	defaultMaxMemory = 1 << 30
)

// defaultStates is few, since more calls at once only contend for the device.
const defaultStates = 4

// Load reads the script at path in fsys, and runs its top level in a first Lua
// state. The script returns a table of functions. Its paths and require are
// relative to its directory and read-only within fsys. That contains mistakes, and
// is no sandbox for hostile code.
//
// With neither Options.Runtime nor Options.Device, Load opens a runtime from the
// gorun.toml beside the script and the environment, and Close closes it.
func Load(ctx context.Context, fsys fs.FS, path string, options Options) (*Script, error) {
	s := &Script{options: options}
	clean, err := s.prepare(fsys, path)
	if err != nil {
		return nil, err
	}
	s.service, err = host.Start(ctx, host.Spec{
		FS: fsys, Path: clean, MaxStates: s.options.MaxStates, MaxMemory: cmp.Or(options.MaxMemory, defaultMaxMemory),
		NewState: func(ctx context.Context, v *host.Version) (host.State, error) { return newState(ctx, v, s.options) },
	})
	if err != nil {
		_ = s.closeRuntime() // err says more
		return nil, err
	}
	return s, nil
}

// prepare checks the options, fills in their defaults, and returns the script's clean path.
func (s *Script) prepare(fsys fs.FS, given string) (string, error) {
	o, clean := &s.options, path.Clean(given)
	o.Dir = path.Clean(cmp.Or(o.Dir, path.Dir(clean)))
	switch {
	case fsys == nil:
		return "", base.Invalidf("got a nil fs.FS, want one that holds the script, such as an embed.FS or os.DirFS(dir)")
	case !fs.ValidPath(clean):
		return "", base.Invalidf("got the path %s, want a relative one within the fs.FS", base.Quote(given))
	case !fs.ValidPath(o.Dir):
		return "", base.Invalidf("got the Dir %s, want a relative path within the fs.FS", base.Quote(o.Dir))
	case o.MaxStates < 0 || o.MaxStates > mostStates:
		return "", base.Invalidf("got the MaxStates %d, want 1 to %d, or 0 for the default", o.MaxStates, mostStates)
	}
	o.MaxStates = cmp.Or(o.MaxStates, defaultStates)
	o.Globals = maps.Clone(o.Globals)
	output := new(sync.Mutex)
	o.Stdout, o.Stderr = locked(output, o.Stdout), locked(output, o.Stderr)
	o.Stdin, o.Trace = nil, nil
	if o.Runtime != nil || o.Device != nil {
		return clean, nil
	}
	return clean, s.openRuntime(fsys)
}

func (s *Script) openRuntime(fsys fs.FS) error {
	o := &s.options
	if o.Config == nil {
		cfg, err := config.LoadFS(fsys, path.Join(o.Dir, "gorun.toml"))
		if errors.Is(err, fs.ErrNotExist) {
			cfg = config.Default()
		} else if err != nil {
			return err
		}
		o.Config = &cfg
	}
	var own settings
	err := own.init(*o, o.Logger)
	if err == nil {
		s.own, err = own.runtime()
	}
	o.Runtime = s.own
	return err
}

// Call runs one of the script's functions on a free Lua state, waits for the work
// that it queued, and frees what it made. An error, a kernel's fault included, is
// this call's alone. When ctx ends so does the call, with its checked Lua kernels
// and all its work on the cpu back end.
//
// Arguments may be nil, booleans, strings, numbers, slices, maps with string keys
// and *runtime.Buffer, recursively. A slice of numbers is read in place, and must
// not change until Call returns. A buffer stays the caller's.
//
// Among the results a number is a float64, a table is a []any or a map[string]any,
// and a buffer is a slice of its type ([]float32 for narrower floats). For
// gpu.keep(buf) it is a *runtime.Buffer, which the caller frees.
func (s *Script) Call(ctx context.Context, function string, args ...any) ([]any, error) {
	return s.service.Call(ctx, function, args)
}

// Reload reads the script's files again and runs the new top level. If that
// fails, the old version goes on serving. Otherwise later calls run the new one,
// and the old one closes once its calls in flight have finished.
func (s *Script) Reload(ctx context.Context) error { return s.service.Reload(ctx) }

// Close refuses new calls, waits for those in flight, and frees all that the
// script made. It may be repeated. A function of Options.Globals must not call it.
func (s *Script) Close() error {
	s.service.Close()
	return s.closeRuntime()
}

func (s *Script) closeRuntime() error {
	if s.own == nil {
		return nil
	}
	return s.own.Close()
}

// lockedWriter lets all of a script's states share a writer.
type lockedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func locked(mu *sync.Mutex, w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	return lockedWriter{mu, w}
}

func (l lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
