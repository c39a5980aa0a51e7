// The numbers that turn a tile's sums into its output, gathered in shared memory.
//
// With s the sum of the raw bytes' products, the sum that a layer means is
//   s - x_zero * (sum of w's row) - w_zero * (sum of x's row - k * x_zero).
// Its steps may wrap round, but the result fits. A bad row or channel has a scale of NaN.
#pragma once

#include "common/report.cuh"
#include "int8/bytes.cuh"

namespace raddle {

struct RowTerms {
  float scale;
  uint32_t zero, sum;
};

// Each holds two neighbouring channels, as a thread's sums do.
struct alignas(16) Affine {
  float scale[2], bias[2];
};

struct alignas(16) Offsets {
  uint32_t zero[2], sum[2];
};

// A tile's first row and column.
struct Corner {
  unsigned row, column;
};

// The rows of tiles that go through the columns together, so that both operands stay in L2.
constexpr unsigned kBandTiles = 16;

// Tile `index` of `rows` x `columns` tiles, counted down the columns of one band of rows after
// another.
RADDLE_DEVICE Corner banded(unsigned index, unsigned rows, unsigned columns, unsigned band) {
  const unsigned first = index / columns / band * band, height = min(band, rows - first);
  const unsigned within = index - first * columns;
  return {first + within % height, within / height};
}

RADDLE_DEVICE uint32_t row_sum(uint64_t sums, unsigned row) {
  return sums == 0 ? 0 : reinterpret_cast<const uint32_t *>(sums)[row];
}

template <int kRows, int kColumns>
struct Terms {
  Affine affine[kColumns / 2];
  Offsets offsets[kColumns / 2];
  Inverse inverse[kColumns];
  float out_zero[kColumns];
  RowTerms rows[kRows];
  Corner corner;

  // `threads` threads call it, with `thread` counting from 0. What lies past the layer's edge
  // repeats its last row or channel. Of the blocks that share a tile, one `reports`. It awaits the
  // previous kernel before it reads what that may write.
  RADDLE_DEVICE void load(const LinearParams &p, Corner at, unsigned thread, unsigned threads,
                          bool reports) {
    if (thread == 0) corner = at;
    if (!p.has_fixed_channels) await_previous_kernel();
#pragma unroll 1
    for (unsigned i = thread; i < kColumns; i += threads) {
      const bool is_good = load_column(p, i, min(at.column + i, p.w.count - 1));
      if (!is_good && reports && at.row == 0 && at.column + i < p.w.count) {
        report_bad_row(p.reporter, at.column + i, Reason::BadChannel);
      }
    }
    await_previous_kernel();
#pragma unroll 1
    for (unsigned i = thread; i < kRows; i += threads) {
      const bool is_good = load_row(p, i, min(at.row + i, p.x.count - 1));
      if (!is_good && reports && at.column == 0 && at.row + i < p.x.count) {
        report_bad_row(p.reporter, at.row + i, Reason::BadScaling);
      }
    }
  }

 private:
  RADDLE_DEVICE bool load_column(const LinearParams &p, unsigned i, unsigned column) {
    const uint32_t sum = row_sum(p.w_sums, column);
    const float scale = number(p.w_scale, column), bias = number(p.bias, column);
    const float zero = number(p.w_zero, column), divisor = number(p.out_scale, column);
    const float shift = number(p.out_zero, column);
    const bool is_good = is_zero_point(zero, p.w.is_unsigned) && is_divisor(divisor) &&
                         is_zero_point(shift, p.out_element == Element::U8);
    affine[i / 2].scale[i % 2] = is_good ? scale : NAN;
    affine[i / 2].bias[i % 2] = bias;
    offsets[i / 2].zero[i % 2] = is_good ? int(zero) : 0;
    offsets[i / 2].sum[i % 2] = sum;
    inverse[i] = Inverse::of(divisor);
    out_zero[i] = shift;
    return is_good;
  }

  RADDLE_DEVICE bool load_row(const LinearParams &p, unsigned i, unsigned row) {
    const uint32_t sum = row_sum(p.x_sums, row);
    const float scale = number(p.x_scale, row), mark = number(p.spoiled, row);
    const float given = number(p.x_zero, row);
    const bool is_good = is_zero_point(given, p.x.is_unsigned);
    const uint32_t zero = is_good ? int(given) : 0;
    rows[i] = {is_good && mark == mark ? scale : NAN, zero, sum - p.terms * zero};
    return is_good;
  }
};

}  // namespace raddle
