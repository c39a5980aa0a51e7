// Gram matrices without tensor cores: of states, and straight from the features of product states.
// Also the sum of a split tile's pieces, for every kernel. Arithmetic bounds the first two.
//
// A thread holds 4 x 4 entries of a 64 x 64 tile, 16 rows and 16 columns apart. The block takes the
// rows' values a chunk at a time through shared memory.
#include "encode/matrix.cuh"
#include "encode/qubit.cuh"
#include "gram/tile.cuh"

namespace raddle {

constexpr int kSide = GRAM_GENERAL_SIDE, kApart = 16, kHeld = kSide / kApart;
static_assert(kApart * kApart == GRAM_THREADS, "the threads cover the tile");

// Calls `use` with the place of each of the thread's entries among them, and in the tile.
template <typename Use>
RADDLE_DEVICE void for_entries(Use use) {
#pragma unroll
  for (int i = 0; i < kHeld * kHeld; ++i) {
    use(i, i / kHeld * kApart + threadIdx.x / kApart, i % kHeld * kApart + threadIdx.x % kApart);
  }
}

// Fills chunk[column][row] with value(row, column). A place of padding spreads the banks.
template <typename T, int kChunk, typename Value>
RADDLE_DEVICE void fill_chunk(T (&chunk)[kChunk][kSide + 1], Value value) {
  for (int i = threadIdx.x; i < kSide * kChunk; i += GRAM_THREADS) {
    chunk[i % kChunk][i / kChunk] = value(i / kChunk, i % kChunk);
  }
}

template <typename Real>
RADDLE_DEVICE void gram_of_states(const GramParams &p) {
  __shared__ Complex<Real> left[GRAM_CHUNK][kSide + 1], right[GRAM_CHUNK][kSide + 1];
  const GramUnit unit(p);
  Complex<Real> sums[kHeld * kHeld] = {}, banked[kHeld * kHeld] = {};
  await_previous_kernel();
  for (int64_t first = unit.begin; first < unit.end; first += GRAM_CHUNK) {
    const auto amplitudes = [&](const Matrix &matrix, int64_t first_row, int rows) {
      return [&matrix, first_row, rows, first](int row, int column) -> Complex<Real> {
        if (row >= rows || first + column >= matrix.width) return {};
        const Real *parts = at<Real>(matrix.view, first_row + row, first + column);
        return {parts[0], matrix.complex ? parts[1] : 0};
      };
    };
    fill_chunk(left, amplitudes(p.a, unit.first_row, unit.rows()));
    fill_chunk(right, amplitudes(p.b, unit.first_column, unit.columns()));
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < GRAM_CHUNK; ++k) {
      for_entries(
          [&](int i, int row, int column) { sums[i].add_inner(left[k][row], right[k][column]); });
    }
    for_entries([&](int i, int, int) {
      bank(banked[i].re, sums[i].re);
      bank(banked[i].im, sums[i].im);
    });
    __syncthreads();
  }
  for_entries([&](int i, int row, int column) { unit.finish(row, column, banked[i] + sums[i]); });
}

RADDLE_KERNEL(GRAM_THREADS) gram_general_float32(RADDLE_PARAMS(GramParams) p) {
  gram_of_states<float>(p);
}

RADDLE_KERNEL(GRAM_THREADS) gram_general_float64(RADDLE_PARAMS(GramParams) p) {
  gram_of_states<double>(p);
}

// A qubit's point on the Bloch sphere, over the root of 2. The fidelity of two qubits is then 1/2
// plus the scalar product of their points.
struct Point {
  double x, y, z;
};

RADDLE_DEVICE Point point_of(Qubit qubit) {
  const Complex<double> across = qubit.of[0].conjugate() * qubit.of[1] * (2 * kRootHalf);
  return {across.re, across.im,
          (qubit.of[0].squared_size() - qubit.of[1].squared_size()) * kRootHalf};
}

// In f64 whatever the output: the roundings of a hundred f32 factors would add up.
RADDLE_KERNEL(GRAM_THREADS, 2) gram_features(RADDLE_PARAMS(GramParams) p) {
  constexpr int kChunk = 8;
  __shared__ Point left[kChunk][kSide + 1], right[kChunk][kSide + 1];
  const GramTile tile(p, blockIdx.x);
  double products[kHeld * kHeld];
  for_entries([&](int i, int, int) { products[i] = 1; });
  await_previous_kernel();
  for (int64_t first = 0; first < p.b.width; first += kChunk) {
    const int count = min(p.b.width - first, int64_t(kChunk));
    const auto points = [&](const Matrix &matrix, int64_t first_row, int rows) {
      return [&p, &matrix, first_row, rows, first, count](int row, int column) -> Point {
        if (row >= rows || column >= count) return {};
        const double x = load_feature({matrix, p.scale, p.offset}, first_row + row, first + column);
        return point_of(qubit_of(p.circuit, x).state);
      };
    };
    fill_chunk(left, points(p.a, tile.first_row, tile.rows()));
    fill_chunk(right, points(p.b, tile.first_column, tile.columns()));
    __syncthreads();
    for (int k = 0; k < count; ++k) {
      for_entries([&](int i, int row, int column) {
        const Point &a = left[k][row], &b = right[k][column];
        products[i] *= fma(a.x, b.x, fma(a.y, b.y, fma(a.z, b.z, 0.5)));
      });
    }
    __syncthreads();
  }
  for_entries([&](int i, int row, int column) {
    if (!tile.wants(row, column)) return;
    if (p.output.element == Element::F32) return tile.store(row, column, float(products[i]));
    tile.store(row, column, products[i]);
  });
}

// A thread for each entry of each split tile.
template <typename Real>
RADDLE_DEVICE void join_pieces(const GramParams &p) {
  const unsigned entries = p.tile_rows * p.tile_columns;
  const unsigned thread = blockIdx.x * GRAM_THREADS + threadIdx.x;
  const unsigned number = thread / entries, entry = thread % entries;
  const GramTile tile(p, p.whole_tiles + number);
  const int row = entry / p.tile_columns, column = entry % p.tile_columns;
  await_previous_kernel();
  if (!tile.wants(row, column)) return;
  const auto *pieces = reinterpret_cast<Complex<Real> *>(p.pieces) + number * p.splits * entries;
  Complex<double> inner = {};
#pragma unroll 8
  for (unsigned i = 0; i < p.splits; ++i)
    inner = inner + Complex<double>(pieces[i * entries + entry]);
  tile.store(row, column, Real(inner.squared_size()));
}

RADDLE_KERNEL(GRAM_THREADS) gram_join_float32(RADDLE_PARAMS(GramParams) p) {
  join_pieces<float>(p);
}

RADDLE_KERNEL(GRAM_THREADS) gram_join_float64(RADDLE_PARAMS(GramParams) p) {
  join_pieces<double>(p);
}

}  // namespace raddle
