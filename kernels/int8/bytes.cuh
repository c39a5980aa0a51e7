// 8-bit rows, and the numbers that scale them.
#pragma once

#include <type_traits>

#include "common/element.cuh"

namespace raddle {

// Calls `use` with a value of x's type and one of w's.
template <typename Use>
RADDLE_DEVICE void with_signs(const LinearParams &p, Use use) {
  if (p.x.is_unsigned) {
    p.w.is_unsigned ? use(uint8_t(), uint8_t()) : use(uint8_t(), int8_t());
  } else {
    p.w.is_unsigned ? use(int8_t(), uint8_t()) : use(int8_t(), int8_t());
  }
}

RADDLE_DEVICE const char *row_of(const ByteRows &rows, unsigned row) {
  return reinterpret_cast<const char *>(rows.address + row * rows.row_stride);
}

// The four terms from `first` on, a byte at a time. Those from `end` on are 0, and are not read.
RADDLE_DEVICE uint32_t gather_word(const char *row, int64_t stride, unsigned first, unsigned end) {
  uint32_t word = 0;
#pragma unroll
  for (unsigned i = 0; i < 4; ++i) {
    if (first + i < end) word |= uint32_t(uint8_t(row[(first + i) * stride])) << 8 * i;
  }
  return word;
}

// A zero point that a float32 rounds is far outside 8 bits either way. It is called, not inlined,
// to keep a dozen types out of the usual one's way.
static __device__ __noinline__ float converted(const char *address, Element element) {
  float value;
  with_type(element, [&](auto type) {
    value = float(native(*reinterpret_cast<const decltype(type) *>(address)));
  });
  return value;
}

// A float32 is not touched until it is used, so several such loads overlap.
RADDLE_DEVICE float number(const Numbers &numbers, unsigned index) {
  if (numbers.address == 0) return numbers.constant;
  const char *address = reinterpret_cast<const char *>(numbers.address + index * numbers.stride);
  if (numbers.element == Element::F32) return *reinterpret_cast<const float *>(address);
  return converted(address, numbers.element);
}

RADDLE_DEVICE bool is_zero_point(float zero, bool is_unsigned) {
  return is_unsigned ? zero >= 0 && zero <= 255 : zero >= -128 && zero <= 127;
}

constexpr float kLeastNormal = 0x1p-126f;

RADDLE_DEVICE bool is_divisor(float scale) {
  return fabsf(scale) >= kLeastNormal && fabsf(scale) < INFINITY;
}

// 1 / scale to about 45 bits, so that a quotient which float32 holds, as it does a tie, comes out
// exactly. Both parts have one sign, which keeps an infinity from becoming NaN.
struct Inverse {
  float high, low;

  static RADDLE_DEVICE Inverse of(float scale) {
    const float rounded = 1.0f / scale, high = rounded * (1.0f - 0x1p-22f);
    return {high, fmaf(-scale, high, 1.0f) * rounded};
  }

  RADDLE_DEVICE float times(float value) const { return fmaf(value, high, value * low); }
};

// round_half_even(value) + zero, wherever that is near 8 bits. Adding `zero` first would move ties.
RADDLE_DEVICE float rounded_plus(float value, float zero) {
  constexpr float kUnitsOnly = 0x1.8p23f;
  return (value + kUnitsOnly) - (kUnitsOnly - zero);
}

}  // namespace raddle
