package embedding

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// The example says what it prints, in a comment that starts with "prints".
func TestAnotherModuleRunsTheReadmesExample(t *testing.T) {
	tool := testenv.Tool(t, "go", "install Go")
	root, dir := gorun.Root(), t.TempDir()
	read := func(name string) string { return string(rig.Must(os.ReadFile(filepath.Join(root, name)))) }
	_, example, _ := strings.Cut(read("README.md"), "```go\n")
	example, _, _ = strings.Cut(example, "```")
	_, want, _ := strings.Cut(example, "// prints ")
	if want, _, _ = strings.Cut(want, "\n"); want == "" {
		t.Fatalf("the README's first Go block does not say what it prints:\n%s", example)
	}

	// With gorun's own requirements and sums, the build needs nothing from the network.
	const module = "github.com/gorun-gpu/gorun"
	requirements := strings.Replace(read("go.mod"), "module "+module, "module example.test/user", 1)
	for name, text := range map[string]string{
		"main.go": example, "go.sum": read("go.sum"),
		"go.mod": requirements + "\nrequire " + module + " v0.0.0\nreplace " + module + " => " + strconv.Quote(root) + "\n",
	} {
		rig.Check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	command := exec.CommandContext(t.Context(), tool, "run", ".")
	command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-mod=mod", "GORUN_BACKEND=cpu")
	if output, err := command.CombinedOutput(); err != nil || string(output) != want+"\n" {
		t.Fatalf("got %v and the output\n%s\nwant %q", err, output, want)
	}
}
