// Gram matrices of f32 states on tensor cores, which bound it.
//
// Each f32 is split into a high and a low f16, and a product is high * high + high * low +
// low * high, which is good to 2^-22. A block splits a chunk of its 128 + 128 rows into shared
// memory while it multiplies the chunk before. A warp holds 64 x 32 entries.
//
// Tensor cores round their sums towards zero, so they sum one chunk alone. Ordinary additions take
// it from there.
#include "common/tile.cuh"
#include "gram/long_sums.cuh"

namespace raddle {

constexpr int kSide = GRAM_SPLIT_SIDE, kWarpRows = 64, kWarpColumns = 32;
constexpr int kDown = kWarpRows / 16, kAcross = kWarpColumns / 8;
// Lifts the low part of even a tiny amplitude into f16's range, and leaves room above 1.
constexpr float kLift = 0x1p14f;
// Chunks whose like sums can be added in f32 and drift by no more than 1e-6.
constexpr int kPeriod = 64;

// A row of a stage is four planes of one chunk each.
enum Plane { kRealHigh, kImaginaryHigh, kRealLow, kImaginaryLow, kPlanes };
using Stage = SharedTile<2 * kSide, kPlanes * GRAM_CHUNK>;
static_assert(GRAM_CHUNK == 16 && 2 * Stage::kBytes == GRAM_SPLIT_SHARED_BYTES, "two stages");

// A thread's share of a chunk of one side: two neighbouring amplitudes, in rows that are 32 apart.
struct Fetch {
  static constexpr int kApart = GRAM_THREADS / 8, kRows = kSide / kApart;

  const Matrix &matrix;
  const char *next;
  int rows;  // from this thread's first on
  float4 pairs[kRows];

  // A warp takes every other row of eight, so that its stores to one plane use all banks.
  static RADDLE_DEVICE int first_row() {
    return threadIdx.x / 64 * 8 + threadIdx.x / 8 % 4 * 2 + threadIdx.x / 32 % 2;
  }

  static RADDLE_DEVICE int first_column() { return threadIdx.x % 8 * 2; }

  RADDLE_DEVICE Fetch(const Matrix &matrix, int64_t tile_row, int tile_rows, int64_t begin)
      : matrix(matrix),
        next(at(matrix.view, tile_row + first_row(), begin + first_column())),
        rows(tile_rows - first_row()) {}

  // The chunk has `columns` amplitudes, which may be none.
  RADDLE_DEVICE void load(bool is_aligned, int columns) {
    const int64_t down = kApart * matrix.view.strides[0], along = matrix.view.strides[1];
    if (is_aligned && columns == GRAM_CHUNK) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        pairs[i] =
            i * kApart < rows ? *reinterpret_cast<const float4 *>(next + i * down) : float4{};
      }
    } else {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const auto part = [&](int column, int which) {
          const bool given = i * kApart < rows && first_column() + column < columns &&
                             (which == 0 || matrix.complex);
          return given ? reinterpret_cast<const float *>(next + i * down + column * along)[which]
                       : 0;
        };
        pairs[i] = {part(0, 0), part(0, 1), part(1, 0), part(1, 1)};
      }
    }
    next += GRAM_CHUNK * along;
  }

  RADDLE_DEVICE void split_into(Stage stage, int side) const {
    const uint32_t first = stage.vector(first_row(), first_column() / 8) + first_column() % 8 * 2;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const auto split = [&](float left, float right, Plane high_plane, Plane low_plane) {
        const uint32_t high = pack<Half>(left * kLift, right * kLift);
        const float2 taken = __half22float2(reinterpret_cast<const __half2 &>(high));
        const uint32_t low = pack<Half>(left * kLift - taken.x, right * kLift - taken.y);
        store_pair(stage.step(first, side * kSide + i * kApart, 2 * high_plane), high);
        store_pair(stage.step(first, side * kSide + i * kApart, 2 * low_plane), low);
      };
      split(pairs[i].x, pairs[i].z, kRealHigh, kRealLow);
      split(pairs[i].y, pairs[i].w, kImaginaryHigh, kImaginaryLow);
    }
  }
};

