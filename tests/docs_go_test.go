package tests

import (
	"slices"
	"strings"
	"testing"
)

// The manual's Go is taken from examples that run, less their checks of errors. The
// README's whole program has a test in embedding.
func TestManualsGoIsFromTheExamples(t *testing.T) {
	lines := func(text string) (all []string) {
		for line := range strings.Lines(text) {
			all = append(all, strings.Join(strings.Fields(line), " "))
		}
		return all
	}
	examples := strings.Split(readPage("bindings/example_test.go")+readPage("runtime/example_test.go"), "\nfunc Example")
	eachBlock(t, "go", func(t *testing.T, code string) {
		hasInOrder := func(example string) bool {
			missing := lines(code)
			for _, line := range lines(example) {
				if len(missing) > 0 && line == missing[0] {
					missing = missing[1:]
				}
			}
			return len(missing) == 0
		}
		if !strings.HasPrefix(code, "package main") && !slices.ContainsFunc(examples, hasInOrder) {
			t.Errorf("no Example has these lines:\n%s", code)
		}
	})
}
