// Package bindings gives Lua scripts the gpu module, and hosts them in Go
// programs. It converts values, and holds no GPU logic.
//
// [Load] makes a script's functions callable from any goroutine. [Run] runs a
// script to its end, as the gorun command does. [Preload] adds the module to a Lua
// state of the host's own.
package bindings

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/host"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/system"
	"github.com/gorun-gpu/gorun/runtime"
)

// Module is the gpu module of one Lua state. Like the state, it serves one
// goroutine at a time. The Value of a userdata that it makes is the runtime's own
// object, such as a *runtime.Buffer.
type Module struct {
	options Options
	// fsys, when set, holds all the files that the script may read.
	fsys fs.FS

	settings
	hosting
	warnings warnings
	classes  map[*class]*lua.LTable
	devices  map[*device.Core]*lua.LUserData
	// sessions lists the script's own handles on the devices that it has asked for.
	sessions []*runtime.Device
	// scopes holds what the script has made, the innermost scope last.
	scopes []*host.Scope
	// tracing is set while a function of gpu.compile is traced.
	tracing *tracing
	// drawn is where the next dev:random with no seed starts in its sequence.
	drawn uint64
	// args and numbers hold the arguments of the present launch.
	args    []any
	numbers []float64
	// launches is set while gpu.tune wants to know of them.
	launches *[]launched
}

// Preload lets L require "gpu", and mends its loaders and libraries so that it
// runs Lua 5.1 correctly. The context of L, if it has one, ends the module's
// waits. A function that was compiled past the mended loaders, by L.DoString say,
// cannot be a kernel.
func Preload(L *lua.LState, options Options) (*Module, error) {
	m, err := newModule(options)
	if err != nil {
		return nil, err
	}
	luavm.Mend(L, m.luaOptions())
	m.preloaded = true
	if err := m.install(L); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func newModule(options Options) (*Module, error) {
	if err := luavm.Check(); err != nil {
		return nil, err
	}
	m := &Module{
		options: options, classes: map[*class]*lua.LTable{}, devices: map[*device.Core]*lua.LUserData{},
		scopes: []*host.Scope{{}}, hosting: hosting{asker: host.Asker{Lease: host.NewLease()}},
	}
	m.warnings.fallback = options.Logger
	if err := m.init(options, slog.New(&m.warnings)); err != nil {
		return nil, &base.SetupError{Err: err}
	}
	return m, nil
}

func (m *Module) luaOptions() luavm.Options {
	o := &m.options
	return luavm.Options{Stdout: o.Stdout, Stderr: o.Stderr, Stdin: o.Stdin, Dir: o.Dir, FS: m.fsys}
}

// functions holds the module's own functions. Each file adds those of its noun.
var functions = map[string]method{}

func (m *Module) install(L *lua.LState) error {
	L.PreloadModule("gpu", func(L *lua.LState) int {
		gpu := L.CreateTable(0, len(functions))
		for name, f := range functions {
			gpu.RawSetString(name, m.bind(L, "gpu."+name, dotted(gpu, f)))
		}
		gpu.RawSetString("null", call{m, L, "gpu.null"}.wrap(nullClass, runtime.Null))
		ops := m.opsTable(L)
		gpu.RawSetString("ops", ops)
		luavm.Suggest(L, gpu, "function", func(L *lua.LState, err error) { call{m, L, "gpu"}.check(err) })
		luavm.Suggest(L, ops, "operator", func(L *lua.LState, err error) { call{m, L, "gpu.ops"}.check(err) })
		m.given.Name(gpu, "gpu.")
		L.Push(gpu)
		return 1
	})
	m.provideTokenizer(L)
	return m.setGlobals(L)
}

var started = system.Now()

func init() {
	functions["now"] = func(c call) int { return c.push(lua.LNumber(system.Since(started).Seconds())) }
}

// Sync waits for all the work that the script has queued, and returns a kernel's
// fault that the script has not met. When ctx ends it also stops the script's
// checked Lua kernels, and all its work on the cpu back end.
func (m *Module) Sync(ctx context.Context) error {
	var errs []error
	for _, d := range m.sessions {
		if err := d.Sync(ctx); err != nil {
			errs = append(errs, err)
		}
	}
	if ctx.Err() != nil {
		m.interrupt()
	}
	if err := m.watch.Err(); err != nil && len(errs) == 0 {
		return err
	}
	return errors.Join(errs...)
}

func (m *Module) interrupt() {
	m.watch.AskAll()
	for _, d := range m.sessions {
		d.Interrupt()
	}
}

// Close frees all that the script made, and closes the runtime if the script
// opened it. It leaves the Lua state to the host.
func (m *Module) Close() error {
	m.freeAll()
	m.asker.End()
	if !m.hosted {
		return m.closeRuntime()
	}
	return nil
}

// freeAll frees what this state made, but for the results of gpu.once.
func (m *Module) freeAll() {
	m.watch.End()
	m.interrupt()
	for _, s := range m.scopes {
		s.Free(nil)
	}
	for _, d := range m.sessions {
		inner(d).EndSession()
	}
	m.sessions, m.closed = nil, true
}
