// Package toolchain runs NVRTC, nvcc and the GLSL compilers. All of it is safe for concurrent use.
package toolchain

import (
	"fmt"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
)

// File is text that a compiler sees under a plain name, without a directory.
type File struct{ Name, Text string }

// Unit is all that one compilation reads, apart from the compiler's own files.
type Unit struct {
	// Files are the source and then the headers that it may include.
	Files []File
	// Options are passed on as they are, one argument each.
	Options []string
	// Search lists directories in which a CUDA compiler is to look for itself. What it
	// finds there is not in the Key.
	Search []string
	// StopAtPTX asks a CUDA compiler for PTX in place of a cubin.
	StopAtPTX bool
}

// Key lists the unit's contents, for the cache.
func (u Unit) Key() []string {
	key := []string{fmt.Sprint(len(u.Files), len(u.Options), u.StopAtPTX)}
	for _, f := range u.Files {
		key = append(key, f.Name, f.Text)
	}
	return append(key, u.Options...)
}

// maxLog bounds the part of a compiler's log that is kept.
const maxLog = 64 << 10

// refusal is the Compile error whose message is a compiler's log.
func refusal(log string) error {
	if len(log) > maxLog {
		log = log[:maxLog] + "\n..."
	}
	return base.Errorf(base.Compile, "%s", strings.TrimSpace(log))
}
