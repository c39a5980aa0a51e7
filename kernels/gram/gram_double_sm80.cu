// Gram matrices of f64 states on tensor cores, which bound it.
//
// A complex product takes three real ones. With a = p + iq and b = r + is, the real part of
// conjugate(a) * b is pr + qs, and its imaginary part is (p - q)(r + s) - pr + qs.
//
// A block copies chunks of its 128 + 64 rows into a ring of stages. A warp holds 32 x 32 entries.
#include "gram/chunks.cuh"
#include "gram/fragments.cuh"

namespace raddle {

constexpr int kRows = GRAM_DOUBLE_ROWS, kColumns = GRAM_DOUBLE_COLUMNS, kWarpSide = 32;
constexpr int kDown = kWarpSide / 16, kAcross = kWarpSide / 8;
constexpr int kStages = 4;
using DoubleStage = Stage<kRows, kColumns>;
static_assert(kStages * DoubleStage::kBytes == GRAM_DOUBLE_SHARED_BYTES, "the host asks for them");
// Chunks whose like terms can be added in f64 and drift by no more than 1e-13.
constexpr int kPeriod = 256;

// pr, qs and (p - q)(r + s) for each 16 x 8 entries.
using Products = double[kDown * kAcross * 3][4];

// The lane's term of a step, in 8 rows from `row` on. Any four of a chunk's eight amplitudes may
// make a step, and every other one keeps the banks apart.
template <int kSideRows>
RADDLE_DEVICE Complex<double> load_term(Chunk<kSideRows> chunk, unsigned row, int step) {
  const unsigned lane = threadIdx.x % kWave;
  const uint4 bits = load_vector(chunk.step(chunk.vector(lane / 4, 2 * (lane % 4)), row, step));
  return {__hiloint2double(bits.y, bits.x), __hiloint2double(bits.w, bits.z)};
}

RADDLE_DEVICE void add_step(Products &products, DoubleStage stage, int step, int row, int column) {
  Complex<double> b[kAcross];
#pragma unroll
  for (int i = 0; i < kAcross; ++i) b[i] = load_term(stage.b(), column + 8 * i, step);
#pragma unroll
  for (int down = 0; down < kDown; ++down) {
    const auto upper = load_term(stage.a(), row + 16 * down, step);
    const auto lower = load_term(stage.a(), row + 16 * down + 8, step);
#pragma unroll
    for (int i = 0; i < kAcross; ++i) {
      auto *three = products + 3 * (down * kAcross + i);
      multiply_add(three[0], upper.re, lower.re, b[i].re);
      multiply_add(three[1], upper.im, lower.im, b[i].im);
      multiply_add(three[2], upper.re - upper.im, lower.re - lower.im, b[i].re + b[i].im);
    }
  }
}

RADDLE_KERNEL(GRAM_THREADS, 1) gram_double(RADDLE_PARAMS(GramParams) p) {
  extern __shared__ __align__(1024) char shared[];
  const DoubleStage stages{shared_address(shared)};
  const GramUnit unit(p);
  const unsigned warp = shuffle<kWave>(threadIdx.x / kWave, 0);
  const int warp_row = warp % 4 * kWarpSide, warp_column = warp / 4 * kWarpSide;
  const bool is_wanted = unit.wants(warp_row, warp_column, kWarpSide);
  UnitCopy<double, GRAM_THREADS, kRows, kColumns> copy(unit);
  const auto start = [&](unsigned chunk) { copy.start(stages[chunk % kStages], chunk); };

  await_previous_kernel();
#pragma unroll 1
  for (int chunk = 0; chunk < kStages - 1; ++chunk) start(chunk);
  Products products = {};
  sum_chunks<kPeriod>(products, copy.chunks.count, [&](unsigned chunk) {
    await_copies<kStages - 2>();
    __syncthreads();
    // The two warps that share a tensor core copy at different times, so that one keeps it busy.
    if (warp >= 4) start(chunk + kStages - 1);
    if (is_wanted) {
      add_step(products, stages[chunk % kStages], 0, warp_row, warp_column);
      add_step(products, stages[chunk % kStages], 1, warp_row, warp_column);
    }
    if (warp < 4) start(chunk + kStages - 1);
  });

  finish_fragments<kDown, kAcross>(unit, warp_row, warp_column, [&](int fragment, int i) {
    const auto *three = products + 3 * fragment;
    return Complex<double>{three[0][i] + three[1][i], three[2][i] - three[0][i] + three[1][i]};
  });
}

}  // namespace raddle
