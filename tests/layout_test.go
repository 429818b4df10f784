// Package tests holds the rules on the module as a whole. Its subdirectories have
// the black-box tests.
package tests

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/gorun-gpu/gorun/"

// rows lists the packages, the highest first. A package imports only from the rows
// below its own. A subpackage that is not listed counts as its parent.
var rows = [][]string{
	{"cmd", "scripts"},
	{"internal/suite"},
	{"bindings"},
	{"internal/host", "internal/tune"},
	{"runtime"},
	{"internal/model"},
	{"internal/graph"},
	{"internal/eager"},
	{"internal/prepare"},
	{"internal/device", "internal/ops", "internal/schedule"},
	{"internal/driver/cuda", "internal/driver/vulkan", "internal/driver/cpu", "internal/native"},
	{"internal/driver"},
	{"internal/kernel/front", "internal/kernel/ptx", "internal/kernel/spirv", "internal/signature", "internal/toolchain", "internal/report"},
	{"internal/kernel/tile", "internal/kernel/opt", "internal/kernel/lower", "internal/tokenizer"},
	{"internal/kernel", "internal/tensor", "internal/plan", "internal/topology", "internal/nvml", "internal/luavm", "internal/tensorfile", "internal/onnx", "internal/pool", "internal/order", "internal/trace"},
	{"config", "kernels", "internal/cache"},
	{"internal/fileio"},
	{"internal/base", "internal/system"},
}

// forTests may import anything, and only tests may import them.
var forTests = []string{"tests", "internal/rig", "internal/testenv", "internal/driver/faulty", "internal/kernel/targets", "internal/plan/cases", "internal/tensorfile/gguf/gguftest"}

// heavy lists the modules that a program does not get by importing the library.
var heavy = []string{"github.com/prometheus", "golang.org/x/perf", "github.com/peterh/liner"}

func within(pkg string, parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return strings.HasPrefix(pkg+"/", parent+"/") })
}

// place returns the entry of rows that covers a package, and its row or -1.
func place(pkg string) (entry string, row int) {
	for entry = pkg; entry != "."; entry = path.Dir(entry) {
		if row = slices.IndexFunc(rows, func(r []string) bool { return slices.Contains(r, entry) }); row >= 0 {
			return entry, row
		}
	}
	return "", -1
}

// productImports returns each package's imports, under all build tags at once.
func productImports(t *testing.T) map[string][]string {
	root, imports := os.DirFS(".."), map[string][]string{}
	if _, err := fs.Stat(root, "runtime/doc.go"); err != nil {
		t.Skip("needs the module's sources")
	}
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.IsDir() && (within(name, forTests...) || within(d.Name(), "testdata", "vendor") || d.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		list := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); !slices.Contains(list, imported) {
				list = append(list, imported)
			}
		}
		imports[path.Dir(name)] = list
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestPackagesImportOnlyFromRowsBelow(t *testing.T) {
	for pkg, imports := range productImports(t) {
		entry, row := place(pkg)
		for _, imported := range imports {
			imported, own := strings.CutPrefix(imported, module)
			switch otherEntry, otherRow := place(imported); {
			case !own:
			case within(imported, forTests...):
				t.Errorf("%s imports %s, which is for tests", pkg, imported)
			case row < 0 || otherRow < 0:
				t.Errorf("%s imports %s, but one of them is in no row", pkg, imported)
			case otherEntry != entry && otherRow <= row:
				t.Errorf("%s imports %s, which is not in a row below it", pkg, imported)
			}
		}
	}
}

func TestLibraryLeavesOutHeavyModules(t *testing.T) {
	imports := productImports(t)
	library := []string{"bindings", "runtime", "runtime/model", "runtime/tokenizer", "config"}
	for i := 0; i < len(library); i++ {
		for _, imported := range imports[library[i]] {
			if pkg, own := strings.CutPrefix(imported, module); own && !slices.Contains(library, pkg) {
				library = append(library, pkg)
			} else if within(imported, heavy...) {
				t.Errorf("%s, which is part of the library, imports %s", library[i], imported)
			}
		}
	}
	if !slices.Contains(library, "internal/base") {
		t.Fatalf("found only the packages %v", library)
	}
}
