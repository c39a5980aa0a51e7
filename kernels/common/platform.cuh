// All that a general kernel may know of the vendor: wave width, shuffles, 16- and 8-bit types,
// cache hints, and the Hopper features that elsewhere do nothing.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

#include <type_traits>

#define RADDLE_DEVICE __device__ __forceinline__
#define RADDLE_KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__) void
// A kernel's argument, which may be indexed and referred to without a copy.
#define RADDLE_PARAMS(Type) const __grid_constant__ Type

namespace raddle {

using Half = __half;
using BFloat16 = __nv_bfloat16;

// Threads that run in step. General kernels hold for 32 and for 64.
constexpr int kWave = 32;

// Threads that one multiprocessor holds. A launch bound that asks for more does not compile.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int kProcessorThreads = 2048;
#else
constexpr int kProcessorThreads = 1024;
#endif

// The value of the lane whose number differs by the bits of `mask`. The whole wave calls it.
template <typename T>
RADDLE_DEVICE T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffffu, value, mask);
}

// The value of lane `lane` in the caller's aligned run of `kLanes`. The whole wave calls it.
template <int kLanes, typename T>
RADDLE_DEVICE T shuffle(T value, int lane) {
  return __shfl_sync(0xffffffffu, value, lane, kLanes);
}

// Waits for the wave's lanes, and makes their shared memory writes visible to one another.
RADDLE_DEVICE void wave_sync() { __syncwarp(); }

// 2^x to about 2 units in the last place, and 0 below the normal range.
RADDLE_DEVICE float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// For an angle within half a turn of 0, each to about 2^-21.
RADDLE_DEVICE void fast_sincos(float angle, float &sine, float &cosine) {
  __sincosf(angle, &sine, &cosine);
}

// The greater of `value` and 0. A NaN stays.
RADDLE_DEVICE float positive_part(float value) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(value));
  return value;
#else
  return value < 0 ? 0 : value;
#endif
}

// Two values rounded to the 16-bit T, the first in the low half.
template <typename T>
RADDLE_DEVICE uint32_t pack_halves(float low, float high) {
  if constexpr (std::is_same_v<T, Half>) {
    const __half2_raw pair = __floats2half2_rn(low, high);
    return reinterpret_cast<const uint32_t &>(pair);
  } else {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const uint32_t &>(pair);
  }
}

// Four values rounded to the 8-bit T, the first in the low byte. Ties go to even, what is out of
// range saturates, and a NaN becomes 0.
template <typename T>
RADDLE_DEVICE uint32_t pack_bytes(float a, float b, float c, float d);

#define RADDLE_PACK_BYTES(T, name)                                                \
  template <>                                                                     \
  RADDLE_DEVICE uint32_t pack_bytes<T>(float a, float b, float c, float d) {      \
    uint32_t bytes;                                                               \
    asm("cvt.pack.sat." name ".s32.b32 %0, %4, %3, 0; cvt.pack.sat." name         \
        ".s32.b32 %0, %2, %1, %0;"                                                \
        : "=&r"(bytes)                                                            \
        : "r"(__float2int_rn(a)), "r"(__float2int_rn(b)), "r"(__float2int_rn(c)), \
          "r"(__float2int_rn(d)));                                                \
    return bytes;                                                                 \
  }

RADDLE_PACK_BYTES(int8_t, "s8")
RADDLE_PACK_BYTES(uint8_t, "u8")
#undef RADDLE_PACK_BYTES

// Gives `Define` each pair of 8-bit types, with the letter that PTX has for each.
#define RADDLE_BYTE_PAIRS(Define, ...)                                                         \
  Define(int8_t, "s", int8_t, "s", __VA_ARGS__) Define(int8_t, "s", uint8_t, "u", __VA_ARGS__) \
      Define(uint8_t, "u", int8_t, "s", __VA_ARGS__)                                           \
          Define(uint8_t, "u", uint8_t, "u", __VA_ARGS__)

// sum + the four products of the bytes of `a` and `b`, each of the type before it. It may wrap.
#define RADDLE_ADD_PRODUCTS(A, a_name, B, b_name, ...)                                  \
  RADDLE_DEVICE int add_products(int sum, A, uint32_t a, B, uint32_t b) {               \
    asm("dp4a." a_name "32." b_name "32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b)); \
    return sum;                                                                         \
  }

RADDLE_BYTE_PAIRS(RADDLE_ADD_PRODUCTS, )
#undef RADDLE_ADD_PRODUCTS

// Data that this launch will not touch again, and that the cache should drop first.
template <typename T>
RADDLE_DEVICE T load_last_use(const T *address) {
  return __ldcs(address);
}

template <typename T>
RADDLE_DEVICE void store_streaming(T *address, T value) {
  __stcs(address, value);
}

// A read that sees what other blocks of this launch have written.
template <typename T>
RADDLE_DEVICE T load_fresh(const T *address) {
  return *static_cast<const volatile T *>(address);
}

// The same, and later reads see all that its writer had fenced.
RADDLE_DEVICE uint32_t load_acquire(const uint32_t *address) {
  uint32_t value;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

#if __CUDA_ARCH__ >= 900

// A launch may start while the stream's previous kernel still runs. Every thread calls this before
// it touches global memory that a kernel may write. It also lets the next launch start, which will
// wait in the same way.
RADDLE_DEVICE void await_previous_kernel() {
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
}

// Waits for the cluster's threads, and makes their shared memory writes visible.
RADDLE_DEVICE void cluster_sync() {
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// A block must outlive other blocks' reads of its shared memory. Each thread calls
// `cluster_release` once it has used what it read, and `cluster_leave` before it ends.
RADDLE_DEVICE void cluster_release() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}

RADDLE_DEVICE void cluster_leave() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

// The same shared memory address in the cluster's block `rank`.
template <typename T>
RADDLE_DEVICE const T *in_block(const T *shared, unsigned rank) {
  return static_cast<const T *>(__cluster_map_shared_rank(shared, rank));
}

#else

// The host neither overlaps nor clusters these launches.
RADDLE_DEVICE void await_previous_kernel() {}
RADDLE_DEVICE void cluster_sync() {}
RADDLE_DEVICE void cluster_release() {}
RADDLE_DEVICE void cluster_leave() {}

template <typename T>
RADDLE_DEVICE const T *in_block(const T *shared, unsigned) {
  return shared;
}

#endif

}  // namespace raddle
