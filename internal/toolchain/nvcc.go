package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/system"
)

const nvccCure = "install the CUDA toolkit, or conda-forge's cuda-nvcc, and put its bin directory in PATH or its root in CUDA_HOME"

// searchVariable lists the directories in which the host compiler looks for headers.
var searchVariable = system.Choose("CPATH", "INCLUDE")

// NVCC is the compiler of whole CUDA programs. Only their device code is kept.
type NVCC struct {
	program
	release
}

var (
	nvccRelease = regexp.MustCompile(`release (\d+)\.(\d+)`)
	nvccArch    = regexp.MustCompile(`(?m)^sm_(\d+)\s*$`)
)

// FindNVCC returns the first nvcc, on PATH and then in the toolkits, whose code the card can
// run. It fails with Unsupported if there are only others, and else with Unavailable.
func FindNVCC(ctx context.Context, card Card) (*NVCC, error) {
	names := []string{"nvcc"}
	for _, root := range ToolkitRoots() {
		names = append(names, filepath.Join(root, "bin", "nvcc"))
	}
	kind, reasons := base.Unavailable, []string{}
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		n, err := openNVCC(ctx, path)
		if err == nil {
			if err = n.suits(card); err == nil {
				return n, nil
			}
			kind = base.Unsupported
		}
		if ctx.Err() != nil {
			return nil, base.FromContext(ctx)
		}
		if reason := path + ": " + err.Error(); !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return nil, base.Errorf(kind, "%s: %s", cmp.Or(strings.Join(reasons, ", and "), "nvcc was not found"), nvccCure)
}

func openNVCC(ctx context.Context, path string) (*NVCC, error) {
	// It finds its own parts from where it is called, and so not through a link. A link of another name is a wrapper's.
	if target, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(target) == filepath.Base(path) {
		path = target
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	n := &NVCC{program: program{name: "nvcc", path: path}}
	version, err := n.run(ctx, "", "--version")
	if err != nil {
		return nil, err
	}
	targets, err := n.run(ctx, "", "--list-gpu-code")
	if err != nil {
		return nil, err
	}
	whole := func(digits string) int {
		n, _ := strconv.Atoi(digits) // too many digits give the largest
		return n
	}
	for _, m := range nvccArch.FindAllStringSubmatch(targets, -1) {
		n.archs = append(n.archs, whole(m[1]))
	}
	m := nvccRelease.FindStringSubmatch(version)
	if m == nil || n.archs == nil {
		return nil, fmt.Errorf("it does not tell its version and its targets: got %s", base.Quote(version))
	}
	slices.Sort(n.archs)
	n.major, n.minor = whole(m[1]), whole(m[2])
	return n, nil
}

// Path is where it was found.
func (n *NVCC) Path() string { return n.path }

// Stamp changes when nvcc does, or the host compiler, or what the environment tells them.
func (n *NVCC) Stamp() string {
	host, _ := exec.LookPath(cmp.Or(os.Getenv("NVCC_CCBIN"), system.Choose("gcc", "cl"))) // without one, nothing is compiled
	parts := []string{"nvcc", n.Version(), cache.Stamp(n.path), cache.Stamp(host)}
	for _, name := range []string{"NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", searchVariable, "CPLUS_INCLUDE_PATH"} {
		parts = append(parts, os.Getenv(name))
	}
	return fmt.Sprintf("%q", parts)
}

// Header takes any name for that of a system header, unless it leads out of their
// directories. The compiler searches for it, and Output.Read tells what it found.
func (*NVCC) Header(name string) string {
	if !filepath.IsLocal(name) {
		return ""
	}
	return name
}

var (
	// plainOption matches what a shell leaves as it is. nvcc builds shell commands from its options.
	plainOption = regexp.MustCompile(`^[\pL\pN_\-+=.,:/@ ` + system.Choose(`%`, `\\`) + `]*$`)
	// nameHolder matches, in PTX, a variable that holds the address of a name expression.
	nameHolder = regexp.MustCompile(`(?m)^.* gorun_name_(\d+) = (?:generic\()?([\w$]+).*\n`)
	// wayThere matches the includes that led to an error, which a host compiler tells before it.
	wayThere = regexp.MustCompile(`^(?:(?:In file included| +) from .*\n)*`)
	// dependency matches a path in a rule for make.
	dependency = regexp.MustCompile(`(?:\\ |\S)+`)
)

// Compile is that of NVRTC. The end of ctx kills the compiler.
func (n *NVCC) Compile(ctx context.Context, u Unit, arch int, names []string) (*Output, error) {
	for _, option := range u.Options {
		if !plainOption.MatchString(option) {
			return nil, refusal(fmt.Sprintf("nvcc would hand the flag %s to a shell; give macros in defines, and directories in include", base.Quote(option)))
		}
	}
	files := slices.Clone(u.Files)
	for i, name := range names {
		files[0].Text += fmt.Sprintf("\nextern \"C\" { __device__ void *gorun_name_%d = (void *)(%s); }\n", i, name)
	}
	dir, err := writeFiles(n.name, files)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	options := slices.Concat(n.target(u, arch), []string{"--disable-warnings"})
	search := slices.DeleteFunc(append(slices.Clone(u.Search), os.Getenv(searchVariable)), func(dir string) bool { return dir == "" })
	// Its own temporary files go with the directory, even if it is killed.
	p := program{n.name, n.path, append(
		system.Choose([]string{"TMPDIR=.", "LC_ALL=C"}, []string{"TMP=" + dir, "TEMP=" + dir}),
		searchVariable+"="+strings.Join(search, string(filepath.ListSeparator)))}
	produce := func(output string, args ...string) ([]byte, error) {
		log, err := p.run(ctx, dir, slices.Concat(options, args, []string{"-o", output})...)
		if base.KindOf(err) == base.Compile {
			way := wayThere.FindString(err.Error())
			err = refusal(err.Error()[len(way):] + "\n" + way)
		}
		if err != nil {
			return nil, err
		}
		code, err := os.ReadFile(filepath.Join(dir, output))
		if err != nil {
			return nil, refusal("nvcc made no code; see the flags option\n" + log)
		}
		return code, nil
	}
	ptx, err := produce("out.ptx", "--ptx", "--expt-relaxed-constexpr", "--extended-lambda", "-MD", "-MF", "out.d", "-x", "cu", files[0].Name)
	if err != nil {
		return nil, err
	}
	// The variables have done their work, and are kept from the card.
	out := &Output{Code: nameHolder.ReplaceAll(ptx, nil), Lowered: make([]string, len(names)), Read: dependencies(filepath.Join(dir, "out.d"))}
	out.PTX = string(out.Code)
	for _, m := range nameHolder.FindAllSubmatch(ptx, -1) {
		if i, _ := strconv.Atoi(string(m[1])); i < len(names) {
			out.Lowered[i] = string(m[2])
		}
	}
	if slices.Equal(options, forPTX(options)) {
		return out, nil
	}
	if err := os.WriteFile(filepath.Join(dir, "out.ptx"), out.Code, 0o600); err != nil {
		return nil, base.Errorf(base.Unavailable, "cannot write a temporary file for nvcc: %w", err)
	}
	out.Code, err = produce("out.cubin", "--cubin", "out.ptx")
	return out, err
}

// dependencies lists the files of a rule for make that are outside its directory.
func dependencies(rule string) (paths []string) {
	text, _ := os.ReadFile(rule) // nvcc has written it, if it made code
	for _, path := range dependency.FindAllString(string(text), -1) {
		if filepath.IsAbs(path) {
			paths = append(paths, strings.ReplaceAll(path, `\ `, " "))
		}
	}
	return paths
}
