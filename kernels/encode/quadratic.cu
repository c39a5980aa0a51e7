// States made of diagonals with a quadratic phase, and Hadamard transforms between them.
//
// A block holds 2^12 amplitudes in registers: part of a state, or several short ones. A pass starts
// from the uniform state or from what the pass before it wrote, takes diagonals and transforms of
// the tile's bits in turn, and writes the tile. Up to 12 qubits, or without a transform, one pass
// does everything. Writing bounds a pass with one diagonal, and arithmetic one with more.
//
// A thread holds the 16 places that differ in four neighbouring bits, and transforms those by
// itself. The block regroups through shared memory to reach the next four.
#include "encode/bad_rows.cuh"
#include "encode/phases.cuh"

namespace raddle {

constexpr int kHeld = 16;
constexpr unsigned kTopShift = QUADRATIC_TILE_LOG2 - 4;
static_assert(kHeld * ENCODE_THREADS == 1 << QUADRATIC_TILE_LOG2, "the threads cover the tile");

template <typename Real>
struct HeldTile {
  const QuadraticParams &p;
  const StateTile &tile;
  const TileBits &bits;
  uint64_t *exchange;  // a word for each place
  unsigned shift;      // the lowest of the four bits that count a thread's places
  Complex<Real> held[kHeld];

  // The thread's first place. Bits above the tile's own count its rows.
  RADDLE_DEVICE unsigned place() const {
    return (threadIdx.x & ((1 << shift) - 1)) | threadIdx.x >> shift << (shift + 4);
  }

  // These two hold while the four bits lie within a row, as they do until `store`.
  RADDLE_DEVICE unsigned row() const { return threadIdx.x >> (bits.bits - 4); }
  RADDLE_DEVICE unsigned other_bits() const { return threadIdx.x & ((1 << (bits.bits - 4)) - 1); }

  // A transform takes the bits in rounds of four, which are numbered from the top.
  RADDLE_DEVICE int rounds() const { return (bits.bits - bits.run + 3) / 4; }
  RADDLE_DEVICE unsigned shift_of(int round) const {
    return max(int(bits.bits) - 4 - 4 * round, 0);
  }

  RADDLE_DEVICE void load() {
    if (p.encode.output.paired) {
      visit([](Complex<Real> &value, char *at) { value = *reinterpret_cast<Complex<Real> *>(at); });
    } else {
      visit([](Complex<Real> &value, char *at) {
        value = {reinterpret_cast<Real *>(at)[0], reinterpret_cast<Real *>(at)[1]};
      });
    }
  }

  RADDLE_DEVICE void fill(Complex<Real> first, Complex<Real> rest) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held[i] = i == 0 ? first : rest;
  }

  RADDLE_DEVICE void apply_diagonal(const TilePhases<Real> &table) {
    Turns<Real> phases[kHeld];
    table.evaluate(row(), other_bits(), shift, phases);
#pragma unroll
    for (int i = 0; i < kHeld; ++i) held[i] = held[i] * Real(p.gain) * unit_at(phases[i]);
  }

  // It starts at the end where the four bits are, and leaves them at the other.
  RADDLE_DEVICE void transform() {
    const bool downwards = shift == shift_of(0);
    for (int step = 0; step < rounds(); ++step) {
      const int round = downwards ? step : rounds() - 1 - step;
      if (step > 0) regroup(shift_of(round));
      const unsigned end = min(bits.bits - 4 * round, p.encode.circuit.qubits);
#pragma unroll
      for (int bit = 0; bit < 4; ++bit) {
        if (shift + bit >= bits.run && shift + bit < end) add_and_subtract(1 << bit);
      }
    }
  }

