#version 450
// Stores to an index of a buffer, in range or not, and reports the buffer's length.
layout(binding = 0) writeonly buffer Out { uint result[]; };
layout(binding = 1) buffer Target { uint target[]; };
layout(push_constant) uniform Args { uint index; };

void main() {
  if (index != 0) target[index] = 1;
  result[0] = target.length();
}
