package toolchain

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/cache"
	"github.com/gorun-gpu/gorun/internal/system"
)

// GLSL is a program that compiles GLSL to SPIR-V.
type GLSL struct{ program }

// FindGLSL looks for a compiler on PATH, and starts no process.
func FindGLSL() (*GLSL, error) {
	for _, name := range []string{"glslangValidator", "glslang", "glslc"} {
		if path, err := exec.LookPath(name); err == nil {
			return &GLSL{program{name: name, path: path}}, nil
		}
	}
	return nil, base.Errorf(base.Unavailable, "GLSL needs glslangValidator or glslc, and neither is on PATH: "+
		"install one (%s), or give the kernel as SPIR-V or in Lua", system.Choose("on Debian, glslang-tools or glslc", "the Vulkan SDK has both"))
}

// GLSLCompiler runs the compiler that would be used, to ask for its version.
func GLSLCompiler() (nameAndVersion string, err error) {
	g, err := FindGLSL()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	out, err := g.run(ctx, "", "--version")
	if err != nil {
		return "", base.Errorf(base.Unavailable, "%s does not work: %w", g.path, err)
	}
	line, _, _ := strings.Cut(strings.TrimSpace(out), "\n")
	// glslang says "Glslang Version: 11:12.0.0", and glslc "shaderc 2023.2".
	return g.name + " " + strings.TrimSpace(line[strings.LastIndex(line, ":")+1:]), nil
}

// Stamp changes when the compiler does.
func (g *GLSL) Stamp() string { return cache.Stamp(g.path) }

// Compile makes a compute shader for a device that takes SPIR-V up to version.
// A Compile error's message is the compiler's log. The end of ctx kills it.
func (g *GLSL) Compile(ctx context.Context, u Unit, version int) ([]byte, error) {
	dir, err := writeFiles("compiling GLSL", u.Files)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	const output = "out.spv"
	log, err := g.run(ctx, dir, slices.Concat(g.target(version), u.Options, []string{"-o", output, u.Files[0].Name})...)
	if err != nil {
		return nil, err
	}
	code, err := os.ReadFile(filepath.Join(dir, output))
	if err != nil {
		return nil, refusal(g.name + " made no SPIR-V; see the flags option\n" + log)
	}
	return code, nil
}

func (g *GLSL) target(version int) []string {
	vulkan, spirv := "vulkan1.0", "1.0"
	switch {
	case version >= 0x10600:
		vulkan, spirv = "vulkan1.3", "1.6"
	case version >= 0x10500:
		vulkan, spirv = "vulkan1.2", "1.5"
	case version >= 0x10400:
		vulkan, spirv = "vulkan1.1", "1.4"
	case version >= 0x10300:
		vulkan, spirv = "vulkan1.1", "1.3"
	}
	if g.name == "glslc" {
		return []string{"-fshader-stage=compute", "--target-env=" + vulkan, "--target-spv=spv" + spirv}
	}
	return []string{"-V", "--quiet", "-S", "comp", "--target-env", vulkan, "--target-env", "spirv" + spirv}
}
