#version 450
// Arguments that arrive in a buffer.
layout(binding = 0) writeonly buffer Out { uint result[]; };
layout(binding = 1) readonly buffer Args { uint args[]; };

void main() { result[0] = args[0] + args[args.length() - 1]; }
