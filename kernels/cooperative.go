package kernels

import _ "embed" // for the shader

//go:generate glslangValidator --quiet --target-env vulkan1.3 -o matmul_cooperative.spv matmul_cooperative.comp

// MatmulCooperative is the SPIR-V of matmul_cooperative.comp, the one kernel that Lua cannot express.
//
//go:embed matmul_cooperative.spv
var MatmulCooperative string
