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
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/system"
)

var nvrtcCure = "install the CUDA toolkit or conda-forge's cuda-nvrtc, and put " +
	system.Choose("its lib directory in LD_LIBRARY_PATH", "the directory of its DLLs in PATH") + " or its root in CUDA_HOME; or give the kernel as PTX, as a cubin or in Lua"

// NVRTC is the CUDA C compiler, loaded into this process for good.
type NVRTC struct {
	release
	functions functions
	path      string
	include   []string // the toolkit's directories of headers, if it has any
}

// libraries holds what came of opening each name.
var libraries = struct {
	sync.Mutex
	opened map[string]opening
}{opened: map[string]opening{}}

type opening struct {
	nvrtc *NVRTC
	err   error
}

// LoadNVRTC returns the first library in the search whose code the card can run. It
// fails with Unsupported if there are only others, and else with Unavailable.
func LoadNVRTC(card Card) (*NVRTC, error) { return chooseNVRTC(libraryNames(ToolkitRoots()), card) }

func chooseNVRTC(names []string, card Card) (*NVRTC, error) {
	libraries.Lock()
	defer libraries.Unlock()
	kind, reasons := base.Unavailable, []string{}
	for _, name := range names {
		o, tried := libraries.opened[name]
		if !tried {
			if o.nvrtc, o.err = openNVRTC(name); o.nvrtc != nil {
				o.nvrtc.include = includeDirs(o.nvrtc.path, ToolkitRoots())
			}
			libraries.opened[name] = o
		}
		if o.nvrtc != nil {
			if o.err = o.nvrtc.suits(card); o.err == nil {
				return o.nvrtc, nil
			}
			kind = base.Unsupported
		}
		if o.err != nil && !slices.Contains(reasons, o.err.Error()) {
			reasons = append(reasons, o.err.Error())
		}
	}
	why := cmp.Or(strings.Join(reasons, ", and "), system.Choose("libnvrtc.so", "nvrtc64_*.dll")+" was not found")
	return nil, base.Errorf(kind, "CUDA C needs NVRTC, but %s: %s", why, nvrtcCure)
}

// NVRTCVersion returns that of the first library in the search, such as "13.0".
func NVRTCVersion() (string, error) {
	n, err := LoadNVRTC(Card{})
	if err != nil {
		return "", err
	}
	return n.Version(), nil
}

// toolkitDirs are where, under its root, a toolkit keeps lib and include.
var toolkitDirs = []string{".", "targets/x86_64-linux", "targets/sbsa-linux", "targets/aarch64-linux"}

// libraryNames lists what to open, in order.
func libraryNames(roots []string) []string {
	bare := system.Choose(
		[]string{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"},
		[]string{"nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"})
	names := slices.Clone(bare)
	for _, root := range roots {
		for _, dir := range toolkitDirs {
			for _, name := range bare {
				for _, lib := range LibraryDirs {
					if path := filepath.Join(root, dir, lib, name); cache.Stamp(path) != "" {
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
			if include := filepath.Join(root, dir, "include"); cache.Stamp(filepath.Join(include, "cuda_fp16.h")) != "" {
				return []string{include, filepath.Join(include, "cccl")}
			}
		}
	}
	return nil
}

// Stamp changes when the library or the headers that gorun adds to it do.
func (n *NVRTC) Stamp() string {
	return fmt.Sprint(n.Version(), cache.Stamp(n.path), n.include, standardHeaders().digest)
}

// Header looks for a header of the toolkit or of the C++ library. It returns text
// that changes when the header does, or "" if there is none of that name.
func (n *NVRTC) Header(name string) string {
	if slices.ContainsFunc(n.ownHeaders(), func(f File) bool { return f.Name == name }) {
		return name
	}
	for _, dir := range n.include {
		if found := cache.Stamp(filepath.Join(dir, name)); found != "" && filepath.IsLocal(name) {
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

var dialectOption = regexp.MustCompile(`^--?std(=|$)`)

// Compile compiles u for a card that it suits, and lowers the name expressions. A Compile
// error's message is the compiler's log. The end of ctx ends the wait, and from
// NVRTC 12.8 on also the compilation.
func (n *NVRTC) Compile(ctx context.Context, u Unit, arch int, names []string) (*Output, error) {
	if err := base.FromContext(ctx); err != nil {
		return nil, err
	}
	options := append(n.target(u, arch), "--device-as-default-execution-space", "--disable-warnings", "--modify-stack-limit=false")
	if n.before(12, 0) && !slices.ContainsFunc(u.Options, dialectOption.MatchString) {
		options = append(options, "--std=c++17") // the default of later versions
	}
	if !n.before(11, 5) && !slices.ContainsFunc(u.Options, func(o string) bool { return strings.HasSuffix(o, "-device-int128") }) {
		options = append(options, "--device-int128")
	}
	for _, dir := range slices.Concat(u.Search, n.include) {
		options = append(options, "--include-path="+dir)
	}
	if !n.before(12, 6) {
		return n.run(ctx, Unit{Files: slices.Concat(u.Files, n.ownHeaders()), Options: options}, names)
	}
	// Headers in memory come before every directory, and an older libcu++ would get
	// ours where it means its own: it writes #include "climits".
	dir, err := writeFiles("NVRTC "+n.Version(), n.ownHeaders())
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return n.run(ctx, Unit{Files: u.Files, Options: append(options, "--include-path="+dir)}, names)
}
