#!/bin/sh
# Compiles the shaders, so that the benchmark also runs where there is no glslang.
# Run it after changing one: a .spv file is used in place of its .comp.
set -eu
cd "$(dirname "$0")"
for shader in *.comp; do
    glslangValidator --quiet --target-env vulkan1.2 -o "${shader%.comp}.spv" "$shader"
done
