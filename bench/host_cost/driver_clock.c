// The library finds the driver's entry points with `dlsym`. This program defines its own `dlsym`,
// which hands out timed wrappers for the entry points that a run uses.
#define _GNU_SOURCE
#include "driver_clock.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

DriverClock driver_clock;

int64_t now_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// clang-format off
#define ENTRY_POINTS(X)                                                                            \
  X(LAUNCHES, cuLaunchKernelEx, (const CUlaunchConfig *a, CUfunction b, void **c, void **d),       \
    (a, b, c, d))                                                                                  \
  X(LAUNCHES, cuMemsetD8Async, (CUdeviceptr a, unsigned char b, size_t c, CUstream d),             \
    (a, b, c, d))                                                                                  \
  X(LAUNCHES, cuMemcpyAsync, (CUdeviceptr a, CUdeviceptr b, size_t c, CUstream d), (a, b, c, d))   \
  X(CONTEXTS, cuCtxGetCurrent, (CUcontext *a), (a))                                                \
  X(CONTEXTS, cuCtxPushCurrent_v2, (CUcontext a), (a))                                             \
  X(CONTEXTS, cuCtxPopCurrent_v2, (CUcontext *a), (a))                                             \
  X(CONTEXTS, cuStreamGetCtx, (CUstream a, CUcontext *b), (a, b))                                  \
  X(POINTERS, cuPointerGetAttributes,                                                              \
    (unsigned a, CUpointer_attribute *b, void **c, CUdeviceptr d), (a, b, c, d))                   \
  X(MAPS, cuTensorMapEncodeTiled,                                                                  \
    (CUtensorMap *a, CUtensorMapDataType b, cuuint32_t c, void *d, const cuuint64_t *e,            \
     const cuuint64_t *f, const cuuint32_t *g, const cuuint32_t *h, CUtensorMapInterleave i,       \
     CUtensorMapSwizzle j, CUtensorMapL2promotion k, CUtensorMapFloatOOBfill l),                   \
    (a, b, c, d, e, f, g, h, i, j, k, l))
// clang-format on

// The declaration with `__typeof__` makes the compiler hold each wrapper to `cuda.h`.
#define DEFINE_WRAPPER(kind, name, parameters, arguments)             \
  static __typeof__(name) *real_##name, timed_##name;                 \
  static CUresult timed_##name parameters {                           \
    driver_clock.calls[kind]++;                                       \
    if (kind > driver_clock.last_timed) return real_##name arguments; \
    const int64_t start = now_nanoseconds();                          \
    const CUresult result = real_##name arguments;                    \
    driver_clock.nanoseconds[kind] += now_nanoseconds() - start;      \
    return result;                                                    \
  }
ENTRY_POINTS(DEFINE_WRAPPER)

typedef void *Lookup(void *handle, const char *name);

static Lookup *system_dlsym(void) {
  // Since glibc 2.34, and before it on x86-64 and on Arm.
  static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
  for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
    Lookup *found = (Lookup *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    if (found) return found;
  }
  abort();
}

void *dlsym(void *restrict handle, const char *restrict wanted) {
#define WRAP(kind, name, parameters, arguments)         \
  if (strcmp(wanted, #name) == 0) {                     \
    void *found = system_dlsym()(handle, wanted);       \
    if (!found) return NULL;                            \
    if (!real_##name) real_##name = found;              \
    return real_##name == found ? timed_##name : found; \
  }
  ENTRY_POINTS(WRAP)
  return system_dlsym()(handle, wanted);
}
