// Package native turns CUDA C, PTX, cubin, GLSL and SPIR-V into modules that a
// back end can load, each with its parameter list.
package native

import (
	"context"
	"io/fs"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/signature"
)

// Language is the form of a Source.
type Language int

// The languages.
const (
	CUDA Language = iota
	PTX
	Cubin
	GLSL
	SPIRV
)

// LanguageOf tells a file's language by its extension.
func LanguageOf(path string) (Language, error) { return 0, base.Unsupported }

// Source is one form of a kernel.
type Source struct {
	Language Language
	Name     string
	Dir      string
	Code     []byte
}

// Spec describes a kernel.
type Spec struct {
	Sources        []Source
	FS             fs.FS
	Entry          string
	Block          [3]int
	Defines        map[string]string
	Include, Flags []string
	Constants      map[string]any
	Params         []string
	Signature      string
}

// Check finds the mistakes that need no device or compiler.
func (s *Spec) Check() error { return nil }

// Program is a kernel built for one card.
type Program struct {
	Module                      driver.Module
	Params                      []signature.Param
	Block                       [3]int
	MaxThreads, Shared, PushEnd int
	Text                        string
}

// Build compiles a kernel for a card.
func Build(ctx context.Context, s *Spec, backend string, card driver.Card) (*Program, error) {
	return nil, base.Errorf(base.Unsupported, "native kernels are not built yet")
}
