// Entries that a warp sums in the fragments of tensor cores, which fill its registers.
#pragma once

#include "gram/tile.cuh"

namespace raddle {

// Calls step(chunk) for each of `chunks`, which adds to `sums`, and banks those after every
// `kPeriod` chunks, in the thread's local memory. A sum that is no longer than that never touches
// memory.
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

// Finishes `kDown` x `kAcross` fragments of 16 x 8 entries, from this row and column of the tile
// on. inner(fragment, i) is the thread's inner product number i in one of them, counted row by row.
template <int kDown, int kAcross, typename Inner>
RADDLE_DEVICE void finish_fragments(const GramUnit &unit, int warp_row, int warp_column,
                                    Inner inner) {
  using Real = decltype(inner(0, 0).re);
  const GramParams &p = unit.p;
  const int lane = threadIdx.x % kWave;
  const int own_row = warp_row + lane / 4, own_column = warp_column + lane % 4 * 2;
  const auto for_pairs = [&](auto use) {
#pragma unroll
    for (int i = 0; i < 2 * kDown * kAcross; ++i) {
      const int fragment = i / 2, lower = i % 2;
      use(fragment / kAcross * 16 + lower * 8, fragment % kAcross * 8, inner(fragment, 2 * lower),
          inner(fragment, 2 * lower + 1));
    }
  };
  const int last_row = warp_row + 16 * kDown - 1, last_column = warp_column + 8 * kAcross - 1;
  const bool is_inside = unit.wants(last_row, last_column) && unit.wants(last_row, warp_column, 0);
  if (!is_inside || unit.is_split() || p.output.view.strides[1] != sizeof(Real)) {
    return for_pairs([&](int row, int column, Complex<Real> left, Complex<Real> right) {
      unit.finish(own_row + row, own_column + column, left);
      unit.finish(own_row + row, own_column + column + 1, right);
    });
  }
  // Every entry is wanted and off the diagonal, and the rows are dense.
  const int64_t i = unit.first_row + own_row, j = unit.first_column + own_column;
  const int64_t down = p.output.view.strides[0] / int(sizeof(Real));
  Real *direct = at<Real>(p.output.view, i, j), *mirror = at<Real>(p.output.view, j, i);
  const bool is_paired = down % 2 == 0 && p.output.view.address % (2 * sizeof(Real)) == 0;
  for_pairs([&](int row, int column, Complex<Real> left, Complex<Real> right) {
    const Real first = entry_of(unit.of_states(left).squared_size());
    const Real second = entry_of(unit.of_states(right).squared_size());
    Real *target = direct + row * down + column;
    if (is_paired) {
      *reinterpret_cast<Complex<Real> *>(target) = {first, second};
    } else {
      target[0] = first, target[1] = second;
    }
    if (p.symmetric)
      mirror[column * down + row] = first, mirror[(column + 1) * down + row] = second;
  });
}

}  // namespace raddle
