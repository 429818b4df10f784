#version 450
layout(local_size_x = 8, local_size_x_id = 0) in;
layout(constant_id = 1) const int N = 7;
layout(constant_id = 2) const uint U = 5;
const ivec2 PAIR = ivec2(N, 3).yx;

// Each buffer's size shows what some operations on constants give.
layout(binding = 0) buffer A { float a[(N + 3) * 2 - N / 2]; };
layout(binding = 1) buffer B { float b[(-N) % 4 + (N << 2) + ((-N) >> 1)]; };
layout(binding = 2) buffer C { float c[((U | 8u) ^ 1u) + (~U & 3u) + U / 2u + U % 3u]; };
layout(binding = 3) buffer D { float d[(N > -1) == !(U >= 6u) ? PAIR.y : PAIR.x]; };

struct Light { vec2 at; int on; };
layout(push_constant) uniform P { layout(row_major) mat2 m; Light lights[2]; };
shared float tile[gl_WorkGroupSize.x];

float helper(uint i) { return tile[i] * m[0][1]; }

void main() {
  for (uint i = 0; i < U; i++) a[i] = helper(i) + lights[1].at.x;
}
