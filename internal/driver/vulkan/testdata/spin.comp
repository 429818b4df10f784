#version 450
// Takes time in proportion to its grid, and on a GPU to its rounds.
layout(binding = 0) buffer Out { uint result[]; };
layout(push_constant) uniform Args { uint rounds; };

void main() {
  uint x = gl_WorkGroupID.x;
  for (uint i = 0; i < rounds; i++) x = (x ^ x >> 7) * 1664525u + 1013904223u;
  if (gl_WorkGroupID.x == 0 || x == 0) atomicAdd(result[0], x);
}
