package embedding

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const kernel = "function(x)\n  x[0] = 7 -- é\nend\n"
	for _, form := range []struct{ start, lineEnd string }{{"\ufeff", "\n"}, {"", "\r"}, {"\ufeff#!/usr/bin/env gorun\n", "\r\n"}} {
		saved := func(text string) string { return strings.ReplaceAll(form.start+text, "\n", form.lineEnd) }
		files := new(disk).write("mes données/lib.LUA", saved("return "+kernel)).
			write("mes données/gorun.TOML", saved("backend = 'CPU'\ncpu_devices = 3\n")).
			write("mes données/à faire.LUA", saved(prelude+`
				function M.f()
				  local x = dev:buffer("i32", 1)
				  dev:launch(gpu.kernel("i32[]", require "lib"), 1, x)
				  return x:get(0), #gpu.devices()
				end
				return M`))
		script := rig.Must(bindings.Load(t.Context(), files, "mes données/à faire.LUA", bindings.Options{}))
		same(t, rig.Must(script.Call(t.Context(), "f")), 7.0, 3.0)
		rig.Check(script.Close())

		ir := func(text string) string {
			return rig.Must(rig.Must(runtime.NewKernel(runtime.KernelSpec{Lua: text, Signature: "i32[]"})).Source("ir"))
		}
		if got, want := ir(saved(kernel)), ir(strings.Repeat("\n", strings.Count(form.start, "\n"))+kernel); got != want {
			t.Errorf("%q gives\n%s\nwant\n%s", saved(kernel), got, want)
		}
	}
}

// watched is a file system whose files report each read.
type watched struct {
	fstest.MapFS
	read func()
}

type watchedFile struct {
	fs.File
	read func()
}

func (w watched) Open(name string) (fs.File, error) {
	f, err := w.MapFS.Open(name)
	return watchedFile{f, w.read}, err
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read()
	return f.File.(io.ReaderAt).ReadAt(p, offset)
}

func TestAContextStopsTheCheckOfAnArchive(t *testing.T) {
	const header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1048576,)}\n"
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	member := rig.Must(archive.Create("a.npy"))
	rig.Must(member.Write(append([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, byte(len(header)), 0}, header...)))
	rig.Must(io.CopyN(member, rand.NewChaCha8([32]byte{}), 1<<20))
	rig.Check(archive.Close())

	const last = 50 // of some 250 reads that inflate it
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reads := 0
	files := watched{fstest.MapFS{"a.npz": {Data: file.Bytes()}}, func() {
		if reads++; reads == last {
			cancel()
		}
	}}
	if _, err := cpu(t).LoadAll(ctx, files, "a.npz"); !errors.Is(err, runtime.ErrCanceled) || reads != last {
		t.Errorf("got %v after %d reads, want it canceled after %d", err, reads, last)
	}
}
