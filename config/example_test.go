package config_test

import (
	"fmt"
	"log"

	"github.com/gorun-gpu/gorun/config"
)

func Example() {
	cfg := config.Default()
	cfg.Backend, cfg.VirtualPerPhysical = "cpu", 2
	fmt.Println(cfg.Validate())

	cfg.MemoryFraction = 0.5
	fmt.Println(cfg.Validate())
	// Output:
	// <nil>
	// virtual_per_physical and memory_fraction exclude each other; keep one
}

// A stronger source replaces a weaker one's way of dividing the cards.
func ExampleConfig_Apply() {
	cfg := config.Config{MemoryFraction: 0.5}
	cfg, err := cfg.Apply(map[string]any{"backend": "Vulkan", "virtual_per_physical": 4})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Backend, cfg.VirtualPerPhysical, cfg.MemoryFraction)
	// Output: vulkan 4 0
}

func ExampleLoad() {
	cfg, err := config.Load("shared-card.toml")
	if err != nil {
		log.Fatal(err)
	}
	for id, d := range cfg.VirtualDevices {
		fmt.Printf("device %d: %d GiB, %g of the multiprocessors\n", id, d.MemoryLimit>>30, d.ComputeFraction)
	}
	// Output:
	// device 0: 2 GiB, 0.25 of the multiprocessors
	// device 1: 4 GiB, 0.75 of the multiprocessors
}