// The real and then the imaginary part of each 16 x 8 entries.
using Entries = float[kDown * kAcross * 2][4];

// 16 rows of a stage, as the left side of a product or as two right sides.
struct Planes {
  uint4 of[kPlanes];

  static RADDLE_DEVICE Planes left(Stage stage, unsigned row) {
    const unsigned lane = threadIdx.x % kWave;
    return from(stage.vector(row + lane % 16, lane / 16));
  }

  static RADDLE_DEVICE Planes right(Stage stage, unsigned row) {
    const unsigned lane = threadIdx.x % kWave;
    return from(stage.vector(kSide + row + lane / 16 * 8 + lane % 8, lane / 8 % 2));
  }

  static RADDLE_DEVICE Planes from(uint32_t address) {
    Planes planes;
#pragma unroll
    for (int i = 0; i < kPlanes; ++i) planes.of[i] = load_tiles(Stage::step(address, 0, 2 * i));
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
  // The small terms first, while the sum has bits for them.
  add_parts(kRealLow, kRealHigh);
  add_parts(kRealHigh, kRealLow);
  add_parts(kRealHigh, kRealHigh);
#pragma unroll
  for (int i = 0; i < 16; ++i) entries[i / 4][i % 4] += sums[i / 4][i % 4];
}

RADDLE_KERNEL(GRAM_THREADS, 1) gram_split(RADDLE_PARAMS(GramParams) p) {
  extern __shared__ __align__(1024) char shared[];
  const Stage stages{shared_address(shared)};
  const GramUnit unit(p);
  const int warp = threadIdx.x / kWave, lane = threadIdx.x % kWave;
  const int warp_row = warp / 4 * kWarpRows, warp_column = warp % 4 * kWarpColumns;
  const bool is_wanted = unit.wants(warp_row, warp_column, kWarpColumns);
  const unsigned chunks = (unit.end - unit.begin + GRAM_CHUNK - 1) / GRAM_CHUNK;
  const int last_columns = unit.end - unit.begin - int64_t(chunks - 1) * GRAM_CHUNK;
  Fetch a(p.a, unit.first_row, unit.rows(), unit.begin);
  Fetch b(p.b, unit.first_column, unit.columns(), unit.begin);
  const auto columns_of = [&](unsigned chunk) {
    return chunk + 1 < chunks ? GRAM_CHUNK : chunk + 1 == chunks ? last_columns : 0;
  };

  await_previous_kernel();
  a.load(p.aligned, columns_of(0));
  b.load(p.aligned, columns_of(0));
  a.split_into(stages[0], 0);
  b.split_into(stages[0], 1);
  Entries entries = {};
  sum_chunks<kPeriod>(entries, chunks, [&](unsigned chunk) {
    a.load(p.aligned, columns_of(chunk + 1));
    b.load(p.aligned, columns_of(chunk + 1));
    __syncthreads();
    const Stage stage = stages[chunk % 2], next = stages[1 - chunk % 2];
    if (is_wanted) {
      const Planes right[] = {Planes::right(stage, warp_column),
                              Planes::right(stage, warp_column + 16)};
#pragma unroll
      for (int down = 0; down < kDown; ++down) {
        const Planes left = Planes::left(stage, warp_row + 16 * down);
        add_products(entries + 2 * kAcross * down, left, right[0]);
        add_products(entries + 2 * kAcross * down + 4, left, right[1]);
        if (down == kDown - 2) a.split_into(next, 0);
        if (down == kDown - 1) b.split_into(next, 1);
      }
    } else {
      a.split_into(next, 0);
      b.split_into(next, 1);
    }
  });

#pragma unroll
  for (int i = 0; i < 4 * kDown * kAcross; ++i) {
    const int fragment = i / 4, row = fragment / kAcross * 16 + i % 4 / 2 * 8 + lane / 4;
    const int column = fragment % kAcross * 8 + lane % 4 * 2 + i % 2;
    const Complex<float> inner = {entries[2 * fragment][i % 4], entries[2 * fragment + 1][i % 4]};
    unit.finish(warp_row + row, warp_column + column, inner * (1 / (kLift * kLift)));
  }
}

}  // namespace raddle
