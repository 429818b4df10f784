package bindings

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/host"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// mostArguments is far below what a Lua stack holds.
const mostArguments = 1 << 16

// state is one Lua state that has run a version's top level.
type state struct {
	*Module
	L       *lua.LState
	exports *lua.LTable
	// Each call in turn has these for its objects and its results.
	calls host.Scope
	out   exporter
	// unfit is set during a call, and stays so when the call leaves work running, or
	// never returns to its caller.
	unfit bool
	// starved is set with unfit when MaxMemory has ended a call. Its hoard may be in the
	// state's variables, or in the results of gpu.once that the call has made.
	starved bool
}

// newState runs the top level of a version in a new state.
func newState(ctx context.Context, v *host.Version, options Options) (_ host.State, err error) {
	m, err := newModule(options)
	if err != nil {
		return nil, err
	}
	m.fsys, m.asker.Lease = v.Files, v.Lease
	s := &state{Module: m, L: m.newState(v.Memory)}
	defer func() {
		if s.exports == nil {
			s.endCall(err)
		}
		if luavm.Sleep(s.L); s.exports == nil {
			s.Close()
		}
	}()
	if err := m.install(s.L); err != nil {
		return nil, err
	}
	m.given = host.Given{}
	m.given.Name(s.L.G.Global, "")
	m.given.Name(luavm.Provided(s.L), "provided.")
	s.L.SetContext(ctx)
	m.watch.Begin(ctx)
	defer s.L.RemoveContext()
	main := v.Chunk.Function(s.L)
	if v.First {
		if err := s.readModules(main); err != nil {
			return nil, err
		}
	}
	s.L.Push(main)
	if err := s.settle(ctx, hostError(luavm.Call(s.L, 0, 1))); err != nil {
		return nil, err
	}
	exports, ok := s.L.Get(1).(*lua.LTable)
	if !ok {
		return nil, base.Invalidf("%s: the script returned %s, want a table of functions", v.Path, describe(s.L.Get(1)))
	}
	s.L.SetTop(0)
	s.L.G.Registry.RawSetString("gpu.exports", exports)
	s.exports, s.active = exports, false
	s.endCall(nil)
	// The top levels draw alike, but no call may repeat another state's random numbers.
	s.drawn = rand.Uint64()
	luavm.Reseed(s.L)
	return s, nil
}

// readModules brings into the version's snapshot the files that main, and they in turn,
// load by a constant name. A call that is the first to require one would otherwise get
// it from a later deployment. A fingerprint reads just those.
func (s *state) readModules(main *lua.LFunction) error {
	s.L.Push(s.L.NewFunction(func(L *lua.LState) int {
		call{s.Module, L, "require"}.fingerprint(main, host.AcrossVersion)
		return 0
	}))
	return hostError(luavm.Call(s.L, 0, 0))
}

// Close takes a state that sleeps, as each does between calls.
func (s *state) Close() {
	luavm.Wake(s.L)
	s.freeAll()
	luavm.Close(s.L)
	if s.starved {
		s.asker.Disclaim(s.fresh)
	}
	// What the state has made may outlive it, and refers to these.
	s.purse.Close()
	s.warnings.forget()
	s.classes, s.devices, s.fsys, s.keptMark, s.asker, s.onceState = nil, nil, nil, nil, host.Asker{}, onceState{}
}

// endCall notes whether the call has failed for want of MaxMemory.
func (s *state) endCall(err error) {
	s.watch.End()
	if refused := s.purse.EndCall(); err != nil && (refused || isRunaway(err)) {
		s.unfit, s.starved = true, true
	} else if len(s.fresh) > 0 {
		s.fresh = nil
	}
}

// isRunaway tells the error with which luavm stops a state from those that a script raises.
func isRunaway(err error) bool {
	_, raised := errors.AsType[*luavm.Error](err)
	return !raised && errors.Is(err, base.OutOfMemory)
}

// Condition is part of host.State.
func (s *state) Condition() (unfit, starved bool) { return s.unfit, s.starved }

