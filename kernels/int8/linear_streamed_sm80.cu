// A layer of few rows, bound by reading the weights.
//
// The operands are swapped, so that the weights are the wide side of `mma`. A block has a narrow
// tile, so that there are blocks for every multiprocessor, and its warps take turns along k. On
// Hopper, the blocks of a cluster may divide k further. Both operands go straight from memory to
// fragments: a sum does not care in which order its terms come, so a lane takes 16 neighbours.
#include "common/mma_sm80.cuh"
#include "int8/finish.cuh"

namespace raddle {

constexpr int kWarps = LINEAR_STREAMED_THREADS / kWave;
// The terms in one vector from each of the four lanes that share a row.
constexpr unsigned kSpan = 64, kSpans = LINEAR_STEP / kSpan;

// A lane's rows of one operand: one of each eight. Those past the end repeat the last.
template <int kCount>
struct LaneRows {
  const char *starts[kCount];

  RADDLE_DEVICE LaneRows(const ByteRows &rows, unsigned first) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      starts[i] = row_of(rows, min(first + 8 * i + threadIdx.x % kWave / 4, rows.count - 1));
    }
  }

  RADDLE_DEVICE void load(uint4 (&vectors)[kCount], unsigned term, unsigned end) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) vectors[i] = load_once(starts[i] + term, term < end);
  }

  RADDLE_DEVICE void gather(uint4 (&vectors)[kCount], unsigned term, unsigned end) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) vectors[i] = {gather_word(starts[i], 1, term, end)};
  }
};

template <int kRows, int kColumns>
struct Streamed {
  static constexpr int kXs = kRows / 8, kWs = kColumns / 8;
  // The padding spreads a fragment over the banks.
  using Partial = int[kRows][kColumns + 4];

  int sums[kWs / 2][kXs][4] = {};

  template <typename X, typename W>
  RADDLE_DEVICE void multiply(const uint4 (&x)[kXs], const uint4 (&w)[kWs]) {
#pragma unroll
    for (int i = 0; i < kWs / 2; ++i) {
      const uint4 upper = w[2 * i], lower = w[2 * i + 1];
#pragma unroll
      for (int j = 0; j < kXs; ++j) {
        multiply_add(sums[i][j], W(), {upper.x, lower.x, upper.y, lower.y}, X(), x[j].x, x[j].y);
        multiply_add(sums[i][j], W(), {upper.z, lower.z, upper.w, lower.w}, X(), x[j].z, x[j].w);
      }
    }
  }

  // Adds the warp's steps among the terms from `begin` up to `end`.
  RADDLE_DEVICE void add(const LinearParams &p, Corner corner, unsigned begin, unsigned end) {
    const unsigned warp = threadIdx.x / kWave, place = threadIdx.x % 4;
    const unsigned whole = end / 16 * 16;
    const LaneRows<kXs> x_rows(p.x, corner.row);
    const LaneRows<kWs> w_rows(p.w, corner.column);
    uint4 x[kSpans][kXs], w[kSpans][kWs];
#pragma unroll 1
    for (unsigned step = begin + warp * LINEAR_STEP; step < whole; step += kWarps * LINEAR_STEP) {
#pragma unroll
      for (int i = 0; i < kSpans; ++i) w_rows.load(w[i], step + i * kSpan + 16 * place, whole);
      if (p.has_fixed_weights) await_previous_kernel();
#pragma unroll
      for (int i = 0; i < kSpans; ++i) x_rows.load(x[i], step + i * kSpan + 16 * place, whole);
      // The branch also keeps every load ahead of the first product.
      with_signs(p, [&](auto of_x, auto of_w) {
#pragma unroll
        for (int i = 0; i < kSpans; ++i) multiply<decltype(of_x), decltype(of_w)>(x[i], w[i]);
      });
    }
    await_previous_kernel();
    if (whole < end && begin < end && warp == kWarps - 1) {
      w_rows.gather(w[0], whole + 4 * place, end);
      x_rows.gather(x[0], whole + 4 * place, end);
      with_signs(
          p, [&](auto of_x, auto of_w) { multiply<decltype(of_x), decltype(of_w)>(x[0], w[0]); });
    }
  }

  RADDLE_DEVICE void store(Partial &partial) const {
    const unsigned lane = threadIdx.x % kWave;
#pragma unroll
    for (int i = 0; i < kWs / 2 * kXs * 4; ++i) {
      const int column = i / 4 / kXs, row = i / 4 % kXs;
      partial[8 * row + lane % 4 * 2 + i % 2][16 * column + lane / 4 + i % 4 / 2 * 8] =
          sums[column][row][i % 4];
    }
  }
};

RADDLE_DEVICE void add_quad(int4 &sums, const int4 *more) {
  const int4 quad = *more;
  sums = {sums.x + quad.x, sums.y + quad.y, sums.z + quad.z, sums.w + quad.w};
}

template <int kRows, int kColumns>
RADDLE_DEVICE void stream(const LinearParams &p) {
  using Warp = Streamed<kRows, kColumns>;
  static_assert(kRows * kColumns / 4 <= kWarps * kWave && kColumns <= kWave, "one turn each");
  __shared__ __align__(16) typename Warp::Partial partials[kWarps];
  __shared__ Terms<kRows, kColumns> terms;
  const unsigned warp = threadIdx.x / kWave, lane = threadIdx.x % kWave;
  const unsigned tile = blockIdx.x / p.splits, rank = blockIdx.x % p.splits;
  const Corner corner{tile % p.row_tiles * kRows, tile / p.row_tiles * kColumns};
  const unsigned begin = rank * p.split_steps * LINEAR_STEP;
  const unsigned end = min(begin + p.split_steps * LINEAR_STEP, p.terms);

  if (!p.has_fixed_weights) await_previous_kernel();
  if (warp == blockDim.x / kWave - 1 && rank == 0) terms.load(p, corner, lane, kWave, true);
  if (warp < kWarps) {
    Warp own;
    own.add(p, corner, begin, end);
    own.store(partials[warp]);
  }
  __syncthreads();

  const unsigned row = threadIdx.x / (kColumns / 4), column = threadIdx.x % (kColumns / 4) * 4;
  const auto quad = [&](int of) { return reinterpret_cast<int4 *>(&partials[of][row][column]); };
  int4 sums = {};
  if (row < kRows) {
#pragma unroll
    for (int i = 0; i < kWarps; ++i) add_quad(sums, quad(i));
  }
  if (p.splits > 1) {
    if (row < kRows) *quad(0) = sums;
    cluster_sync();
    if (row < kRows && rank == 0) {
#pragma unroll 4
      for (unsigned i = 1; i < p.splits; ++i) add_quad(sums, in_block(quad(0), i));
    }
  }
  if (row < kRows && rank == 0) write_quad(p, terms, row, column, sums);
  if (p.splits > 1) {
    cluster_release();
    cluster_leave();
  }
}

#define RADDLE_STREAMED(rows, columns)                                                             \
  RADDLE_KERNEL(LINEAR_STREAMED_THREADS + (rows + columns <= LINEAR_STREAMED_LIGHT_SIDES) * kWave, \
                2)                                                                                 \
  linear_streamed_##rows##x##columns(RADDLE_PARAMS(LinearParams) p) { stream<rows, columns>(p); }

RADDLE_STREAMED(8, 16)
RADDLE_STREAMED(16, 16)
RADDLE_STREAMED(32, 16)
RADDLE_STREAMED(8, 32)
RADDLE_STREAMED(16, 32)
RADDLE_STREAMED(32, 32)

}  // namespace raddle
