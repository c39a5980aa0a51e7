// 2^12 amplitudes in a block's registers: part of a state, or several short ones.
//
// A thread holds the 16 places that differ in the four bits from a shift of 0, 4 or 8 on. Bits
// above the tile's own count its rows. The block changes the shift through shared memory.
#pragma once

#include "encode/bad_rows.cuh"
#include "encode/phases.cuh"

namespace raddle {

constexpr int kHeld = 16;
static_assert(kHeld * ENCODE_THREADS == 1 << QUADRATIC_TILE_LOG2, "the threads cover the tile");

// The thread's first place.
RADDLE_DEVICE unsigned first_place(unsigned shift) {
  return (threadIdx.x & ((1 << shift) - 1)) | threadIdx.x >> shift << (shift + 4);
}

// A place's word in shared memory. A gap after every 16 lets 16 neighbours use all banks.
constexpr RADDLE_DEVICE unsigned spaced(unsigned place) { return place + place / 16; }
static_assert(QUADRATIC_EXCHANGE_WORDS == (1 << QUADRATIC_TILE_LOG2) / 16 * 17,
              "room for the gaps");

template <typename Real>
struct HeldTile {
  const QuadraticParams &p;
  const StateTile &tile;
  const TileBits &bits;
  uint64_t *exchange;
  Complex<Real> held[kHeld];

  // The tile is whole.
  RADDLE_DEVICE void load(unsigned shift) {
    if (p.encode.output.paired) {
      visit(shift, [](auto &value, char *at) { value = *reinterpret_cast<Complex<Real> *>(at); });
    } else {
      visit(shift, [](auto &value, char *at) {
        value = {reinterpret_cast<Real *>(at)[0], reinterpret_cast<Real *>(at)[1]};
      });
    }
  }

  // The transform of those of the thread's four bits that this pass takes, without its scale.
  template <unsigned kShift>
  RADDLE_DEVICE void add_and_subtract() {
#pragma unroll
    for (unsigned bit = 0; bit < 4; ++bit) {
      if (kShift + bit < bits.run || kShift + bit >= p.encode.circuit.qubits) continue;
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        if (i >> bit & 1) continue;
        // In place, so that a bit which is passed over costs no moves.
        Complex<Real> &low = held[i], &high = held[i + (1 << bit)];
        low = low + high;
        high = {fma(Real(-2), high.re, low.re), fma(Real(-2), high.im, low.im)};
      }
    }
  }

  // One word of each amplitude at a time, which keeps the block within any card's shared memory. A
  // thread first writes the words that it read last, so no barrier is needed between calls.
  template <unsigned kFrom, unsigned kTo>
  RADDLE_DEVICE void regroup() {
    Piece *from = reinterpret_cast<Piece *>(exchange) + spaced(first_place(kFrom));
    const Piece *to = reinterpret_cast<Piece *>(exchange) + spaced(first_place(kTo));
    // The lowest eight bits belong to 16 neighbouring threads.
    const auto sync = [] { kFrom == 8 || kTo == 8 ? __syncthreads() : wave_sync(); };
#pragma unroll
    for (int word = 0; word < sizeof(Complex<Real>) / sizeof(Piece); ++word) {
      if (word > 0) sync();
#pragma unroll
      for (int i = 0; i < kHeld; ++i) from[spaced(i << kFrom)] = piece(i, word);
      sync();
#pragma unroll
      for (int i = 0; i < kHeld; ++i) piece(i, word) = to[spaced(i << kTo)];
    }
  }

  // `bad` has a bit for each row, if `any_bad`.
  RADDLE_DEVICE void store(unsigned shift, bool any_bad, const unsigned *bad) {
    const Matrix &output = p.encode.output;
    if (output.paired && !any_bad && is_whole()) {
      return visit(shift,
                   [](auto value, char *at) { *reinterpret_cast<Complex<Real> *>(at) = value; });
    }
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      const unsigned place = first_place(shift) | i << shift, row = place >> bits.bits;
      const int64_t column = column_of(place);
      if (row >= tile.rows || uint64_t(column) >= output.width) continue;
      const bool is_first = column + p.encode.tiling.first_amplitude == 0;
      const bool is_bad = any_bad && (bad[row / 32] >> row % 32 & 1);
      store_amplitude(output, address_of(place),
                      is_bad ? substitute<Real>(p.encode.bad_rows, is_first) : held[i]);
    }
  }

 private:
  using Piece = std::conditional_t<sizeof(Real) == 4, Complex<float>, double>;

  RADDLE_DEVICE Piece &piece(int i, int word) {
    if constexpr (sizeof(Real) == 4) {
      return held[i];
    } else {
      return word == 0 ? held[i].re : held[i].im;
    }
  }

  RADDLE_DEVICE int64_t column_of(unsigned place) const {
    const uint64_t index = bits.base + bits.spread(place & ((1 << bits.bits) - 1));
    return index - p.encode.tiling.first_amplitude;
  }

  RADDLE_DEVICE char *address_of(unsigned place) const {
    return at(p.encode.output.view, tile.first_row + (place >> bits.bits), column_of(place));
  }

  RADDLE_DEVICE bool is_whole() const {
    return tile.rows == p.encode.tiling.tile_rows && column_of(0) >= 0 &&
           column_of((1 << bits.bits) - 1) < p.encode.output.width;
  }

  // Calls `use` with each held amplitude and its address.
  template <typename Use>
  RADDLE_DEVICE void visit(unsigned shift, Use use) {
    char *first = address_of(first_place(shift));
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      char *address = first;
#pragma unroll
      for (int bit = 3; bit >= 0; --bit) address += i >> bit & 1 ? p.bit_steps[shift + bit] : 0;
      use(held[i], address);
    }
  }
};

}  // namespace raddle