// Call is part of host.State.
func (s *state) Call(ctx context.Context, name string, args []any) ([]any, error) {
	luavm.Wake(s.L)
	defer luavm.Sleep(s.L)
	fn, ok := s.exports.RawGetString(name).(*lua.LFunction)
	if !ok {
		return nil, s.errNoFunction(name)
	}
	s.unfit, s.floor, s.scopes = true, 1, append(s.scopes, &s.calls)
	s.L.SetContext(ctx)
	s.watch.Begin(ctx)
	err := s.invoke(fn, name, args)
	var results []any
	if err == nil && s.L.GetTop() > 0 {
		results, err = s.results(name)
	}
	s.L.SetTop(0)
	s.L.RemoveContext()
	for _, slice := range s.borrowed {
		slice.detach()
	}
	clear(s.borrowed)
	s.unfit, s.borrowed = false, s.borrowed[:0]
	if s.active {
		err = s.settle(ctx, err)
		s.calls.Free(nil)
	}
	s.active, s.floor, s.scopes = false, 0, s.scopes[:1]
	if err != nil {
		s.out.revoke()
		results = nil
	}
	s.out = exporter{}
	s.endCall(err)
	return results, err
}

func (s *state) errNoFunction(name string) error {
	if v := s.exports.RawGetString(name); v != lua.LNil {
		return base.Invalidf("cannot call %s: it is %s, want a function", base.Quote(name), describe(v))
	}
	var known []string
	s.exports.ForEach(func(key, v lua.LValue) {
		if name, ok := key.(lua.LString); ok && v.Type() == lua.LTFunction {
			known = append(known, string(name))
		}
	})
	slices.Sort(known)
	return base.Unknown("function", name, known)
}

// invoke leaves fn's results on the stack.
func (s *state) invoke(fn *lua.LFunction, name string, args []any) error {
	if len(args) > mostArguments {
		return base.Invalidf("%s: got %d arguments, want at most %d; pass a slice", name, len(args), mostArguments)
	}
	s.L.Push(fn)
	in := importer{call: call{s.Module, s.L, name}, from: arguments}
	for i, arg := range args {
		v, err := in.value(arg, 0)
		if err != nil {
			return base.Prefix(err, "%s: argument %d", name, i+1)
		}
		s.L.Push(v)
	}
	s.purse.Unreserve()
	if err := luavm.Call(s.L, len(args), lua.MultRet); err != nil {
		return explainFreed(hostError(err))
	}
	return nil
}

// explainFreed adds the cure for an object that a script keeps from an earlier call.
func explainFreed(err error) error {
	if errors.Is(err, device.ErrFreed) {
		return fmt.Errorf("%w; a call frees what it makes, so make what must last at the top level or in gpu.once", err)
	}
	return err
}

func (s *state) results(name string) (results []any, err error) {
	s.out.call, results = call{s.Module, s.L, name}, make([]any, s.L.GetTop())
	for i := range results {
		if results[i], err = s.out.value(s.L.Get(i+1), 0); err != nil {
			return nil, base.Prefix(explainFreed(err), "%s: result %d", name, i+1)
		}
	}
	return results, nil
}

// settle sees the end of the work that a call has queued, so that the next meets
// neither it nor its faults. It returns the call's error, or else the work's.
func (s *state) settle(ctx context.Context, failure error) error {
	var err error
	switch {
	case failure == nil:
		err = s.Sync(ctx)
		failure = err
	case !gaveUp(failure):
		err = s.syncFor(ctx, host.FinishTime)
	default:
		err = failure
	}
	if s.watch.End() || gaveUp(err) {
		s.interrupt()
		err = s.syncFor(context.Background(), host.StopTime)
	}
	s.unfit = err != nil && (gaveUp(err) || !errors.Is(err, base.KernelFault))
	return failure
}

func gaveUp(err error) bool {
	return err != nil && (errors.Is(err, base.Timeout) || errors.Is(err, base.Canceled))
}

func (s *state) syncFor(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return s.Sync(ctx)
}
