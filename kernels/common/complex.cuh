// Complex numbers, and their accesses to memory.
#pragma once

#include <type_traits>

#include "common/platform.cuh"

namespace raddle {

template <typename Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;

  template <typename Other>
  RADDLE_DEVICE explicit operator Complex<Other>() const {
    return {Other(re), Other(im)};
  }

  RADDLE_DEVICE Complex conjugate() const { return {re, -im}; }
  RADDLE_DEVICE Real squared_size() const { return re * re + im * im; }

  RADDLE_DEVICE Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  RADDLE_DEVICE Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
  RADDLE_DEVICE Complex operator*(Real factor) const { return {re * factor, im * factor}; }

  RADDLE_DEVICE Complex operator*(Complex b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }

  // Adds conjugate(a) * b.
  RADDLE_DEVICE void add_inner(Complex a, Complex b) {
    re = fma(a.re, b.re, fma(a.im, b.im, re));
    im = fma(a.re, b.im, fma(-a.im, b.re, im));
  }
};

// The address is aligned to the whole number.
template <typename Real>
RADDLE_DEVICE void store_streaming(Complex<Real> *address, Complex<Real> value) {
  using Pair = std::conditional_t<sizeof(Real) == 4, float2, double2>;
  store_streaming(reinterpret_cast<Pair *>(address), Pair{value.re, value.im});
}

}  // namespace raddle
