#version 450
// Two sets with an unused one between them, a uniform buffer and an array of buffers.
layout(binding = 3) writeonly buffer Out { uint result[]; };
layout(set = 2, binding = 0) uniform Scale { uint scale; };
layout(set = 2, binding = 1) readonly buffer In { uint value; } terms[2];

void main() { result[0] = scale * terms[0].value + terms[1].value; }
