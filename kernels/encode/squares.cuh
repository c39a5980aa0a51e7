// A sum of squares that neither overflows nor underflows, and its sum over a group of threads.
#pragma once

#include "common/platform.cuh"
#include "params.h"

namespace raddle {

// The largest exponent whose power of two, and whose inverse, are normal numbers.
template <typename Real>
constexpr int kMaxExponent = sizeof(Real) == 4 ? 126 : 1022;

// 2^exponent, or 0 below the normal range.
template <typename Real>
RADDLE_DEVICE Real power_of_two(int exponent) {
  const int biased = max(exponent + kMaxExponent<Real> + 1, 0);
  if constexpr (sizeof(Real) == 4) {
    return __int_as_float(biased << 23);
  } else {
    return __hiloint2double(biased << 20, 0);
  }
}

// sum * 4^exponent. A NaN or an infinity among the values leaves a sum that is not finite.
template <typename Real>
struct Squares {
  Real sum;
  int exponent;

  static RADDLE_DEVICE Squares zero() { return {0, -kMaxExponent<Real>}; }

  // The exponent of the largest value.
  template <int kCount>
  static RADDLE_DEVICE int exponent_of(const Real (&values)[kCount]) {
    // A double's high word, read as an integer, orders magnitudes closely enough.
    int biased;
    if constexpr (sizeof(Real) == 4) {
      float largest = 0;
#pragma unroll
      for (float value : values) largest = fmaxf(largest, fabsf(value));
      biased = __float_as_int(largest) >> 23;
    } else {
      int largest = 0;
#pragma unroll
      for (double value : values) largest = max(largest, __double2hiint(value) & 0x7fffffff);
      biased = largest >> 20;
    }
    constexpr int kLimit = kMaxExponent<Real>;
    return min(max(biased - kLimit - 1, -kLimit), kLimit);
  }

  template <int kCount>
  static RADDLE_DEVICE Squares of(const Real (&values)[kCount]) {
    const int exponent = exponent_of(values);
    const Real shrink = power_of_two<Real>(-exponent);
    Real sums[2] = {0, 0};
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i % 2] += (values[i] * shrink) * (values[i] * shrink);
    return {sums[0] + sums[1], exponent};
  }

  // Whether a row with this sum has a state.
  RADDLE_DEVICE bool is_norm() const { return sum > 0 && isfinite(sum); }

  RADDLE_DEVICE Squares of_lane(int mask) const {
    return {shuffle_xor(sum, mask), shuffle_xor(exponent, mask)};
  }

  RADDLE_DEVICE Real sum_at(int larger_exponent) const {
    return sum * power_of_two<Real>(2 * (exponent - larger_exponent));
  }

  // One side is scaled by exactly 1, so the order of the two does not change the bits.
  RADDLE_DEVICE Squares plus(Squares other) const {
    const int larger = max(exponent, other.exponent);
    return {sum_at(larger) + other.sum_at(larger), larger};
  }
};

// The sum over each aligned run of `lanes` lanes, a power of two up to the wave, in all of them.
template <typename Sum>
RADDLE_DEVICE Sum sum_over_lanes(Sum own, int lanes) {
  for (int mask = 1; mask < lanes; mask *= 2) own = own.plus(own.of_lane(mask));
  return own;
}

// The same for runs of up to the whole block. Calls on one `waves` need a barrier between them.
template <typename Sum>
RADDLE_DEVICE Sum sum_over_threads(Sum own, int threads, Sum *waves) {
  own = sum_over_lanes(own, min(threads, kWave));
  if (threads <= kWave) return own;
  const int wave = threadIdx.x / kWave, lane = threadIdx.x % kWave, count = threads / kWave;
  if (lane == 0) waves[wave] = own;
  __syncthreads();
  return sum_over_lanes(waves[(wave & -count) + (lane & (count - 1))], count);
}

constexpr int kMaxWaves = AMPLITUDE_MAX_THREADS / kWave;

}  // namespace raddle
