package suite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// BenchmarkSuite times small tests in 10 files, from the start of the process to
// its end.
func BenchmarkSuite(b *testing.B) {
	for _, tests := range []int{1000, 10000} {
		contents := files{}
		for file := range 10 {
			var text strings.Builder
			for i := range tests / 10 {
				fmt.Fprintf(&text, "it('test %d', function() assert.are.equal(%d, %d + 1) assert.are.same({%d}, {%[4]d}) end)\n", i, i+1, i, i)
			}
			contents[fmt.Sprintf("spec/f%d_spec.lua", file)] = "describe('file', function()\n" + text.String() + "end)"
		}
		run := func(name string, program func(*testing.B) string, args ...string) {
			b.Run(fmt.Sprintf("tests=%d/%s", tests, name), func(b *testing.B) {
				p, path := newProject(b, contents), program(b)
				for b.Loop() {
					if out, err := p.command(path, args...).Output(); err != nil || !strings.Contains(string(out), fmt.Sprint("\n", tests, " ")) {
						b.Fatalf("%v\n%s", err, out)
					}
				}
			})
		}
		binary := func(b *testing.B) string { return gorun.Binary(b) }
		run("gorun", binary, "test", "spec")
		run("gorun-one-job", binary, "test", "--jobs", "1", "spec")
		if tests == 1000 {
			run("busted", func(b *testing.B) string { return testenv.Tool(b, "busted", "install Debian's lua-busted") }, "--output=plainTerminal", "spec")
		}
	}
}
