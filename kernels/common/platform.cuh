// All that a general kernel may know of the vendor: wave width, shuffles, 16- and 8-bit types,
// cache hints, and the Hopper features that elsewhere do nothing.
//
// A new primitive is declared here, and defined in `vendor/cuda.cuh` and `vendor/amd.cuh`. Each of
// those also gives:
//
//   RADDLE_DEVICE                      a function for kernels, which is always inlined
//   RADDLE_KERNEL(threads[, blocks])   a kernel with its largest block, and how many of those
//                                      should share a multiprocessor
//   RADDLE_PARAMS(Type)                its argument, to index and refer to without a copy
//   RADDLE_DYNAMIC_SHARED(Type, name)  the launch's shared memory, as an array aligned to 16 bytes
//   Half, BFloat16                     made from a float or a double, and read as a float
//   kWave                              threads that run in step: 32 or 64
//   kProcessorThreads                  threads that a launch bound may ask of a multiprocessor
//
// Of CUDA's own vocabulary, a general kernel may use what `vendor/amd_vocabulary.cuh` has.
#pragma once

#include <stdint.h>

#include <type_traits>

#ifdef __NVCC__
#include "common/vendor/cuda.cuh"
#else
#include "common/vendor/amd.cuh"
#endif

namespace raddle {

// The value of the lane whose number differs by the bits of `mask`. The whole wave calls it.
template <typename T>
RADDLE_DEVICE T shuffle_xor(T value, int mask);

// The value of lane `lane` in the caller's aligned run of `kLanes`. The whole wave calls it.
template <int kLanes, typename T>
RADDLE_DEVICE T shuffle(T value, int lane);

// Waits for the wave's lanes, and makes their shared memory writes visible to one another.
RADDLE_DEVICE void wave_sync();

// 2^x to about 2 units in the last place, and 0 below the normal range.
RADDLE_DEVICE float fast_exp2(float x);

// For an angle within half a turn of 0, each to about 2^-21.
RADDLE_DEVICE void fast_sincos(float angle, float &sine, float &cosine);

// The greater of `value` and 0. A NaN stays.
RADDLE_DEVICE float positive_part(float value);

// Two values rounded to the 16-bit T, the first in the low half.
template <typename T>
RADDLE_DEVICE uint32_t pack_halves(float low, float high);

// Four values rounded to the 8-bit T, the first in the low byte. Ties go to even, what is out of
// range saturates, and a NaN becomes 0.
template <typename T>
RADDLE_DEVICE uint32_t pack_bytes(float a, float b, float c, float d);

// sum + the four products of the bytes of `a` and `b`, each of the type before it. It may wrap.
RADDLE_DEVICE int add_products(int sum, int8_t, uint32_t a, int8_t, uint32_t b);
RADDLE_DEVICE int add_products(int sum, int8_t, uint32_t a, uint8_t, uint32_t b);
RADDLE_DEVICE int add_products(int sum, uint8_t, uint32_t a, int8_t, uint32_t b);
RADDLE_DEVICE int add_products(int sum, uint8_t, uint32_t a, uint8_t, uint32_t b);

// Data that this launch will not touch again, and that the cache should drop first.
template <typename T>
RADDLE_DEVICE T load_last_use(const T *address);

template <typename T>
RADDLE_DEVICE void store_streaming(T *address, T value);

// A read that sees what other blocks of this launch have written.
template <typename T>
RADDLE_DEVICE T load_fresh(const T *address) {
  return *static_cast<const volatile T *>(address);
}

// The same, and later reads see all that its writer had fenced.
RADDLE_DEVICE uint32_t load_acquire(const uint32_t *address);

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
