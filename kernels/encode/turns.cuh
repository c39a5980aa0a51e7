// Angles as integer fractions of a turn. Their sums are exact and wrap round by themselves, however
// large the angles are.
#pragma once

#include "common/complex.cuh"

namespace raddle {

// 2^32 or 2^64 is a whole turn.
template <typename Real>
using Turns = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

constexpr double kPi = 3.14159265358979323846;

// Half of a finite angle. The product's rounding error is kept, so large angles lose nothing more.
RADDLE_DEVICE uint64_t half_in_turns(double radians) {
  constexpr double kHigh = 0x1.45f306dc9c883p-4, kLow = -0x1.6b01ec5417056p-58;  // 1 / (4 pi)
  const double high = __dmul_rn(radians, kHigh);
  const double low = fma(radians, kLow, fma(radians, kHigh, -high));
  return uint64_t(int64_t((high - rint(high) + (low - rint(low))) * 0x1p62)) << 2;
}

// `size` times the unit at this angle. It is taken from the nearest half turn, so the hardware's
// error has no mean, which a transform would pile into one amplitude.
RADDLE_DEVICE Complex<float> polar(float size, uint32_t turns) {
  Complex<float> unit;
  fast_sincos(float(int32_t(turns << 1)) * float(kPi * 0x1p-32), unit.im, unit.re);
  return unit * __uint_as_float(__float_as_uint(size) ^ ((turns ^ turns << 1) & 1u << 31));
}

// The sum over i from 0 to `kTerms` - 1 of (-square)^i / (kFirst + 2 i)!, given 1 / kFirst!.
template <int kFirst, int kTerms>
RADDLE_DEVICE double alternating_series(double square, double first) {
  if constexpr (kTerms == 1) {
    return first;
  } else {
    const double next = -first / ((kFirst + 1) * (kFirst + 2));
    return fma(alternating_series<kFirst + 2, kTerms - 1>(square, next), square, first);
  }
}

// The same by Taylor series about the nearest quarter turn, which the top bits name.
RADDLE_DEVICE Complex<double> polar(double size, uint64_t turns) {
  const unsigned quarter = (unsigned(turns >> 32) + (1u << 29)) >> 30;
  const double angle = double(int64_t(turns << 2)) * (kPi * 0x1p-65), square = angle * angle;
  const double c = alternating_series<0, 8>(square, 1) * size;
  const double s = alternating_series<1, 8>(square, 1) * angle * size;
  const auto flipped = [](double value, unsigned if_bit_1) {
    return __hiloint2double(__double2hiint(value) ^ (if_bit_1 >> 1 << 31), __double2loint(value));
  };
  return {flipped(quarter & 1 ? s : c, quarter + 1), flipped(quarter & 1 ? c : s, quarter)};
}

// Order makes no difference to these sums. Shared memory adds 32 bits at a time.
RADDLE_DEVICE void add_turns(uint32_t &sum, uint64_t turns) {
  if (turns != 0) atomicAdd(&sum, uint32_t((turns + (1u << 31)) >> 32));
}

RADDLE_DEVICE void add_turns(uint64_t &sum, uint64_t turns) {
  if (turns == 0) return;
  auto *halves = reinterpret_cast<uint32_t *>(&sum);
  const bool carry = atomicAdd(&halves[0], uint32_t(turns)) > ~uint32_t(turns);
  atomicAdd(&halves[1], uint32_t(turns >> 32) + carry);
}

}  // namespace raddle
