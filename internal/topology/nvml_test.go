//go:build linux && cgo && !nonvml

package topology

import (
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
)

func TestEightCardsInThreeOrders(t *testing.T) {
	server := dgxa100.New()
	list := func(backend string, physical ...int) []Card {
		cards := nvidia(backend, physical...)
		for i, n := range physical {
			device := server.Devices[n].(*dgxa100.Device)
			cards[i].UUID, cards[i].Memory = device.UUID, int64(device.MemoryInfo.Total)
		}
		return cards
	}
	byNVML := uuidsOf(list("", 0, 1, 2, 3, 4, 5, 6, 7))
	vulkan := list(base.Vulkan, 7, 6, 1, 0, 3, 2, 5, 4)

	wantPlatform(t, Machine{NVML: byNVML}, list(base.CUDA, 4, 5, 6, 7, 0, 1, 2, 3), "4 5 6 7 0 1 2 3")
	wantPlatform(t, Machine{NVML: byNVML}, vulkan, "0 1 2 3 4 5 6 7")

	for _, mask := range []string{"6,1,4,3", byNVML[6] + "," + byNVML[1][:17] + "," + byNVML[4] + "," + byNVML[3]} {
		m, _ := machine(0, cudaMask+"="+mask, gorunMask+"=3,2,0")
		m.NVML = byNVML
		r := &rig{Machine: m, lists: map[string][]Card{base.CUDA: list(base.CUDA, 6, 1, 4, 3), base.Vulkan: vulkan}}
		for _, r.top = range []string{base.CUDA, base.Vulkan} {
			r.want(t, config.Config{}, physicalOf, 3, 4, 6)
			r.want(t, config.Config{VisibleDevices: "2," + byNVML[3], VirtualPerPhysical: 2}, physicalOf, 6, 6, 3, 3)
			mixed := devices{{PlatformID: new(1), Backend: base.CUDA}, {PlatformID: new(1), Backend: base.Vulkan}}
			r.want(t, config.Config{VirtualDevices: mixed}, placeOf, "cuda:2", "vulkan:7")
		}
	}
}
