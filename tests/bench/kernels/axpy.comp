#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Y { float y[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(push_constant) uniform Scalars { float a; int n; };

void main()
{
    int i = int(gl_GlobalInvocationID.x);
    if (i < n)
        y[i] = y[i] + a * x[i];
}
