// The qubits of a block's rows, which its threads work out one each.
#pragma once

#include "encode/qubit.cuh"
#include "encode/tiling.cuh"

namespace raddle {

// A thread's row within the block, and its bit of an amplitude's index.
struct Factor {
  unsigned row, bit;

  RADDLE_DEVICE explicit Factor(const Circuit &circuit)
      : row(threadIdx.x / circuit.qubits), bit(threadIdx.x % circuit.qubits) {}

  // A qubit past the end of the row stays (1, 0).
  RADDLE_DEVICE QubitAndSlope qubit(const Data &data, const Circuit &circuit,
                                    int64_t first_row) const {
    const unsigned column = in_order(circuit, bit);
    if (column >= data.matrix.width) return {{{{1, 0}, {0, 0}}}, {}};
    return qubit_of(circuit, load_feature(data, first_row + row, column));
  }
};

RADDLE_DEVICE bool all_finite(const Qubit *qubits, unsigned count) {
  bool finite = true;
  for (unsigned bit = 0; bit < count; ++bit) finite &= qubits[bit].is_finite();
  return finite;
}

// The product of the amplitudes that the bits of `index` from `begin` up to `end` pick.
RADDLE_DEVICE Complex<double> product_of(const Qubit *qubits, uint64_t index, unsigned begin,
                                         unsigned end) {
  Complex<double> product = {1, 0};
  for (unsigned bit = begin; bit < end; ++bit) product = product * qubits[bit].of[index >> bit & 1];
  return product;
}

}  // namespace raddle
