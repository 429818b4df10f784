#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#define BLOCK 256
layout(local_size_x = BLOCK) in;
layout(binding = 0) writeonly buffer Totals { float totals[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(push_constant) uniform Scalars { int n; };

shared float partial[BLOCK / 4]; // enough for subgroups of 4 threads or more

void main()
{
    float sum = 0;
    for (int i = int(gl_GlobalInvocationID.x); i < n; i += BLOCK * int(gl_NumWorkGroups.x))
        sum += x[i];
    sum = subgroupAdd(sum);
    if (subgroupElect())
        partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_LocalInvocationID.x == 0) {
        sum = 0;
        for (uint s = 0; s < gl_NumSubgroups; s++)
            sum += partial[s];
        totals[gl_WorkGroupID.x] = sum;
    }
}
