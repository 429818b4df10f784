package bindings

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/host"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// Run runs the script at path to its end, waits for the work that it queued, and
// frees what it made. With source given, path only names the script.
//
// An error of the gpu module matches its kind with errors.Is. If the script calls
// os.exit with a code that is not 0, the error has a method ExitCode() int.
func Run(ctx context.Context, path string, source []byte, options Options) (err error) {
	if options.Dir == "" {
		options.Dir = filepath.Dir(path)
	}
	if source == nil {
		if source, err = luavm.ReadScript(path); err != nil {
			return err
		}
	}
	m, err := newModule(options)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			m.lastWords()
		}
		if ctx.Err() != nil && !m.hosted {
			err = errors.Join(err, m.closeTrace())
			go m.Close() // a native kernel cannot be stopped, and ctx has no time left for it
			return
		}
		err = errors.Join(err, m.Close())
	}()
	L := m.newState(host.NewAllowance(options.MaxMemory))
	defer luavm.Close(L)
	if err := m.install(L); err != nil {
		return err
	}
	L.SetContext(ctx)
	m.watch.Begin(ctx)

	main, err := luavm.Load(L, path, source)
	if err != nil {
		return err
	}
	arg := L.CreateTable(len(options.Args), 1)
	arg.RawSetInt(0, lua.LString(path))
	L.SetGlobal("arg", arg)
	L.Push(main)
	for _, a := range options.Args {
		arg.Append(lua.LString(a))
		L.Push(lua.LString(a))
	}
	err = hostError(luavm.Call(L, len(options.Args), 0))
	if exit, ok := errors.AsType[exitError](err); err != nil && (!ok || exit != 0) {
		return err
	}
	return base.Prefix(m.Sync(ctx), "%s: at the end of the script", path)
}

// lastWords writes what the kernels of a failed script print. They get a moment to end by
// themselves, and another once they are stopped.
func (m *Module) lastWords() {
	for range 2 {
		ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
		for _, d := range m.sessions {
			inner(d).AwaitPrints(ctx)
		}
		cancel()
		m.interrupt()
	}
}
