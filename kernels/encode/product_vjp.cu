// The gradient of product states, in f64 and without a division. It reads g once, and shared
// memory bounds it.
//
// dL/dx_k is the real part of conjugate(g) contracted with every qubit's state, but with qubit k's
// slope. A block contracts a tile in place, from its top bit down. After bit k, the results that
// used that bit's slope lie where the bit is 1, and only the others go on to use a slope. So the
// tile ends with the plain contraction at 0, and bit k's at 2^k.
#include "encode/bad_rows.cuh"
#include "encode/factors.cuh"

namespace raddle {

constexpr unsigned kTile = 1 << PRODUCT_VJP_TILE_LOG2, kLoads = kTile / ENCODE_THREADS;

struct Contraction {
  const ProductVjpParams &p;
  Complex<double> *values;       // (rows, 2^tile_log2)
  const Qubit *states, *slopes;  // (rows, qubits)
  int64_t first_row;
  unsigned rows;

  RADDLE_DEVICE void load(int64_t tile) const {
    if (p.grad_states.element == Element::F32) return load_as<float>(tile);
    load_as<double>(tile);
  }

  template <typename Real>
  RADDLE_DEVICE void load_as(int64_t tile) const {
    Complex<Real> loaded[kLoads];
#pragma unroll
    for (unsigned step = 0; step < kLoads; ++step) {
      const unsigned i = step * ENCODE_THREADS + threadIdx.x, row = i >> p.tile_log2;
      const int64_t column = (tile << p.tile_log2) + (i - (row << p.tile_log2));
      const Real *parts = at<Real>(p.grad_states.view, first_row + row, column);
      loaded[step] = {row < rows ? parts[0] : 0,
                      row < rows && p.grad_states.complex ? parts[1] : 0};
    }
#pragma unroll
    for (unsigned step = 0; step < kLoads; ++step) {
      values[step * ENCODE_THREADS + threadIdx.x] = Complex<double>(loaded[step]).conjugate();
    }
  }

  RADDLE_DEVICE void contract(unsigned bit) const {
    // The plain result, and one for each bit above this one.
    const unsigned results = p.tile_log2 - bit;
    for (unsigned i = threadIdx.x; i < results << (p.rows_log2 + bit); i += ENCODE_THREADS) {
      const unsigned result = i >> (p.rows_log2 + bit), row = (i >> bit) - (result << p.rows_log2);
      const unsigned qubit = row * p.circuit.qubits + bit, half = 1 << bit;
      Complex<double> *pair =
          values + (row << p.tile_log2) + (result ? half << result : 0) + (i & (half - 1));
      const Complex<double> zero = pair[0], one = pair[half];
      pair[0] = states[qubit].of[0] * zero + states[qubit].of[1] * one;
      if (result == 0) pair[half] = slopes[qubit].of[0] * zero + slopes[qubit].of[1] * one;
    }
  }

  // The contracted tile's share of one derivative.
  RADDLE_DEVICE double share(Factor own, int64_t tile) const {
    const unsigned n = p.circuit.qubits, log2 = p.tile_log2;
    const Qubit *qubits = states + own.row * n;
    const Complex<double> *results = values + (own.row << log2);
    const uint64_t index = tile << log2;
    if (own.bit < log2) return (results[1 << own.bit] * product_of(qubits, index, log2, n)).re;
    const Complex<double> others =
        product_of(qubits, index, log2, own.bit) * product_of(qubits, index, own.bit + 1, n);
    return (results[0] * slopes[threadIdx.x].of[index >> own.bit & 1] * others).re;
  }
};

// A block takes a few short rows, or one piece of a long one. With more than one piece, a second
// launch with `joins` set adds up their sums.
RADDLE_KERNEL(ENCODE_THREADS) product_vjp(RADDLE_PARAMS(ProductVjpParams) p) {
  __shared__ Complex<double> values[kTile];
  __shared__ Qubit states[PRODUCT_VJP_FACTORS], slopes[PRODUCT_VJP_FACTORS];
  const unsigned n = p.circuit.qubits, pieces = p.joins ? 1 : p.pieces;
  const int64_t first_row = int64_t(blockIdx.x / pieces) << p.rows_log2;
  const unsigned rows = min(p.rows - first_row, int64_t(1) << p.rows_log2);
  const Contraction contraction{p, values, states, slopes, first_row, rows};
  const Factor own(p.circuit);
  const bool has_factor = own.row < rows;
  const int64_t row = first_row + own.row;
  double *sums = reinterpret_cast<double *>(p.sums) + row * p.pieces * n + own.bit;

  await_previous_kernel();
  if (threadIdx.x < PRODUCT_VJP_FACTORS) {
    const auto qubit = has_factor ? own.qubit(p.data, p.circuit, first_row) : QubitAndSlope{};
    states[threadIdx.x] = qubit.state;
    slopes[threadIdx.x] = qubit.slope;
  }
  double sum = 0;
  if (p.joins) {
    if (has_factor) {
#pragma unroll 8
      for (unsigned piece = 0; piece < p.pieces; ++piece) sum += sums[piece * n];
    }
    __syncthreads();
  } else {
    for (int64_t tile = blockIdx.x % pieces; tile < int64_t(1) << (n - p.tile_log2);
         tile += pieces) {
      contraction.load(tile);
      __syncthreads();
      for (unsigned bit = p.tile_log2; bit-- > 0;) {
        contraction.contract(bit);
        __syncthreads();
      }
      if (has_factor) sum += contraction.share(own, tile);
      __syncthreads();
    }
  }

  if (!has_factor) return;
  if (pieces > 1) {
    sums[blockIdx.x % pieces * n] = sum;
    return;
  }
  const unsigned column = in_order(p.circuit, own.bit);
  if (column >= p.grad_input.width) return;
  const bool good = all_finite(states + own.row * n, n);
  store_double(at(p.grad_input.view, row, column), p.grad_input.element,
               good ? sum * p.data.scale : substitute<double>(p.bad_rows, false).re);
  if (!good && column == 0) record_bad_row(p.bad_rows, row, Reason::NotFinite);
}

}  // namespace raddle
