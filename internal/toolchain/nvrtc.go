package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gorun-gpu/gorun/internal/base"
)

const nvrtcCure = "install the CUDA toolkit or conda-forge's cuda-nvrtc, and put its lib directory in LD_LIBRARY_PATH " +
	"or its root in CUDA_HOME; or give the kernel as PTX, as a cubin or in Lua"

// NVRTC is the CUDA C compiler, loaded into this process for good.
type NVRTC struct {
	path         string
	major, minor int
	archs        []int    // those that it compiles for, in rising order
	include      []string // the toolkit's directories of headers, if it has any
}

// Output is what NVRTC made.
type Output struct {
	// Code is a cubin, or PTX without a final NUL.
	Code []byte
	// Lowered has the symbol for each name expression.
	Lowered []string
}

// LoadNVRTC opens the library on first use, or fails with Unavailable.
var LoadNVRTC = sync.OnceValues(func() (*NVRTC, error) {
	n, err := openNVRTC(libraryNames(ToolkitRoots()))
	if err != nil {
		return nil, base.Errorf(base.Unavailable, "CUDA C needs NVRTC, but %w: %s", err, nvrtcCure)
	}
	n.include = includeDirs(n.path, ToolkitRoots())
	return n, nil
})

// NVRTCVersion loads NVRTC and returns its version, such as "13.0".
func NVRTCVersion() (string, error) {
	n, err := LoadNVRTC()
	if err != nil {
		return "", err
	}
	return n.version(), nil
}

func (n *NVRTC) version() string { return fmt.Sprintf("%d.%d", n.major, n.minor) }

func (n *NVRTC) before(major, minor int) bool { return cmp.Or(n.major-major, n.minor-minor) < 0 }

// ToolkitRoots lists where a CUDA toolkit may be, in the order of the search.
func ToolkitRoots() []string {
	roots := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"}
	return slices.DeleteFunc(roots, func(root string) bool { return root == "" })
}

// toolkitDirs are where, under its root, a toolkit keeps lib and include.
var toolkitDirs = []string{".", "targets/x86_64-linux", "targets/sbsa-linux", "targets/aarch64-linux"}

// libraryNames lists what to give dlopen, in order.
func libraryNames(roots []string) []string {
	bare := []string{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"}
	names := slices.Clone(bare)
	for _, root := range roots {
		for _, dir := range toolkitDirs {
			for _, name := range bare {
				for _, lib := range []string{"lib64", "lib"} {
					if path := filepath.Join(root, dir, lib, name); stamp(path) != "" {
						names = append(names, path)
					}
				}
			}
		}
	}
	return names
}

// includeDirs finds the headers that belong to the library at path.
func includeDirs(path string, roots []string) []string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	above := filepath.Dir(filepath.Dir(path))
	// After the usual place come those of NVIDIA's Python packages and of Debian.
	beside := []string{above, filepath.Join(above, "../cuda_runtime"), filepath.Dir(above)}
	for _, root := range append(beside, roots...) {
		for _, dir := range toolkitDirs {
			if include := filepath.Join(root, dir, "include"); stamp(filepath.Join(include, "cuda_fp16.h")) != "" {
				return []string{include, filepath.Join(include, "cccl")}
			}
		}
	}
	return nil
}

// Stamp changes when the library or the headers that gorun adds to it do.
func (n *NVRTC) Stamp() string {
	return fmt.Sprint(n.version(), stamp(n.path), n.include, standardHeaders().digest)
}

// Header looks for a header of the toolkit or of the C++ library. It returns text
// that changes when the header does, or "" if there is none of that name.
func (n *NVRTC) Header(name string) string {
	if slices.ContainsFunc(n.ownHeaders(), func(f File) bool { return f.Name == name }) {
		return name
	}
	for _, dir := range n.include {
		if found := stamp(filepath.Join(dir, name)); found != "" && filepath.IsLocal(name) {
			return found
		}
	}
	return ""
}

// HasToolkitHeaders reports whether cuda_fp16.h and its like were found.
func (n *NVRTC) HasToolkitHeaders() bool { return n.include != nil }

func (n *NVRTC) ownHeaders() []File {
	if n.HasToolkitHeaders() {
		return standardHeaders().files
	}
	return standardHeaders().withoutToolkit
}

var (
	archOption    = regexp.MustCompile(`^(-arch|--gpu-architecture)(=|$)`)
	dialectOption = regexp.MustCompile(`^--?std(=|$)`)
)

// target asks for a cubin, which needs nothing of the driver's compiler, or for
// PTX where the card is one that this NVRTC does not know.
func (n *NVRTC) target(arch int) (string, error) {
	at, known := slices.BinarySearch(n.archs, arch)
	switch {
	case known:
		return fmt.Sprintf("--gpu-architecture=sm_%d", arch), nil
	case at > 0:
		return fmt.Sprintf("--gpu-architecture=compute_%d", n.archs[at-1]), nil
	default:
		return "", base.Errorf(base.Unsupported, "NVRTC %s compiles for sm_%d and later, but the card is sm_%d: install an older NVRTC", n.version(), n.archs[0], arch)
	}
}

// Compile compiles u for a card, and lowers the name expressions. A Compile
// error's message is the compiler's log. The end of ctx ends the wait, and from
// NVRTC 12.8 on also the compilation.
func (n *NVRTC) Compile(ctx context.Context, u Unit, arch int, names []string) (*Output, error) {
	if err := base.FromContext(ctx); err != nil {
		return nil, err
	}
	options := append(slices.Clone(u.Options), "--device-as-default-execution-space", "--disable-warnings", "--modify-stack-limit=false")
	if !slices.ContainsFunc(u.Options, archOption.MatchString) {
		target, err := n.target(arch)
		if err != nil {
			return nil, err
		}
		options = append(options, target)
	}
	if n.before(12, 0) && !slices.ContainsFunc(u.Options, dialectOption.MatchString) {
		options = append(options, "--std=c++17") // the default of later versions
	}
	if !n.before(11, 5) && !slices.ContainsFunc(u.Options, func(o string) bool { return strings.HasSuffix(o, "-device-int128") }) {
		options = append(options, "--device-int128")
	}
	for _, dir := range n.include {
		options = append(options, "--include-path="+dir)
	}
	if !n.before(12, 6) {
		return compileCUDA(ctx, Unit{slices.Concat(u.Files, n.ownHeaders()), options}, names)
	}
	// Headers in memory come before every directory, and an older libcu++ would get
	// ours where it means its own: it writes #include "climits".
	dir, err := writeHeaders(n.ownHeaders())
	if err != nil {
		return nil, base.Errorf(base.Unavailable, "NVRTC %s needs a directory for temporary files: %w", n.version(), err)
	}
	defer os.RemoveAll(dir)
	return compileCUDA(ctx, Unit{u.Files, append(options, "--include-path="+dir)}, names)
}
