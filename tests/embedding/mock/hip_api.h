// The part of HIP's interface that the library uses. Where ROCm's own header is on the include path
// it takes this one's place, and so checks the mock's prototypes and the library's numbers.
#ifndef RADDLE_TESTS_MOCK_HIP_API_H
#define RADDLE_TESTS_MOCK_HIP_API_H

#if __has_include(<hip/hip_version.h>)
#include <hip/hip_version.h>
#endif

#if HIP_VERSION_MAJOR >= 6
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#else
#include <stddef.h>

// Each entry point is declared by its definition.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef unsigned hipError_t, hipMemcpyKind, hipStreamCaptureMode, hipStreamCaptureStatus;
typedef int hipDevice_t;
typedef void *hipStream_t, *hipEvent_t, *hipGraph_t, *hipGraphExec_t, *hipModule_t, *hipFunction_t;

enum { hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory };
enum { hipErrorNoDevice = 100, hipErrorNotReady = 600, hipErrorLaunchFailure = 719 };
enum { hipErrorStreamCaptureImplicit = 906 };
enum { hipMemoryTypeUnregistered, hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeManaged };
enum { hipStreamCaptureModeThreadLocal = 1, hipStreamCaptureModeRelaxed };
enum { hipStreamCaptureStatusNone };
enum { hipHostMallocPortable = 1, hipHostMallocMapped };
enum { hipStreamNonBlocking = 1, hipEventDisableTiming = 2, hipMemcpyDefault = 4 };

#define hipStreamPerThread ((hipStream_t)2)
#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void *)1)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void *)2)
#define HIP_LAUNCH_PARAM_END ((void *)3)

typedef struct {
  unsigned type;
  int device;
  void *devicePointer, *hostPointer;
  int isManaged;
  unsigned allocationFlags;
} hipPointerAttribute_t;

#define AT(offset, type, field)  \
  struct {                       \
    char before_##field[offset]; \
    type field;                  \
  }

typedef char HipText[256];

typedef union {
  HipText name;
  AT(288, size_t, totalGlobalMem);
  AT(360, int, major);
  AT(364, int, minor);
  AT(388, int, multiProcessorCount);
  AT(616, int, l2CacheSize);
  AT(744, int, memoryPoolsSupported);
  AT(1160, HipText, gcnArchName);
  char whole[1472];
} hipDeviceProp_tR0600;

#undef AT
#endif

#endif
