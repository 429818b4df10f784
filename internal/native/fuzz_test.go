package native

import (
	"testing"
	"testing/fstest"

	"github.com/gorun-gpu/gorun/internal/signature"
)

// FuzzSource holds that text can be gathered, and that leaving out host code
// keeps every line where it was.
func FuzzSource(f *testing.F) {
	f.Add(addCUDA + "\nint main() { add<<<1, 1>>>(); }")
	f.Add("#include \"a.h\" // x\n#if __has_include(<b>)\n#define D __device__\nstruct S { S() : a{1} {} public: D int a; };\nextern \"C\" { int v[] = {1}; }\n__host__")
	f.Fuzz(func(t *testing.T, text string) {
		s := inline(CUDA, text)
		s.FS = fstest.MapFS{"a.h": {Data: []byte(text)}}
		tree, _, _, err := s.gather(&s.Sources[0], func(string) string { return "" })
		if err != nil {
			return
		}
		before := tree.files[0].text
		b := &cudaBuild{tree: tree}
		b.dropHostCode("k(1): error: \nk(2): error: \nk(4): error: ")
		after := tree.files[0].text
		if len(after) != len(before) || signature.LineOf(after, len(after)) != signature.LineOf(before, len(before)) {
			t.Errorf("%q became %q", before, after)
		}
		b.unit("")
		scopeOf(signature.Tokens(before), "add")
	})
}
