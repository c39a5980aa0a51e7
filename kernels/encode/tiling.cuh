// The tile that a block writes: the same aligned run of amplitudes in each of a few rows.
#pragma once

#include "common/divisor.cuh"
#include "encode/matrix.cuh"

namespace raddle {

struct StateTile {
  int64_t first_row;
  int rows;
  int64_t number;  // among the tiles of a whole state
  bool reports;    // one tile of each row does

  RADDLE_DEVICE explicit StateTile(const Tiling &tiling) {
    unsigned group = blockIdx.x;
    const unsigned along = take_digit(group, tiling.row_tiles);
    first_row = int64_t(group) * tiling.tile_rows;
    rows = min(tiling.rows - first_row, int64_t(tiling.tile_rows));
    number = (tiling.first_amplitude >> tiling.tile_log2) + along;
    reports = along == 0;
  }
};

// Writes the part of the tile that the output has. Rows and indices count within the tile.
// run_of(row, index) gives a function from indices to amplitudes, which is only asked for indices
// that differ from that one by a multiple of the block's threads.
template <typename RunOf>
RADDLE_DEVICE void write_tile(const EncodeParams &p, const StateTile &tile, RunOf run_of) {
  const int log2 = p.tiling.tile_log2, row_threads = min(1 << log2, ENCODE_THREADS);
  const int64_t first_column = (tile.number << log2) - p.tiling.first_amplitude;
  const int begin = max(-first_column, int64_t(0));
  const int end = min(p.output.width - first_column, int64_t(1) << log2);
  const int first = begin + (threadIdx.x & (row_threads - 1));
  const int64_t step = ENCODE_THREADS * p.output.view.strides[1];
#pragma unroll 1
  for (int row = threadIdx.x >> log2; row < tile.rows; row += max(ENCODE_THREADS >> log2, 1)) {
    const auto amplitude = run_of(row, first);
    char *address = at(p.output.view, tile.first_row + row, first_column + first);
#pragma unroll 4
    for (int index = first; index < end; index += ENCODE_THREADS, address += step) {
      store_amplitude(p.output, address, amplitude(index));
    }
  }
}

// The qubit that is this bit of an index, and so too the bit that is this qubit.
RADDLE_DEVICE unsigned in_order(const Circuit &circuit, unsigned bit) {
  return circuit.big_endian ? circuit.qubits - 1 - bit : bit;
}

}  // namespace raddle
