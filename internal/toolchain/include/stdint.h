// The same types as libcu++ declares under NVRTC, so that both may be included.
#ifndef GORUN_STDINT_H
#define GORUN_STDINT_H

#define GORUN_TYPE(type, name) \
  typedef type name;           \
  namespace std { using ::name; }
#define GORUN_WIDTH(type, bits)                \
  GORUN_TYPE(signed type, int##bits##_t)       \
  GORUN_TYPE(signed type, int_least##bits##_t) \
  GORUN_TYPE(signed type, int_fast##bits##_t)  \
  GORUN_TYPE(unsigned type, uint##bits##_t)    \
  GORUN_TYPE(unsigned type, uint_least##bits##_t) \
  GORUN_TYPE(unsigned type, uint_fast##bits##_t)
GORUN_WIDTH(char, 8)
GORUN_WIDTH(short, 16)
GORUN_WIDTH(int, 32)
GORUN_WIDTH(long long, 64)
GORUN_TYPE(int64_t, intptr_t)
GORUN_TYPE(int64_t, intmax_t)
GORUN_TYPE(uint64_t, uintptr_t)
GORUN_TYPE(uint64_t, uintmax_t)
#undef GORUN_WIDTH
#undef GORUN_TYPE

#ifndef INT8_MAX
#define INT8_MAX 0x7f
#define INT16_MAX 0x7fff
#define INT32_MAX 0x7fffffff
#define INT64_MAX 0x7fffffffffffffffLL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 0xff
#define UINT16_MAX 0xffff
#define UINT32_MAX 0xffffffffU
#define UINT64_MAX 0xffffffffffffffffULL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX
#define INT8_C(n) n
#define INT16_C(n) n
#define INT32_C(n) n
#define INT64_C(n) n##LL
#define UINT8_C(n) n
#define UINT16_C(n) n
#define UINT32_C(n) n##U
#define UINT64_C(n) n##ULL
#endif

namespace std { using ::size_t; }

#endif
