// Gram matrices of f32 states on `mma.sync`, which bounds it.
//
// A block copies one chunk of its 128 + 128 rows, splits the one before, and multiplies the one
// before that. A warp holds 64 x 32 entries.
#include "gram/fragments.cuh"
#include "gram/split.cuh"

namespace raddle {

constexpr int kWarpRows = 64, kWarpColumns = 32, kDown = kWarpRows / 16, kAcross = kWarpColumns / 8;
constexpr int kStages = 3;
static_assert(kStages * SplitStage::kBytes == GRAM_SPLIT_SHARED_BYTES, "the host asks for them");

// The real and then the imaginary part of each 16 x 8 entries.
using Entries = float[kDown * kAcross * 2][4];

// 16 rows of a split chunk, as the left side of a product or as two right sides.
struct Planes {
  uint4 of[kPlanes];

  static RADDLE_DEVICE Planes left(Chunk<kSide> chunk, unsigned row) {
    const unsigned lane = threadIdx.x % kWave;
    return from(chunk.vector(row + lane % 16, lane / 16));
  }

  static RADDLE_DEVICE Planes right(Chunk<kSide> chunk, unsigned row) {
    const unsigned lane = threadIdx.x % kWave;
    return from(chunk.vector(row + lane / 16 * 8 + lane % 8, lane / 8 % 2));
  }

  static RADDLE_DEVICE Planes from(uint32_t address) {
    Planes planes;
#pragma unroll
    for (int i = 0; i < kPlanes; ++i)
      planes.of[i] = load_tiles(Chunk<kSide>::step(address, 0, 2 * i));
    return planes;
  }
};

RADDLE_DEVICE uint4 negated(uint4 halves) {
  constexpr uint32_t kSigns = 0x80008000;
  return {halves.x ^ kSigns, halves.y ^ kSigns, halves.z ^ kSigns, halves.w ^ kSigns};
}

// Adds conjugate(a) * b to 16 x 16 entries.
RADDLE_DEVICE void add_products(float (*entries)[4], const Planes &a, const Planes &b) {
  float sums[4][4] = {};
  const auto add = [&](int part, uint4 left, uint4 right) {
    multiply_add<Half>(sums[part], left, right.x, right.y);
    multiply_add<Half>(sums[2 + part], left, right.z, right.w);
  };
  const auto add_parts = [&](Plane a_real, Plane b_real) {
    add(0, a.of[a_real], b.of[b_real]);
    add(1, a.of[a_real], b.of[b_real + 1]);
    add(0, a.of[a_real + 1], b.of[b_real + 1]);
    add(1, negated(a.of[a_real + 1]), b.of[b_real]);
  };
  add_parts(kRealLow, kRealHigh);
  add_parts(kRealHigh, kRealLow);
  add_parts(kRealHigh, kRealHigh);
#pragma unroll
  for (int i = 0; i < 16; ++i) entries[i / 4][i % 4] += sums[i / 4][i % 4];
}

RADDLE_DEVICE void add_chunk(Entries &entries, SplitStage stage, int row, int column) {
  const Planes right[] = {Planes::right(stage.b(), column), Planes::right(stage.b(), column + 16)};
#pragma unroll
  for (int down = 0; down < kDown; ++down) {
    const Planes left = Planes::left(stage.a(), row + 16 * down);
    add_products(entries + 2 * kAcross * down, left, right[0]);
    add_products(entries + 2 * kAcross * down + 4, left, right[1]);
  }
}

RADDLE_KERNEL(GRAM_THREADS, 1) gram_split(RADDLE_PARAMS(GramParams) p) {
  extern __shared__ __align__(1024) char shared[];
  const SplitStage stages{shared_address(shared)};
  const GramUnit unit(p);
  const unsigned warp = threadIdx.x / kWave;
  const int warp_row = warp / 4 * kWarpRows, warp_column = warp % 4 * kWarpColumns;
  const bool is_wanted = unit.wants(warp_row, warp_column, kWarpColumns);
  UnitCopy<float, GRAM_THREADS, kSide, kSide> copy(unit);
  const auto split = [&](unsigned chunk) {
    if (chunk >= copy.chunks.count) return;
    await_copies<1>();
    split_chunk<GRAM_THREADS>(stages[chunk % kStages].a());
    split_chunk<GRAM_THREADS>(stages[chunk % kStages].b());
  };

  await_previous_kernel();
  copy.start(stages[0], 0);
  copy.start(stages[1], 1);
  split(0);
  Entries entries = {};
  sum_chunks<kPeriod>(entries, copy.chunks.count, [&](unsigned chunk) {
    __syncthreads();
    copy.start(stages[(chunk + 2) % kStages], chunk + 2);
    // The two warps that share a tensor core split at different times, so that one keeps it busy.
    if (warp >= 4) split(chunk + 1);
    if (is_wanted) add_chunk(entries, stages[chunk % kStages], warp_row, warp_column);
    if (warp < 4) split(chunk + 1);
  });

  finish_fragments<kDown, kAcross>(unit, warp_row, warp_column, [&](int fragment, int i) {
    return lowered(entries[2 * fragment][i], entries[2 * fragment + 1][i]);
  });
}

}  // namespace raddle
