// What is said of a row once its sum of squares is known.
#pragma once

#include "common/element.cuh"
#include "common/view.cuh"
#include "encode/bad_rows.cuh"
#include "encode/squares.cuh"

namespace raddle {

// One thread calls it for each row. It writes the norm if there is a place, and records a bad row.
template <typename Real>
RADDLE_DEVICE void describe_row(const Matrix &norms, const BadRowPolicy &policy, int64_t row,
                                Squares<Real> total) {
  if (norms.view.address != 0) {
    const double root = isfinite(total.sum) ? sqrt(total.sum) : Real(NAN);
    store_double(at(norms.view, row), norms.element, root * power_of_two<double>(total.exponent));
  }
  if (total.is_norm()) return;
  record_bad_row(policy, row, total.sum == 0 ? Reason::ZeroNorm : Reason::NotFinite);
}

}  // namespace raddle
