#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Scalars { int n; float a; };

void main()
{
    int i = int(gl_GlobalInvocationID.x);
    if (i < n)
        y[i] += a * x[i];
}
