//go:build !linux || !cgo || nonvml

package nvml

import (
	"runtime"

	"github.com/gorun-gpu/gorun/internal/base"
)

// Library is never open in this build.
type Library struct{}

// Open fails with Unavailable, saying why this build has no NVML.
func Open() (*Library, error) { return nil, errLeftOut() }

// UUIDs returns none.
func (*Library) UUIDs() []string { return nil }

// Parents returns none.
func (*Library) Parents() map[string]string { return nil }

// DriverVersion returns "".
func (*Library) DriverVersion() string { return "" }

// FreeMemory fails as Open does.
func (*Library) FreeMemory(string) (int64, error) { return 0, errLeftOut() }

// Telemetry fails as Open does.
func (*Library) Telemetry(string) (Telemetry, error) { return nil, errLeftOut() }

func errLeftOut() error {
	if runtime.GOOS != "linux" {
		return base.Errorf(base.Unavailable, "NVML is used only on Linux, and this is %s", runtime.GOOS)
	}
	return base.Errorf(base.Unavailable, "NVML is left out of this build, %s", leftOutBecause)
}
