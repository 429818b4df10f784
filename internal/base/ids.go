package base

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
