package command

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

func TestInspect(t *testing.T) {
	model, odd := filepath.Join(gorun.Root(), "runtime/model/testdata/model.onnx"), filepath.Join(t.TempDir(), "odd.onnx")
	rig.Check(os.WriteFile(odd, bytes.Replace(rig.Must(os.ReadFile(model)), []byte("Relu"), []byte("Rel\x1b"), 1), 0o600))
	for _, c := range []struct {
		args []string
		code int
		want []string
	}{
		{[]string{model}, 0, []string{"opset 21", "input x f32[rows, 3]", "output y f32[rows, 2]", "give --dim NAME=N for rows"}},
		// That is more than the device may hold.
		{[]string{model, "--dim", "rows=536870912", "--dtype", "f16"}, 0, []string{"here [536870912, 2]", "buffers 10 GiB"}},
		{[]string{odd}, 1, []string{"input x", `lacking "the operator Rel\x1b"`, "cannot run"}},
		{[]string{model, "--dim", "row=1"}, 2, []string{`did you mean "rows"`}},
		{[]string{model, "--dim", "rows"}, 2, []string{"such as batch=8"}},
		{[]string{"none.onnx"}, 1, []string{"none.onnx"}},
		{nil, 2, []string{"one ONNX file"}},
	} {
		r := gorun.Run(t, gorun.Command{Args: append([]string{"inspect", "--backend", "cpu", "--virtual-per-physical", "64"}, c.args...)})
		for _, want := range c.want {
			if r.Code != c.code || !strings.Contains(strings.Join(strings.Fields(r.Stdout+r.Stderr), " "), want) {
				t.Errorf("%q: want the exit code %d and %q\n%v", c.args, c.code, want, r)
			}
		}
	}
}
