package base

import "strings"

// PhysicalID is a card's index in the machine; for NVIDIA cards, NVML's.
type PhysicalID int

// PlatformID is a card's index among those that the environment lets through.
type PlatformID int

// VirtualID is the N of /device:GPU:N. A card may have several.
type VirtualID int

// The names of the back ends.
const (
	CUDA   = "cuda"
	Vulkan = "vulkan"
	CPU    = "cpu"
)

// Backends lists the names of the back ends, the most preferred first.
func Backends() []string { return []string{CUDA, Vulkan, CPU} }

// ShortDeviceName brings each spelling of a device's name to the form "gpu:0" or "cpu:0".
func ShortDeviceName(name string) string {
	short := strings.ToLower(strings.TrimSpace(name))
	if short = strings.TrimPrefix(strings.TrimPrefix(short, "/"), "device:"); short == "cpu" {
		return "cpu:0"
	}
	return short
}
