package device

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// MemoryType is a kind of memory by the name that users know.
type MemoryType string

var memoryTypes = [...]MemoryType{driver.Default: "default", driver.P2P: "p2p", driver.Host: "host"}

// TypeOfMemory is the reverse of MemoryType.Kind.
func TypeOfMemory(kind driver.MemoryKind) MemoryType { return memoryTypes[kind] }

// Kind resolves t among the kinds up to last.
func (t MemoryType) Kind(last driver.MemoryKind) (driver.MemoryKind, error) {
	if t == "" {
		return driver.Default, nil
	}
	var known []string
	for kind, name := range memoryTypes[:last+1] {
		if name == t {
			return driver.MemoryKind(kind), nil
		}
		known = append(known, string(name))
	}
	return 0, base.Unknown("memory type", string(t), known)
}
