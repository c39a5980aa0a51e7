// Gram matrices of f64 states on tensor cores, which bound it.
//
// A complex product takes three real ones. With a = p + iq and b = r + is, the real part of
// conjugate(a) * b is pr + qs, and its imaginary part is (p - q)(r + s) - pr + qs.
//
// A block copies chunks of its 128 + 64 rows into a ring of stages. A warp holds 32 x 32 entries.
#include "common/tile.cuh"
#include "gram/long_sums.cuh"

namespace raddle {

constexpr int kRows = GRAM_DOUBLE_ROWS, kColumns = GRAM_DOUBLE_COLUMNS, kWarpSide = 32;
constexpr int kDown = kWarpSide / 16, kAcross = kWarpSide / 8;
// A stage's row is eight vectors, and each is one amplitude.
constexpr int kChunk = 8, kStages = 4;
using Stage = SharedTile<kRows + kColumns, kChunk * kVector>;
static_assert(kStages * Stage::kBytes == GRAM_DOUBLE_SHARED_BYTES, "the host asks for the ring");
// Chunks whose like terms can be added in f64 and drift by no more than 1e-13.
constexpr int kPeriod = 256;

// A thread's share of a chunk of one side: one amplitude, in rows that are 32 apart.
template <int kSideRows, int kFirstRow>
struct Copy {
  static constexpr int kApart = GRAM_THREADS / kChunk;

  const Matrix &matrix;
  const char *next;
  int rows;  // from this thread's first on

  RADDLE_DEVICE Copy(const Matrix &matrix, int64_t tile_row, int tile_rows, int64_t begin)
      : matrix(matrix),
        next(at(matrix.view, tile_row + threadIdx.x / kChunk, begin + threadIdx.x % kChunk)),
        rows(tile_rows - threadIdx.x / kChunk) {}

  RADDLE_DEVICE void start(Stage stage, bool is_aligned, bool has_column) {
    const uint32_t first = stage.vector(kFirstRow + threadIdx.x / kChunk, threadIdx.x % kChunk);
    const int64_t down = kApart * matrix.view.strides[0];
#pragma unroll
    for (int i = 0; i < kSideRows / kApart; ++i) {
      const uint32_t to = stage.step(first, i * kApart, 0);
      const bool given = has_column && i * kApart < rows;
      if (is_aligned) {
        copy_async(to, next + i * down, given);
      } else {
        copy_word_async(to, next + i * down, given);
        copy_word_async(to + 8, next + i * down + 8, given && matrix.complex);
      }
    }
    next += kChunk * matrix.view.strides[1];
  }
};

// pr, qs and (p - q)(r + s) for each 16 x 8 entries.
using Products = double[kDown * kAcross * 3][4];

RADDLE_DEVICE Complex<double> load_amplitude(uint32_t address) {
  const uint4 bits = load_vector(address);
  return {__hiloint2double(bits.y, bits.x), __hiloint2double(bits.w, bits.z)};
}

// Any four of a chunk's amplitudes may make a step. Every other one keeps the banks apart.
RADDLE_DEVICE void add_step(Products &products, Stage stage, int step, int row, int column) {
  const int lane = threadIdx.x % kWave;
  const uint32_t first = stage.vector(lane / 4, 2 * (lane % 4));
  Complex<double> b[kAcross];
#pragma unroll
  for (int i = 0; i < kAcross; ++i)
    b[i] = load_amplitude(stage.step(first, kRows + column + 8 * i, step));
#pragma unroll
  for (int down = 0; down < kDown; ++down) {
    const auto upper = load_amplitude(stage.step(first, row + 16 * down, step));
    const auto lower = load_amplitude(stage.step(first, row + 16 * down + 8, step));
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
  const Stage stages{shared_address(shared)};
  const GramUnit unit(p);
  const int warp = threadIdx.x / kWave, lane = threadIdx.x % kWave;
  const int warp_row = warp % 4 * kWarpSide, warp_column = warp / 4 * kWarpSide;
  const bool is_wanted = unit.wants(warp_row, warp_column, kWarpSide);
  const int64_t length = unit.end - unit.begin;
  // The chunks in which this thread has an amplitude to copy.
  const unsigned own_chunks = (length + kChunk - 1 - threadIdx.x % kChunk) / kChunk;
  Copy<kRows, 0> a(p.a, unit.first_row, unit.rows(), unit.begin);
  Copy<kColumns, kRows> b(p.b, unit.first_column, unit.columns(), unit.begin);
  const auto start = [&](unsigned chunk) {
    a.start(stages[chunk % kStages], p.aligned, chunk < own_chunks);
    b.start(stages[chunk % kStages], p.aligned, chunk < own_chunks);
    commit_copies();
  };

  await_previous_kernel();
  for (int chunk = 0; chunk < kStages - 1; ++chunk) start(chunk);
  Products products = {};
  sum_chunks<kPeriod>(products, (length + kChunk - 1) / kChunk, [&](unsigned chunk) {
    await_copies<kStages - 2>();
    __syncthreads();
    if (is_wanted) add_step(products, stages[chunk % kStages], 0, warp_row, warp_column);
    start(chunk + kStages - 1);
    if (is_wanted) add_step(products, stages[chunk % kStages], 1, warp_row, warp_column);
  });
  await_copies<0>();

#pragma unroll
  for (int i = 0; i < 4 * kDown * kAcross; ++i) {
    const int fragment = i / 4, row = fragment / kAcross * 16 + i % 4 / 2 * 8 + lane / 4;
    const int column = fragment % kAcross * 8 + lane % 4 * 2 + i % 2;
    const auto *three = products + 3 * fragment;
    const double pr = three[0][i % 4], qs = three[1][i % 4], mixed = three[2][i % 4];
    unit.finish(warp_row + row, warp_column + column, Complex<double>{pr + qs, mixed - pr + qs});
  }
}

}  // namespace raddle
