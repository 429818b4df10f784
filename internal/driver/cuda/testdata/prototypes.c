// Compiles only if each entry point has the type that the toolkit declares.
#define __CUDA_API_VERSION_INTERNAL // declares every version under its exported name
#include <cuda.h>

#include "../api_functions.h"

#define CHECK(name, ...) _Static_assert(__builtin_types_compatible_p(__typeof__(name), CUresult(__VA_ARGS__)), #name);
GCU_FUNCTIONS(CHECK)
