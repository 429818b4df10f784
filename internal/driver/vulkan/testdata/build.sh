#!/bin/sh
# Compiles the shaders beside it. The results are committed, so that the tests
# also run where there is no compiler.
set -eu
cd "$(dirname "$0")"
for source in *.comp; do
	glslangValidator --quiet --target-env vulkan1.1 -o "${source%.comp}.spv" "$source"
done
