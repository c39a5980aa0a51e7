// Which part of a Gram matrix a block works out, and where its results go.
//
// The matrix is cut into square cells, each of one or two tiles. A symmetric one has only the cells
// on and above its diagonal. They are taken in bands of rows, column by column, so that the blocks
// that run together read the same few rows and find them in L2.
#pragma once

#include "common/complex.cuh"
#include "common/element.cuh"
#include "common/view.cuh"

namespace raddle {

// About the square root of the blocks that run at once.
constexpr unsigned kBand = 12;

struct Cell {
  unsigned row, column;
};

RADDLE_DEVICE Cell cell_of(const GramParams &p, unsigned number) {
  if (!p.symmetric) {
    const unsigned top = number / p.column_cells / kBand * kBand;
    const unsigned height = min(kBand, p.row_cells - top), rest = number - top * p.column_cells;
    return {top + rest % height, rest / height};
  }
  for (unsigned top = 0;; top += kBand) {
    const unsigned height = min(kBand, p.row_cells - top), triangle = height * (height + 1) / 2;
    if (number < triangle) {
      unsigned column = 0;
      while (number > column) number -= ++column;
      return {top + number, top + column};
    }
    number -= triangle;
    const unsigned cells = height * (p.row_cells - top - height);
    if (number < cells) return {top + number % height, top + height + number / height};
    number -= cells;
  }
}

template <typename Real>
RADDLE_DEVICE Real entry_of(Real fidelity) {
  return isfinite(fidelity) ? min(max(fidelity, Real(0)), Real(1)) : Real(NAN);
}

struct GramTile {
  const GramParams &p;
  int64_t first_row, first_column;

  RADDLE_DEVICE GramTile(const GramParams &params, unsigned number) : p(params) {
    const Cell cell = cell_of(p, number / p.cell_tiles);
    first_row = int64_t(cell.row) * p.tile_rows;
    first_column = int64_t(cell.column) * p.tile_rows + number % p.cell_tiles * p.tile_columns;
  }

  // Those of the tile's that the matrix has. The columns may be none.
  RADDLE_DEVICE int rows() const { return min(p.rows - first_row, int64_t(p.tile_rows)); }
  RADDLE_DEVICE int columns() const {
    return max(min(p.columns - first_column, int64_t(p.tile_columns)), int64_t(0));
  }

  // Whether any entry is wanted from this row on, among so many columns from this one on.
  RADDLE_DEVICE bool wants(int row, int column, int width = 1) const {
    return row < rows() && column < columns() &&
           (!p.symmetric || first_row + row < first_column + column + width);
  }

  // Writes an entry that is wanted, and its mirror image.
  template <typename Real>
  RADDLE_DEVICE void store(int row, int column, Real fidelity) const {
    const int64_t i = first_row + row, j = first_column + column;
    const Real entry = p.symmetric && i == j && isfinite(fidelity) ? 1 : entry_of(fidelity);
    *at<Real>(p.output.view, i, j) = entry;
    if (p.symmetric) *at<Real>(p.output.view, j, i) = entry;
  }
};

// A tile, and the amplitudes that this block sums for it. The first tiles have one block each. The
// others, which would leave the card half idle, are split, and `gram_join` adds up their pieces.
struct GramUnit : GramTile {
  int64_t begin, end;

  RADDLE_DEVICE explicit GramUnit(const GramParams &p)
      : GramTile(p, blockIdx.x < p.whole_tiles
                        ? blockIdx.x
                        : p.whole_tiles + (blockIdx.x - p.whole_tiles) / p.splits) {
    begin = is_split() ? (blockIdx.x - p.whole_tiles) % p.splits * p.split_length : 0;
    end = is_split() ? min(begin + p.split_length, p.b.width) : p.b.width;
  }

  RADDLE_DEVICE bool is_split() const { return blockIdx.x >= p.whole_tiles; }

  // The states' inner product, from that of the rows as they were read.
  template <typename Real>
  RADDLE_DEVICE Complex<Real> of_states(Complex<Real> inner) const {
    return {inner.re, p.real_pairs ? 0 : inner.im};
  }

  template <typename Real>
  RADDLE_DEVICE void finish(int row, int column, Complex<Real> inner) const {
    if (!wants(row, column)) return;
    inner = of_states(inner);
    if (!is_split()) return store(row, column, inner.squared_size());
    const unsigned place = ((blockIdx.x - p.whole_tiles) * p.tile_rows + row) * p.tile_columns;
    reinterpret_cast<Complex<Real> *>(p.pieces)[place + column] = inner;
  }
};

// Moves a running sum into `banked`, and leaves in it what the addition rounded off. Without this,
// a long sum of like terms, which all round the same way, would drift past the promised error.
template <typename Real>
RADDLE_DEVICE void bank(Real &banked, Real &running) {
  const Real total = banked + running;
  running -= total - banked;
  banked = total;
}

}  // namespace raddle
