// Package simt runs the kernel IR on the host.
package simt

import (
	"sync/atomic"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// MaxThreads is the size of the largest group.
const MaxThreads = 1024

// Program is a compiled kernel.
type Program struct{}

// Compile refuses every kernel.
func Compile(*kernel.Kernel, bool) (*Program, error) {
	return nil, base.Errorf(base.Unsupported, "the cpu back end has no kernel executor")
}

func (*Program) SharedBytes() int { return 0 }
func (*Program) Release()         {}

type Launch struct {
	Grid    [3]uint32
	Args    []byte
	Buffers []Buffer
	Aborts  uint64
}
type Runner struct{}

func NewRunner(*atomic.Uint64) *Runner { return nil }
func (*Runner) Run(*Program, Launch)   {}
