// Package host runs a script as a service: the pool of its states, reloads, the results
// of gpu.once, and its limits. What a state makes of Lua values is in package bindings.
package host

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// Spec says what to serve. Its values have been checked.
type Spec struct {
	FS        fs.FS
	Path      string
	MaxStates int
	MaxMemory int64 // no limit unless it is above zero
	// NewState runs a version's top level in a new state.
	NewState func(context.Context, *Version) (State, error)
}

// State is one Lua state that has run a version's top level. It serves one goroutine at a time.
type State interface {
	Call(ctx context.Context, function string, args []any) ([]any, error)
	// Condition says whether the last call has left the state unfit for another, and
	// whether MaxMemory was the cause.
	Condition() (unfit, starved bool)
	Close()
}

// Service is a loaded script. It is safe across goroutines.
type Service struct {
	spec   Spec
	onces  *onceStore
	memory *Allowance

	reloading chan struct{} // one Reload at a time holds its token
	// mu orders the changes of current, which is nil once the script is closed.
	mu       sync.Mutex
	current  atomic.Pointer[version]
	versions sync.WaitGroup // those that still hold anything
}

// Version is one reading of a script's files, with what its states share.
type Version struct {
	Path   string
	Files  *Snapshot
	Chunk  *luavm.Chunk
	Lease  *Lease
	Memory *Allowance
	// First is set while its first state starts, which is before any call.
	First bool
}

// version is a Version with the states that run it.
type version struct {
	Version
	spec *Spec
	pool
}

var errScriptClosed = base.Errorf(base.FailedPrecondition, "the script is closed")

// Start reads the script, and runs its top level in a first state.
func Start(ctx context.Context, spec Spec) (*Service, error) {
	s := &Service{spec: spec, onces: newOnceStore(), memory: NewAllowance(spec.MaxMemory), reloading: make(chan struct{}, 1)}
	s.versions.Add(1)
	v, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	s.serve(v)
	return s, nil
}

// load makes a version, which the caller has counted in s.versions.
func (s *Service) load(ctx context.Context) (loaded *version, err error) {
	v := &version{spec: &s.spec, Version: Version{
		Path: s.spec.Path, Files: &Snapshot{fsys: s.spec.FS, files: map[string]*remembered{}},
		Lease: s.onces.newLease(), Memory: s.memory, First: true,
	}}
	v.Lease.files = v.Files
	v.init(s.spec.MaxStates, func() {
		v.Lease.End()
		s.versions.Done()
	})
	defer func() {
		if loaded == nil {
			v.retire()
		}
	}()
	if err := base.FromContext(ctx); err != nil {
		return nil, err
	}
	source, err := readAtMost(v.Files, v.Path, luavm.MaxSource+1)
	if err != nil {
		return nil, base.Invalidf("cannot read the script %s: %w", v.Path, cmp.Or(errors.Unwrap(err), err))
	}
	if v.Chunk, err = luavm.Compile(v.Path, source); err != nil {
		return nil, err
	}
	if v.slots[0].state, err = v.spec.NewState(ctx, &v.Version); err != nil {
		return nil, err
	}
	v.First = false
	return v, nil
}

// Call runs a function on a free state of the current version.
func (s *Service) Call(ctx context.Context, function string, args []any) ([]any, error) {
	for {
		v := s.current.Load()
		if v == nil {
			return nil, errScriptClosed
		}
		if err := base.FromContext(ctx); err != nil {
			return nil, err
		}
		slot, err := v.acquire(ctx)
		if err != nil {
			return nil, err
		}
		if slot != nil {
			return v.call(ctx, slot, function, args)
		}
	}
}

func (v *version) call(ctx context.Context, s *slot, function string, args []any) (_ []any, err error) {
	defer func() {
		var unfit, starved bool
		if s.state != nil {
			unfit, starved = s.state.Condition()
		} else {
			starved = errors.Is(err, base.OutOfMemory)
		}
		if unfit {
			s.discard()
		}
		if starved {
			v.shed()
		}
		v.release(s)
	}()
	if s.state == nil {
		if s.state, err = v.spec.NewState(ctx, &v.Version); err != nil {
			return nil, err
		}
	}
	return s.state.Call(ctx, function, args)
}

// shed closes idle states while more than half of MaxMemory is in use. One that
// earlier calls have filled would otherwise starve the rest for good.
func (v *version) shed() {
	for i := range v.slots {
		if s := &v.slots[i]; v.Memory.isCrowded() && s.take() {
			s.discard()
			v.release(s)
		}
	}
}

// Reload makes a new version the current one, unless its top level fails.
func (s *Service) Reload(ctx context.Context) error {
	select {
	case s.reloading <- struct{}{}:
		defer func() { <-s.reloading }()
	case <-ctx.Done():
		return base.FromContext(ctx)
	}
	s.mu.Lock()
	open := s.current.Load() != nil
	if open {
		s.versions.Add(1)
	}
	s.mu.Unlock()
	if !open {
		return errScriptClosed
	}
	v, err := s.load(ctx)
	if err != nil {
		return err
	}
	if s.replace(v) == nil {
		v.retire()
		return errScriptClosed
	}
	return nil
}

// replace retires the current version, and returns it. Unless the script is closed,
// next takes its place; nil closes it.
func (s *Service) replace(next *version) (old *version) {
	s.mu.Lock()
	if old = s.current.Load(); old != nil {
		s.serve(next)
	}
	s.mu.Unlock()
	if old != nil {
		old.retire()
	}
	return old
}

func (s *Service) serve(v *version) {
	var lease *Lease
	if v != nil {
		lease = v.Lease
	}
	s.onces.serve(lease)
	s.current.Store(v)
}

// Close refuses new calls, waits for those in flight, and closes every state.
func (s *Service) Close() {
	s.replace(nil)
	s.versions.Wait()
}
