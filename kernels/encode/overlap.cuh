// The norms of two rows and their inner product, in f64, without overflow or underflow.
#pragma once

#include "common/complex.cuh"
#include "encode/squares.cuh"

namespace raddle {

struct Overlap {
  Squares<double> a, b;
  Complex<double> inner;  // <a|b> over 2^(a.exponent + b.exponent)

  static RADDLE_DEVICE Overlap zero() {
    return {Squares<double>::zero(), Squares<double>::zero(), {0, 0}};
  }

  // All three sums are made alike, so that a row's fidelity with itself is exactly 1.
  template <int kCount>
  static RADDLE_DEVICE Overlap of(const Complex<double> (&a)[kCount],
                                  const Complex<double> (&b)[kCount]) {
    const int a_exponent = exponent_of(a), b_exponent = exponent_of(b);
    Complex<double> aa = {}, bb = {}, ab = {};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto left = a[i] * power_of_two<double>(-a_exponent);
      const auto right = b[i] * power_of_two<double>(-b_exponent);
      aa.add_inner(left, left);
      bb.add_inner(right, right);
      ab.add_inner(left, right);
    }
    return {{aa.re, a_exponent}, {bb.re, b_exponent}, ab};
  }

  RADDLE_DEVICE Overlap plus(Overlap other) const {
    const auto both_a = a.plus(other.a), both_b = b.plus(other.b);
    const int exponent = both_a.exponent + both_b.exponent;
    return {both_a, both_b, inner_at(exponent) + other.inner_at(exponent)};
  }

  RADDLE_DEVICE Overlap of_lane(int mask) const {
    return {a.of_lane(mask),
            b.of_lane(mask),
            {shuffle_xor(inner.re, mask), shuffle_xor(inner.im, mask)}};
  }

 private:
  RADDLE_DEVICE Complex<double> inner_at(int larger_exponent) const {
    return inner * power_of_two<double>(a.exponent + b.exponent - larger_exponent);
  }

  template <int kCount>
  static RADDLE_DEVICE int exponent_of(const Complex<double> (&numbers)[kCount]) {
    double parts[2 * kCount];
    memcpy(parts, numbers, sizeof parts);
    return Squares<double>::exponent_of(parts);
  }
};

static_assert(sizeof(Overlap) == OVERLAP_BYTES, "the host sizes the workspace by it");

// A shard's sum goes to one of the three parts that src/ops/encode/shard.rs describes.
RADDLE_DEVICE int exponent_of_part(int part) {
  return part == 0 ? -SMALL_EXPONENT : part == 1 ? 0 : LARGE_EXPONENT;
}

RADDLE_DEVICE double part_of(Squares<double> squares, int part) {
  const int home = (squares.exponent >= SMALL_BELOW) + (squares.exponent >= LARGE_FROM);
  return part == home ? scalbn(squares.sum, 2 * (squares.exponent - exponent_of_part(part))) : 0;
}

RADDLE_DEVICE Squares<double> from_part(double sum, int part) {
  constexpr int kLimit = kMaxExponent<double>;
  if (sum == 0 || !isfinite(sum)) return {sum, -kLimit};
  const int exponent = min(max(exponent_of_part(part) + ilogb(sum) / 2, -kLimit), kLimit);
  return {scalbn(sum, 2 * (exponent_of_part(part) - exponent)), exponent};
}

}  // namespace raddle
