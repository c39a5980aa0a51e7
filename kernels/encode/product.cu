// Product states. An amplitude is one multiplication, of a factor for the low bits of its index by
// one for the high bits, so writing bounds it.
//
// A block makes both tables for its own tile, in f64, and rounds them to the output's type.
#include "encode/bad_rows.cuh"
#include "encode/factors.cuh"

namespace raddle {

template <typename Real>
RADDLE_DEVICE void encode_product(const EncodeParams &p) {
  __shared__ Qubit qubits[ENCODE_THREADS];
  __shared__ Complex<Real> tables[PRODUCT_TABLE_ENTRIES];
  const StateTile tile(p.tiling);
  const Factor own(p.circuit);
  const unsigned n = p.circuit.qubits, log2 = p.tiling.tile_log2;
  const unsigned low_bits = log2 / 2, lows = 1 << low_bits,
                 entries = lows + (1 << (log2 - low_bits));

  await_previous_kernel();
  Qubit qubit = {};
  if (own.row < tile.rows) qubit = own.qubit(p.data, p.circuit, tile.first_row).state;
  qubits[threadIdx.x] = qubit;
  const bool any_bad = __syncthreads_or(!qubit.is_finite());

  for (unsigned i = threadIdx.x; i < tile.rows * entries; i += ENCODE_THREADS) {
    const unsigned row = i / entries, entry = i % entries;
    const bool is_low = entry < lows;
    const uint64_t index = is_low ? entry : tile.number << log2 | (entry - lows) << low_bits;
    tables[i] = Complex<Real>(
        product_of(qubits + row * n, index, is_low ? 0 : low_bits, is_low ? low_bits : n));
    if (any_bad && !all_finite(qubits + row * n, n)) {
      tables[i] = substitute<Real>(p.bad_rows, index == 0);
      if (tile.reports && entry == 0) {
        record_bad_row(p.bad_rows, tile.first_row + row, Reason::NotFinite);
      }
    }
  }
  __syncthreads();

  // The low bits are fewer than those that count the threads, so a thread keeps its low factor.
  write_tile(p, tile, [&](int row, int first) {
    const Complex<Real> *table = tables + row * entries, low = table[first & (lows - 1)];
    return [=](int index) { return low * table[lows + (index >> low_bits)]; };
  });
}

RADDLE_KERNEL(ENCODE_THREADS) product_float32(RADDLE_PARAMS(EncodeParams) p) {
  encode_product<float>(p);
}

RADDLE_KERNEL(ENCODE_THREADS) product_float64(RADDLE_PARAMS(EncodeParams) p) {
  encode_product<double>(p);
}

}  // namespace raddle
