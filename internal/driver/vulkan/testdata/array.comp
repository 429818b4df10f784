#version 450
// An array of buffers whose length, like the factor, is a specialization constant.
layout(constant_id = 7) const uint count = 1;
layout(constant_id = 2) const uint factor = 1;
layout(binding = 0) writeonly buffer Out { uint result[]; };
layout(binding = 1) readonly buffer In { uint value; } terms[count];

void main() { result[0] = factor * terms[0].value + terms[count - 1].value; }