  RADDLE_DEVICE void store() {
    // Neighbouring threads then hold at least 16 neighbouring places.
    if (shift < 4) regroup(kTopShift);
    const Matrix &output = p.encode.output;
    if (output.paired && is_whole()) {
      return visit(
          [](Complex<Real> value, char *at) { *reinterpret_cast<Complex<Real> *>(at) = value; });
    }
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      const unsigned own = place() | i << shift;
      if (own >> bits.bits < tile.rows && uint64_t(column_of(own)) < output.width) {
        store_amplitude(output, address_of(own), held[i]);
      }
    }
  }

 private:
  RADDLE_DEVICE int64_t column_of(unsigned place) const {
    return bits.base + bits.spread(place & ((1 << bits.bits) - 1)) -
           p.encode.tiling.first_amplitude;
  }

  RADDLE_DEVICE char *address_of(unsigned place) const {
    return at(p.encode.output.view, tile.first_row + (place >> bits.bits), column_of(place));
  }

  RADDLE_DEVICE bool is_whole() const {
    return tile.rows == p.encode.tiling.tile_rows && column_of(0) >= 0 &&
           column_of((1 << bits.bits) - 1) < p.encode.output.width;
  }

  // Calls `use` with each held amplitude and its address, to which each bit adds a fixed step.
  template <typename Use>
  RADDLE_DEVICE void visit(Use use) {
    char *first = address_of(place());
    int64_t steps[4];
#pragma unroll
    for (int bit = 0; bit < 4; ++bit) steps[bit] = address_of(1 << (shift + bit)) - address_of(0);
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      char *address = first;
#pragma unroll
      for (int bit = 3; bit >= 0; --bit) address += i >> bit & 1 ? steps[bit] : 0;
      use(held[i], address);
    }
  }

  RADDLE_DEVICE void add_and_subtract(int distance) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (i & distance) continue;
      const Complex<Real> low = held[i], high = held[i + distance];
      held[i] = low + high;
      held[i + distance] = low - high;
    }
  }

  // A place's byte in `exchange`. Whichever four bits a thread holds, 16 neighbours use all banks.
  static RADDLE_DEVICE unsigned swizzled(unsigned place) { return 8 * (place ^ (place >> 4 & 15)); }

  // One word of each amplitude at a time, which keeps the block within any card's shared memory.
  RADDLE_DEVICE void regroup(unsigned to) {
    const unsigned from = shift, source = swizzled(place());
    shift = to;
    const unsigned target = swizzled(place());
    char *bytes = reinterpret_cast<char *>(exchange);
#pragma unroll
    for (int word = 0; word < sizeof(Complex<Real>) / 8; ++word) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        *reinterpret_cast<Piece *>(bytes + (source ^ swizzled(i << from))) = piece(i, word);
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        piece(i, word) = *reinterpret_cast<Piece *>(bytes + (target ^ swizzled(i << to)));
      }
      __syncthreads();
    }
  }

  using Piece = std::conditional_t<sizeof(Real) == 4, Complex<float>, double>;

  RADDLE_DEVICE Piece &piece(int i, int word) {
    if constexpr (sizeof(Real) == 4) {
      return held[i];
    } else {
      return word == 0 ? held[i].re : held[i].im;
    }
  }
};

template <typename Real>
RADDLE_DEVICE void encode_quadratic(const QuadraticParams &p) {
  // The exchange, which first serves for the terms of the phase, and then the table of phases.
  extern __shared__ uint64_t shared[];
  __shared__ unsigned bad[ENCODE_THREADS / 32];
  const StateTile tile(p.encode.tiling);
  const TileBits bits(p, tile.number);
  const TilePhases<Real> phases{p,
                                reinterpret_cast<Turns<Real> *>(shared + kHeld * ENCODE_THREADS)};
  const Pass &pass = p.pass;
  HeldTile<Real> own{p, tile, bits, shared};
  // Where it is free to choose, a pass starts so that it ends at the top, as `store` wants.
  own.shift = own.shift_of(!pass.loads && pass.steps / 2 % 2 ? own.rounds() - 1 : 0);
  if (threadIdx.x < ENCODE_THREADS / 32) bad[threadIdx.x] = 0;
  __syncthreads();

  await_previous_kernel();
  if (pass.reads_features) phases.fill(tile, bits, shared, bad);
  if (pass.loads) {
    own.load();
  } else {
    own.fill({1, 0}, {1, 0});
  }
  for (unsigned step = 0; step < pass.steps; ++step) {
    if (step % 2 == pass.loads) {
      own.apply_diagonal(phases);
    } else {
      own.transform();
    }
  }
  if (bad[own.row() / 32] >> own.row() % 32 & 1) {
    const BadRowPolicy &policy = p.encode.bad_rows;
    const bool leads = own.other_bits() == 0;
    own.fill(substitute<Real>(policy, leads && bits.base == 0), substitute<Real>(policy, false));
    if (leads && tile.reports && !pass.loads) {
      record_bad_row(policy, tile.first_row + own.row(), Reason::NotFinite);
    }
  }
  own.store();
}

RADDLE_KERNEL(ENCODE_THREADS, 3) quadratic_float32(RADDLE_PARAMS(QuadraticParams) p) {
  encode_quadratic<float>(p);
}

RADDLE_KERNEL(ENCODE_THREADS, 2) quadratic_float64(RADDLE_PARAMS(QuadraticParams) p) {
  encode_quadratic<double>(p);
}

}  // namespace raddle
