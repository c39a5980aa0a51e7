// A layer of many rows on `mma.sync`, which bounds it.
//
// A block has a tile of 128 x 128, and each of its four warps 64 x 64 of it. Steps of 128 terms
// come through a ring of stages, whose memory then serves for writing the tile.
#include "int8/patch.cuh"

namespace raddle {

constexpr int kSide = LINEAR_TILED_SIDE, kThreads = LINEAR_TILED_THREADS;
constexpr int kWarpSide = kSide / 2, kPatches = kWarpSide / kPatchRows;
static_assert(kThreads == 4 * kWave && kWarpSide == kPatchColumns, "a column of patches a warp");

using Step = SharedTile<kSide, LINEAR_STEP / 2>;
constexpr int kStages = LINEAR_TILED_SHARED_BYTES / (2 * Step::kBytes);

RADDLE_DEVICE void start_copy(Step to, const ByteRows &rows, unsigned first_row, unsigned step,
                              unsigned terms) {
  constexpr int kRowStep = kThreads / 8;
  const unsigned own = threadIdx.x / 8, term = step * LINEAR_STEP + threadIdx.x % 8 * 16;
  const uint32_t first = to.vector(own, threadIdx.x % 8);
  const char *from = row_of(rows, first_row + own) + term;
  if (term < terms && terms - term < 16) {
    // An asynchronous copy of part of a vector counts as a read of all of it.
#pragma unroll 1
    for (unsigned row = own; row < kSide; row += kRowStep, from += kRowStep * rows.row_stride) {
      const unsigned end = first_row + row < rows.count ? terms - term : 0;
#pragma unroll 1
      for (unsigned at = 0; at < 16; at += 4) {
        store_pair(to.vector(row, threadIdx.x % 8) + at, gather_word(from, 1, at, end));
      }
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < kSide; i += kRowStep, from += kRowStep * rows.row_stride) {
    copy_async(to.step(first, i, 0), from, term < terms && first_row + own + i < rows.count);
  }
}

template <typename X, typename W>
RADDLE_DEVICE void multiply(int (&sums)[kPatches * kPatchFragments][4], Step x, Step w,
                            Corner own) {
  const unsigned lane = threadIdx.x % kWave;
  const uint32_t first = w.vector(own.column + lane / 16 * 8 + lane % 8, lane / 8 % 2);
#pragma unroll
  for (int part = 0; part < LINEAR_STEP / 32; ++part) {
    uint4 left[kPatches];
#pragma unroll
    for (int i = 0; i < kPatches; ++i) left[i] = load_operand(x, own.row + kPatchRows * i, part);
#pragma unroll
    for (int j = 0; j < kPatchFragments; j += 2) {
      const uint4 right = load_tiles(w.step(first, 8 * j, 2 * part));
#pragma unroll
      for (int i = 0; i < kPatches; ++i) {
        multiply_add(sums[i * kPatchFragments + j], X(), left[i], W(), right.x, right.y);
        multiply_add(sums[i * kPatchFragments + j + 1], X(), left[i], W(), right.z, right.w);
      }
    }
  }
}

RADDLE_KERNEL(kThreads, 2) linear_tiled_128x128(RADDLE_PARAMS(LinearParams) p) {
  extern __shared__ __align__(1024) char shared[];
  const Step stages{shared_address(shared)};
  const unsigned warp = threadIdx.x / kWave, steps = p.split_steps;
  const Corner tile = banded(blockIdx.x, p.row_tiles, p.column_tiles, kBandTiles);
  const Corner corner{tile.row * kSide, tile.column * kSide};
  const Corner own{warp / 2 * kWarpSide, warp % 2 * kWarpSide};
  const auto start = [&](unsigned step) {
    if (step < steps) {
      start_copy(stages[step % kStages * 2], p.x, corner.row, step, p.terms);
      start_copy(stages[step % kStages * 2 + 1], p.w, corner.column, step, p.terms);
    }
    commit_copies();
  };
  await_previous_kernel();
#pragma unroll 1
  for (int step = 0; step < kStages - 1; ++step) start(step);
  int sums[kPatches * kPatchFragments][4] = {};
  with_signs(p, [&](auto of_x, auto of_w) {
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step) {
      await_copies<kStages - 2>();
      __syncthreads();
      start(step + kStages - 1);
      const Step x = stages[step % kStages * 2];
      multiply<decltype(of_x), decltype(of_w)>(sums, x, x[1], own);
    }
  });
  __syncthreads();

  auto &terms = *reinterpret_cast<Terms<kSide, kSide> *>(shared + Step::kBytes);
  terms.load(p, corner, threadIdx.x, kThreads, true);
  __syncthreads();
#pragma unroll 1
  for (unsigned i = 0; i < kPatches; ++i) {
    const unsigned row = own.row + i * kPatchRows;
    if (!is_inside(p, terms, row, own.column)) break;
    write_patch(p, terms, row, own.column, sums, i, Staging{stages.address}[warp]);
  }
}

}  // namespace raddle
