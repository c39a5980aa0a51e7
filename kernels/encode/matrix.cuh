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

// The columns `first`, `first + step` and so on, as they lie in memory. Those past the width are
// zero. Nothing waits for the reads until `convert`, so those of two matrices can overlap.
template <int kCount>
struct RawNumbers {
  uint64_t parts[kCount][2] = {};

  RADDLE_DEVICE RawNumbers(const Matrix &matrix, int64_t row, int64_t first, int step) {
    const int given = min(matrix.width - first, int64_t(kCount) * step) * (first < matrix.width);
    const char *address = at(matrix.view, row, first);
    const int64_t between = step * matrix.view.strides[1];
    with_type(matrix.element, [&](auto type) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const auto *bits = reinterpret_cast<const BitsOf<decltype(type)> *>(address + i * between);
        if (i * step < given) parts[i][0] = bits[0];
        if (i * step < given && matrix.complex) parts[i][1] = bits[1];
      }
    });
  }

  RADDLE_DEVICE void convert(Element element, Complex<double> (&numbers)[kCount]) const {
    with_type(element, [&](auto type) {
      const auto value = [](uint64_t bits) {
        decltype(type) typed;
        memcpy(&typed, &bits, sizeof typed);
        return double(native(typed));
      };
#pragma unroll
      for (int i = 0; i < kCount; ++i) numbers[i] = {value(parts[i][0]), value(parts[i][1])};
    });
  }
};

// Real numbers within the width, after the scale and the offset.
template <int kCount>
RADDLE_DEVICE void load_features(const Data &data, int64_t row, const int64_t (&columns)[kCount],
                                 double (&values)[kCount]) {
  with_type(data.matrix.element, [&](auto type) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      values[i] = native(*at<const decltype(type)>(data.matrix.view, row, columns[i]));
    }
  });
#pragma unroll
  for (double &value : values) value = scaled_and_offset(value, data.scale, data.offset);
}

RADDLE_DEVICE double load_feature(const Data &data, int64_t row, int64_t column) {
  double value[1];
  load_features(data, row, {column}, value);
  return value[0];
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
