#version 450
#define TILE 16
layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0) writeonly buffer C { float c[]; };
layout(binding = 1) readonly buffer A { float a[]; };
layout(binding = 2) readonly buffer B { float b[]; };
layout(push_constant) uniform Scalars { int n; };

shared float a_tile[TILE * TILE], b_tile[TILE * TILE];

void main()
{
    int x = int(gl_LocalInvocationID.x), y = int(gl_LocalInvocationID.y);
    int column = int(gl_GlobalInvocationID.x), row = int(gl_GlobalInvocationID.y);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y * TILE + x] = a[row * n + start + x];
        b_tile[y * TILE + x] = b[(start + y) * n + column];
        barrier();
        for (int j = 0; j < TILE; j++)
            sum += a_tile[y * TILE + j] * b_tile[j * TILE + x];
        barrier();
    }
    c[row * n + column] = sum;
}
