// Basis encoding, from an index or from bits. A block works out its rows' indices and writes its
// tile, zeros and all, so writing bounds it.
#include "encode/bad_rows.cuh"
#include "encode/tiling.cuh"

namespace raddle {

// Bits above any index, which mark a bad row.
constexpr Word kNotFinite = Word(1) << 63, kMisfit = Word(1) << 62;

// What one column adds to its row's index.
RADDLE_DEVICE Word index_part(const EncodeParams &p, int64_t row, unsigned column) {
  const double value = load_feature(p.data, row, column);
  if (!isfinite(value)) return kNotFinite;
  const bool is_bit = p.circuit.method == Method::BasisBits;
  const double limit = is_bit ? 2 : Word(1) << p.circuit.qubits;
  if (value < 0 || value >= limit || value != rint(value)) return kMisfit;
  return Word(value) << (is_bit ? in_order(p.circuit, column) : 0);
}

template <typename Real>
RADDLE_DEVICE void encode_one_hot(const EncodeParams &p) {
  __shared__ Word indices[ENCODE_THREADS];
  const StateTile tile(p.tiling);
  indices[threadIdx.x] = 0;
  __syncthreads();

  await_previous_kernel();
  const unsigned width = p.data.matrix.width;
  for (unsigned i = threadIdx.x; i < tile.rows * width; i += ENCODE_THREADS) {
    const Word part = index_part(p, tile.first_row + i / width, i % width);
    // In halves, for which shared memory has an atomic instruction.
    auto *halves = reinterpret_cast<unsigned *>(&indices[i / width]);
    atomicOr(&halves[0], unsigned(part));
    atomicOr(&halves[1], unsigned(part >> 32));
  }
  __syncthreads();

  const Word first = tile.number << p.tiling.tile_log2;
  write_tile(p, tile, [&](int row, int) {
    const bool is_bad = indices[row] >= kMisfit;
    const Word place = (is_bad ? 0 : indices[row]) - first;
    const int hot = place >> p.tiling.tile_log2 == 0 ? int(place) : -1;
    const auto one = is_bad ? substitute<Real>(p.bad_rows, true) : Complex<Real>{1, 0};
    const auto zero = is_bad ? substitute<Real>(p.bad_rows, false) : Complex<Real>{0, 0};
    return [=](int index) { return index == hot ? one : zero; };
  });

  if (const Word own = indices[threadIdx.x]; tile.reports && own >= kMisfit) {
    const Reason misfit = p.circuit.method == Method::Basis ? Reason::BadIndex : Reason::BadBit;
    record_bad_row(p.bad_rows, tile.first_row + threadIdx.x,
                   own >= kNotFinite ? Reason::NotFinite : misfit);
  }
}

RADDLE_KERNEL(ENCODE_THREADS) one_hot_float32(RADDLE_PARAMS(EncodeParams) p) {
  encode_one_hot<float>(p);
}

RADDLE_KERNEL(ENCODE_THREADS) one_hot_float64(RADDLE_PARAMS(EncodeParams) p) {
  encode_one_hot<double>(p);
}

}  // namespace raddle
