// Package embedding tests package bindings as a Go service uses it.
package embedding

import (
	"context"
	"io/fs"
	"reflect"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// prelude starts each script, on its first line. M is what the script returns.
const prelude = `local gpu = require "gpu"; local dev, M = gpu.device(), {}; ` +
	`local function poker() return gpu.kernel("f32[], i32", function(x, i) x[i] = 1 end) end; ` +
	`local function spinner() return gpu.kernel("f32[]", function(x) while x[0] >= 0 do x[1] = 1 end end) end; `

// disk is a file system that a test changes while a script reads it.
type disk struct {
	mu    sync.Mutex
	files fstest.MapFS
}

func (d *disk) Open(name string) (fs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files.Open(name)
}

func (d *disk) write(name, text string) *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files == nil {
		d.files = fstest.MapFS{}
	}
	d.files[name] = &fstest.MapFile{Data: []byte(text)}
	return d
}

const mainFile = "app/main.lua"

func (d *disk) script(body string) *disk { return d.write(mainFile, prelude+body+"\nreturn M") }

// host is a loaded script with its files and its device.
type host struct {
	*bindings.Script
	*disk
	t   *testing.T
	dev *runtime.Device
}

func cpu(t *testing.T) *runtime.Device {
	return rig.Open(t, config.Config{Backend: "cpu", VirtualDevices: []config.VirtualDevice{{MemoryLimit: 16 << 20}}}).Devices()[0]
}

// load loads body, on the cpu unless options name a device.
func load(t *testing.T, body string, options bindings.Options) *host {
	t.Helper()
	return loadFrom(t, new(disk).script(body), options)
}

// loadFrom also checks that closing the script gives all its memory back.
func loadFrom(t *testing.T, files *disk, options bindings.Options) *host {
	t.Helper()
	if options.Device == nil {
		options.Device = cpu(t)
	}
	h := &host{disk: files, t: t, dev: options.Device}
	before := h.used()
	var err error
	if h.Script, err = bindings.Load(t.Context(), files, mainFile, options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		rig.Check(h.Close())
		h.uses(before)
	})
	return h
}

func (h *host) used() int64 { return rig.Must(h.dev.Memory()).Used }

func (h *host) uses(want int64) {
	h.t.Helper()
	if got := h.used(); got != want {
		h.t.Errorf("the device has %d bytes in use, want %d", got, want)
	}
}

func (h *host) call(function string, args ...any) []any {
	h.t.Helper()
	results, err := h.Call(h.t.Context(), function, args...)
	if err != nil {
		h.t.Fatal(err)
	}
	return results
}

func (h *host) fails(function string, args ...any) error {
	_, err := h.Call(h.t.Context(), function, args...)
	return err
}

func (h *host) reload(body string) {
	h.t.Helper()
	h.script(body)
	if err := h.Reload(h.t.Context()); err != nil {
		h.t.Fatal(err)
	}
}

// outcome is what a call returned.
type outcome struct {
	results []any
	err     error
}

// start calls a function on another goroutine.
func (h *host) start(ctx context.Context, function string, args ...any) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		results, err := h.Call(ctx, function, args...)
		done <- outcome{results, err}
	}()
	return done
}

func same(t *testing.T, got []any, want ...any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func (o outcome) is(t *testing.T, want ...any) {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	same(t, o.results, want...)
}

// gate holds a script inside its global pause() until the test opens it.
type gate struct{ reached, open chan struct{} }

func newGate() *gate { return &gate{make(chan struct{}, 64), make(chan struct{})} }

func (g *gate) globals() map[string]any {
	return map[string]any{"pause": func(ctx context.Context) {
		g.reached <- struct{}{}
		select {
		case <-g.open:
		case <-ctx.Done():
		}
	}}
}

// soon returns a context that ends while a call that never would is running.
func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}
