// Package toolchain runs NVRTC and the GLSL compilers, and caches their output.
package toolchain

import "github.com/gorun-gpu/gorun/internal/base"

// NVRTCVersion loads NVRTC and returns its version.
func NVRTCVersion() (string, error) { return "", base.Unavailable }

// GLSLCompiler returns the name and version of the GLSL compiler.
func GLSLCompiler() (nameAndVersion string, err error) { return "", base.Unavailable }
