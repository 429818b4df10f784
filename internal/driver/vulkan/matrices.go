//go:build linux && cgo

package vulkan

// #include "bridge.h"
import "C"

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/driver"
)

// readMatrices lists the shapes of VK_KHR_cooperative_matrix that multiply f16 into f32.
func (c *card) readMatrices(in *instance) {
	const (
		capCooperativeMatrix = 6022
		sType                = 1000506001
		float16, float32     = 0, 1
		subgroupScope        = 3
	)
	var count C.uint32_t
	if !slices.Contains(c.Capabilities, capCooperativeMatrix) || C.gvk_matrices(in.handle, c.handle, &count, nil) != C.VK_SUCCESS {
		return
	}
	list := slices.Repeat([]C.gvk_matrix{{sType: sType}}, int(count)+1)
	if C.gvk_matrices(in.handle, c.handle, &count, &list[0]) != C.VK_SUCCESS {
		return
	}
	for _, m := range list[:count] {
		if m.a == float16 && m.b == float16 && m.c == float32 && m.result == float32 && m.saturating == 0 && m.scope == subgroupScope {
			c.HalfMatrices = append(c.HalfMatrices, driver.MatrixShape{M: int(m.m), N: int(m.n), K: int(m.k)})
		}
	}
}
