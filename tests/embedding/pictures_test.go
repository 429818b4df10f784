package embedding

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestPicturesAndRawFilesFromGo(t *testing.T) {
	ctx, d, dir := t.Context(), cpu(t), t.TempDir()
	pixels := []uint8{1, 2, 3, 4, 5, 6}
	rig.Check(rig.Must(runtime.Upload(ctx, d, pixels, 1, 2, 3)).Save(ctx, filepath.Join(dir, "a.png")))
	file := rig.Must(d.LoadRaw(ctx, os.DirFS(dir), "a.png"))
	same(t, []any{rig.Must(runtime.Read[uint8](ctx, file))}, rig.Must(os.ReadFile(filepath.Join(dir, "a.png"))))
	rig.Check(file.SaveRaw(ctx, filepath.Join(dir, "b.png")))
	loaded := rig.Must(d.Load(ctx, nil, filepath.Join(dir, "b.png")))
	same(t, []any{loaded.Shape(), rig.Must(runtime.Read[uint8](ctx, loaded))}, []int{1, 2, 3}, pixels)
}

func TestDecodingAPictureCountsTowardMaxMemory(t *testing.T) {
	files := new(disk).script(`function M.count(name) return #dev:load(name) end`)
	for name, side := range map[string]int{"small": 1000, "large": 3000} {
		var file bytes.Buffer
		rig.Check(png.Encode(&file, image.NewGray(image.Rect(0, 0, side, side))))
		files.write("app/"+name+".png", file.String())
	}
	h := loadFrom(t, files, bindings.Options{MaxMemory: 4 << 20})
	rig.Refused(t, h.fails("count", "large.png"), runtime.ErrOutOfMemory, "MaxMemory")
	same(t, h.call("count", "small.png"), 1e6)
}

func TestOnlyPrintingWaitsForABuffer(t *testing.T) {
	h := load(t, `
		local function busy() local x = dev:buffer("f32", 2); dev:launch(spinner(), 1, x); return x end
		function M.print() print(busy()) end
		function M.raise() error(busy()) end`, bindings.Options{})
	rig.Refused(t, (<-h.start(soon(t), "print")).err, context.DeadlineExceeded)
	if err := h.fails("raise"); err == nil || !strings.HasSuffix(err.Error(), "buffer f32[2] on /device:GPU:0") {
		t.Errorf("got %v, want the buffer without its values", err)
	}
}
