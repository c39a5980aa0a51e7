// What becomes of a row that has no state.
#pragma once

#include "common/complex.cuh"
#include "common/report.cuh"

namespace raddle {

// One thread calls it for each bad row.
RADDLE_DEVICE void record_bad_row(const BadRowPolicy &policy, int64_t row, Reason reason) {
  if (policy.ground_state) {
    report_replaced_row(policy.reporter);
  } else {
    report_bad_row(policy.reporter, row, reason);
  }
}

// What stands for one of the row's amplitudes, or for an element of its gradient.
template <typename Real>
RADDLE_DEVICE Complex<Real> substitute(const BadRowPolicy &policy, bool is_first_amplitude) {
  if (policy.ground_state) return {Real(is_first_amplitude), 0};
  return {Real(NAN), Real(NAN)};
}

}  // namespace raddle
