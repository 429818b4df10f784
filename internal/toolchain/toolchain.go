// Package toolchain runs NVRTC, nvcc and the GLSL compilers, and keeps what they
// make in a cache on disk. All of it is safe for concurrent use.
package toolchain

import (
	"fmt"
	"os"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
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

// Key lists the unit's contents, for Cached.
func (u Unit) Key() []string {
	key := []string{fmt.Sprint(len(u.Files), len(u.Options), u.StopAtPTX)}
	for _, f := range u.Files {
		key = append(key, f.Name, f.Text)
	}
	return append(key, u.Options...)
}

// stamp changes when the file at path is replaced. It is empty if there is none.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil || !fileio.IsFile(info) {
		return ""
	}
	return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano())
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
