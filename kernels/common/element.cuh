// Elements whose type is known only when a kernel runs.
#pragma once

#include <type_traits>

#include "common/platform.cuh"
#include "params.h"

namespace raddle {

// Calls `use` with a value of the type.
template <typename Use>
RADDLE_DEVICE void with_type(Element type, Use use) {
  switch (type) {
    case Element::I8:
      return use(int8_t());
    case Element::I16:
      return use(int16_t());
    case Element::I32:
      return use(int32_t());
    case Element::I64:
      return use(int64_t());
    case Element::U8:
      return use(uint8_t());
    case Element::U16:
      return use(uint16_t());
    case Element::U32:
      return use(uint32_t());
    case Element::U64:
      return use(uint64_t());
    case Element::F16:
      return use(Half());
    case Element::BF16:
      return use(BFloat16());
    case Element::F32:
      return use(float());
    default:
      return use(double());
  }
}

// The unsigned integer of the same size.
template <typename T>
using BitsOf =
    std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
                       std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

// The value in a type that the language converts.
template <typename T>
RADDLE_DEVICE T native(T value) {
  return value;
}

RADDLE_DEVICE float native(Half value) { return value; }
RADDLE_DEVICE float native(BFloat16 value) { return value; }

// `type` is a floating one.
RADDLE_DEVICE void store_double(char *address, Element type, double value) {
  if (type == Element::F32) {
    *reinterpret_cast<float *>(address) = float(value);
  } else if (type == Element::F64) {
    *reinterpret_cast<double *>(address) = value;
  } else if (type == Element::F16) {
    *reinterpret_cast<Half *>(address) = Half(value);
  } else {
    *reinterpret_cast<BFloat16 *>(address) = BFloat16(value);
  }
}

}  // namespace raddle
