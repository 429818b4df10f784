package toolchain

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
)

// GLSL is a program that compiles GLSL to SPIR-V.
type GLSL struct{ name, path string }

// FindGLSL looks for a compiler on PATH, and starts no process.
func FindGLSL() (*GLSL, error) {
	for _, name := range []string{"glslangValidator", "glslang", "glslc"} {
		if path, err := exec.LookPath(name); err == nil {
			return &GLSL{name, path}, nil
		}
	}
	return nil, base.Errorf(base.Unavailable, "GLSL needs glslangValidator or glslc, and neither is on PATH: "+
		"install one (on Debian, glslang-tools or glslc), or give the kernel as SPIR-V or in Lua")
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
func (g *GLSL) Stamp() string { return stamp(g.path) }

// Compile makes a compute shader for a device that takes SPIR-V up to version.
// A Compile error's message is the compiler's log. The end of ctx kills it.
func (g *GLSL) Compile(ctx context.Context, u Unit, version int) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gorun-glsl-")
	if err == nil {
		defer os.RemoveAll(dir)
	}
	for _, f := range u.Files {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, f.Name), []byte(f.Text), 0o600)
		}
	}
	if err != nil {
		return nil, base.Errorf(base.Unavailable, "compiling GLSL needs a temporary directory, which TMPDIR can name: %w", err)
	}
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

// run returns all that the compiler prints.
func (g *GLSL) run(ctx context.Context, dir string, args ...string) (string, error) {
	var log boundedLog
	cmd := exec.CommandContext(ctx, g.path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	cmd.WaitDelay = time.Second // a wrapper's children may hold the pipe open
	var exit *exec.ExitError
	switch err := cmd.Run(); {
	case err == nil:
		return string(log), nil
	case ctx.Err() != nil:
		return "", base.FromContext(ctx)
	case !errors.As(err, &exit):
		return "", base.Errorf(base.Unavailable, "cannot run %s: %w", g.name, err)
	case len(log) == 0 || !exit.Exited():
		return "", refusal(g.name + " ended with " + err.Error() + "\n" + string(log))
	default:
		return "", refusal(string(log))
	}
}

// boundedLog keeps a little more than maxLog of what is written to it.
type boundedLog []byte

func (l *boundedLog) Write(p []byte) (int, error) {
	if len(*l) <= maxLog {
		*l = append(*l, p...)
	}
	return len(p), nil
}
