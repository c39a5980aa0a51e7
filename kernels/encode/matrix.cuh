// Reading and writing rows of real or complex numbers, whatever their type and strides.
#pragma once

#include "common/complex.cuh"
#include "common/element.cuh"
#include "common/view.cuh"

namespace raddle {

// Rounded twice, as the CPU and NumPy do, so that all agree on which values cancel to zero.
RADDLE_DEVICE double scaled_and_offset(double value, double scale, double offset) {
  return __dadd_rn(__dmul_rn(value, scale), offset);
}

// The columns `first`, `first + step` and so on. Those past the width are zero.
template <typename Real, int kCount>
RADDLE_DEVICE void load_numbers(const Matrix &matrix, int64_t row, int64_t first, int step,
                                Complex<Real> (&numbers)[kCount]) {
  with_type(matrix.element, [&](auto type) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto *parts = at<const decltype(type)>(matrix.view, row, first + i * step);
      const bool given = first + i * step < matrix.width;
      numbers[i].re = given ? Real(native(parts[0])) : 0;
      numbers[i].im = given && matrix.complex ? Real(native(parts[1])) : 0;
    }
  });
}

// A real number within the width, after the scale and the offset.
RADDLE_DEVICE double load_feature(const Data &data, int64_t row, int64_t column) {
  double value;
  with_type(data.matrix.element, [&](auto type) {
    value = native(*at<const decltype(type)>(data.matrix.view, row, column));
  });
  return scaled_and_offset(value, data.scale, data.offset);
}

// The matrix's parts are of type `Real`. A real one takes the real part.
template <typename Real>
RADDLE_DEVICE void store_amplitude(const Matrix &matrix, char *address, Complex<Real> value) {
  if (matrix.paired) return store_streaming(reinterpret_cast<Complex<Real> *>(address), value);
  Real *parts = reinterpret_cast<Real *>(address);
  parts[0] = value.re;
  if (matrix.complex) parts[1] = value.im;
}

// The same for any floating type.
RADDLE_DEVICE void store_number(const Matrix &matrix, int64_t row, int64_t column,
                                Complex<double> value) {
  char *address = at(matrix.view, row, column);
  if (matrix.element == Element::F32)
    return store_amplitude(matrix, address, Complex<float>(value));
  if (matrix.element == Element::F64) return store_amplitude(matrix, address, value);
  store_double(address, matrix.element, value.re);
}

}  // namespace raddle
