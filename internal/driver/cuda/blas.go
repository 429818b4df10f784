//go:build linux && cgo

package cuda

// #include <stdlib.h>
// #include "bridge.h"
import "C"

import (
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

// blasLibraries lists cuBLAS's names, newest first, each with the oldest driver
// that it runs on and the oldest architecture that it has kernels for.
var blasLibraries = []struct {
	name          string
	version, arch int
}{
	{"libcublas.so.13", 13000, 75},
	{"libcublas.so.12", 12000, 50},
	{"libcublas.so.11", 11000, 35},
}

// blas is the process's one cuBLAS, chosen to suit the first card that asks.
var blas struct {
	once sync.Once
	arch int
	err  error
}

func (d *device) LoadBLAS() error {
	blas.once.Do(func() { blas.arch, blas.err = openBLAS(d.info.Version, d.info.Arch) })
	if blas.err == nil && d.info.Arch < blas.arch {
		return base.Errorf(base.Unsupported, "the loaded cuBLAS needs sm_%d or later, and %s is sm_%d", blas.arch, d.info.Name, d.info.Arch)
	}
	return blas.err
}

// blasDirectories lists where to look, starting with "" for the loader's path.
func blasDirectories() []string {
	dirs := []string{""}
	for _, root := range toolchain.ToolkitRoots() {
		dirs = append(dirs, filepath.Join(root, "lib64"), filepath.Join(root, "lib"))
	}
	return dirs
}

// openBLAS returns the oldest architecture that the library it opened serves.
func openBLAS(version, arch int) (int, error) {
	var why [messageBytes]C.char
	reasons := ""
	for _, dir := range blasDirectories() {
		for _, library := range blasLibraries {
			if version < library.version || arch < library.arch {
				continue
			}
			path := filepath.Join(dir, library.name)
			text := C.CString(path)
			opened := C.gcu_blas_open(text, &why[0], messageBytes)
			C.free(unsafe.Pointer(text))
			if opened {
				return library.arch, nil
			}
			if reason := C.GoString(&why[0]); !strings.HasPrefix(reason, path+": cannot open") {
				reasons += "; " + reason
			}
		}
	}
	return 0, base.Errorf(base.Unavailable, "found no cuBLAS from 11.5 to %d.x on the loader's path or under CUDA_HOME, CUDA_PATH, "+
		"CONDA_PREFIX or /usr/local/cuda%s", version/1000, reasons)
}
