// A thread's running sums, which fill its registers, with their bank in its local memory.
#pragma once

#include "gram/tile.cuh"

namespace raddle {

// Calls step(chunk) for each of `chunks`, which adds to `sums`, and banks those after every
// `kPeriod` chunks. A sum that is no longer than that never touches memory.
template <int kPeriod, typename Real, int kCount, typename Step>
RADDLE_DEVICE void sum_chunks(Real (&sums)[kCount][4], unsigned chunks, Step step) {
  Real storage[kCount][4];
  auto *banked = storage;
  // Once its address is hidden, the array cannot take registers.
  asm("" : "+l"(banked));
  const auto for_each = [&](auto use) {
#pragma unroll
    for (int i = 0; i < 4 * kCount; ++i) use(banked[i / 4][i % 4], sums[i / 4][i % 4]);
  };
  if (chunks > kPeriod) for_each([](Real &held, Real &) { held = 0; });
#pragma unroll 1
  for (unsigned chunk = 0; chunk < chunks; ++chunk) {
    if (chunk % kPeriod == 0 && chunk > 0) for_each([](Real &held, Real &sum) { bank(held, sum); });
    step(chunk);
  }
  if (chunks > kPeriod) for_each([](Real &held, Real &sum) { sum += held; });
}

}  // namespace raddle
