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
    first_row = tiling.first_row + int64_t(group) * tiling.tile_rows;
    rows = min(tiling.end_row - first_row, int64_t(tiling.tile_rows));
    number = (tiling.first_amplitude >> tiling.tile_log2) + along;
    reports = along == 0;
  }
};

// Writes amplitude(row, index), both counted within the tile, wherever the output has a place.
template <typename Amplitude>
RADDLE_DEVICE void write_tile(const EncodeParams &p, const StateTile &tile, Amplitude amplitude) {
  const unsigned log2 = p.tiling.tile_log2, count = tile.rows << log2;
  const int64_t first_column = (tile.number << log2) - p.tiling.first_amplitude;
  const unsigned begin = max(-first_column, int64_t(0));
  const unsigned end = min(p.output.width - first_column, int64_t(1) << log2);
  const View view = {uint64_t(at(p.output.view, tile.first_row, first_column)),
                     {p.output.view.strides[0], p.output.view.strides[1]}};
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < count; i += ENCODE_THREADS) {
    const unsigned row = i >> log2, index = i - (row << log2);
    const auto value = amplitude(row, index);
    if (index - begin < end - begin) store_amplitude(p.output, at(view, row, index), value);
  }
}

// The qubit that is this bit of an index, and so too the bit that is this qubit.
RADDLE_DEVICE unsigned in_order(const Circuit &circuit, unsigned bit) {
  return circuit.big_endian ? circuit.qubits - 1 - bit : bit;
}

}  // namespace raddle
