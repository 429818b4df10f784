#version 450
// y = log(1 + exp(x)), written so that it does not overflow.
layout(local_size_x = 256) in;
layout(binding = 0) writeonly buffer Y { float y[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(push_constant) uniform Sizes { uint n; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < n) y[i] = max(x[i], 0.0) + log(1.0 + exp(-abs(x[i])));
}
