#version 450
// Needs features that are off unless a device turns them on.
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#pragma use_vulkan_memory_model
layout(local_size_x = 64) in;
layout(binding = 0, scalar) buffer Data {
  uint64_t total;
  float64_t wide;
  float sum;
  float16_t half_value;
  uint8_t byte_value;
};

void main() {
  uint threads = subgroupAdd(1u);
  if (subgroupElect()) atomicAdd(total, uint64_t(threads) << 32);
  atomicAdd(sum, 0.5);
  if (gl_LocalInvocationIndex == 0) {
    wide = 1.0lf + 1e-12lf;
    half_value = float16_t(1.5);
    byte_value = uint8_t(200);
  }
}
