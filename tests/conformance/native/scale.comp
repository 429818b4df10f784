// y = a * x over the first n elements. To make scale.spv: glslangValidator -V scale.comp -o scale.spv
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Y { float y[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(push_constant) uniform Scalars { float a; int n; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i < n) y[i] = a * x[i];
}
