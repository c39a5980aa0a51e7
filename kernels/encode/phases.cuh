// A phase that is quadratic in the bits of an index, reduced to the bits that vary within a tile.
// Each term is worked out in f64, and then added in turns.
#pragma once

#include "encode/tiling.cuh"
#include "encode/turns.cuh"

namespace raddle {

// The place of the bits j <= k in a packed triangle.
RADDLE_DEVICE unsigned packed(unsigned j, unsigned k) { return k * (k + 1) / 2 + j; }

// Which bits of an index vary within a tile: the lowest `run`, and the rest of its `bits` from
// `shift` on. A tile has at least the 4 bits that one thread holds.
struct TileBits {
  unsigned bits, run, shift;
  uint64_t base;  // the other bits

  RADDLE_DEVICE TileBits(const QuadraticParams &p, uint64_t tile)
      : bits(p.encode.tiling.tile_log2), run(p.pass.run_bits), shift(p.pass.shift) {
    const uint64_t above = tile >> (shift - run);
    base = (tile - (above << (shift - run))) << run | above << (shift + bits - run);
  }

  // What a place in the tile adds to `base`.
  RADDLE_DEVICE uint64_t spread(unsigned place) const {
    return (place & ((1 << run) - 1)) | uint64_t(place >> run) << shift;
  }

  // The tile's bit that is this bit of the index, or -1.
  RADDLE_DEVICE int local(unsigned bit) const {
    return bit < run ? int(bit) : bit - shift < bits - run ? int(bit - shift + run) : -1;
  }
};

// The phase of a thread's first place, and what each of the four bits that count its places adds.
template <typename Real>
struct Slopes {
  Turns<Real> first, of[4];
};

// For each row of a tile: a constant, and then a packed triangle of the coefficients of the tile's
// bits and of their pairs.
template <typename Real>
struct TilePhases {
  const QuadraticParams &p;
  Turns<Real> *table;

  RADDLE_DEVICE unsigned row_length() const { return 1 + packed(0, p.encode.tiling.tile_log2); }
  RADDLE_DEVICE Turns<Real> *triangle(unsigned row) const { return table + row * row_length() + 1; }

  RADDLE_DEVICE void clear() const {
    const unsigned length = p.encode.tiling.tile_rows * row_length();
    for (unsigned i = threadIdx.x; i < length; i += ENCODE_THREADS) table[i] = 0;
  }

  // The block's threads add a term each at a time. `bad` gains a bit for each row that has a term
  // which is not finite, and the result says whether this thread found one.
  RADDLE_DEVICE bool add_terms(const StateTile &tile, const TileBits &bits, unsigned *bad) const {
    bool found = false;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < tile.rows * p.terms.value; i += ENCODE_THREADS) {
      unsigned row = i;
      const unsigned place = take_digit(row, p.terms);
      const unsigned k = (sqrtf(8 * place + 2) - 1) / 2, j = place - packed(0, k);
      const double weight = weight_of(tile.first_row + row, j, k);
      if (isfinite(weight)) {
        add_term(triangle(row), bits, j, k, half_in_turns(weight));
      } else {
        atomicOr(&bad[row / 32], 1u << row % 32);
        found = true;
      }
    }
    return found;
  }

  // For a thread whose places count through the four bits from `kShift` on. `others` holds the rest
  // of its bits within the row, closed up.
  template <int kShift>
  RADDLE_DEVICE Slopes<Real> slopes(unsigned row, unsigned others) const {
    const Turns<Real> *own = triangle(row);
    const auto bit_at = [](int other) { return other < kShift ? other : other + 4; };
    Slopes<Real> slopes = {own[-1]};
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) slopes.of[i] = own[packed(kShift + i, kShift + i)];
#pragma unroll
    for (int k = 0; k < 4 + kShift; ++k) {
      if ((others >> k & 1) == 0) continue;
      const unsigned bit = bit_at(k);
      slopes.first += own[packed(bit, bit)];
#pragma unroll
      for (int j = 0; j < 4 + kShift; ++j) {
        if (j < k && (others >> j & 1)) slopes.first += own[packed(bit_at(j), bit)];
      }
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        slopes.of[i] += own[k < kShift ? packed(bit, kShift + i) : packed(kShift + i, bit)];
      }
    }
    return slopes;
  }

  // What the pairs among those four bits add to the thread's place number `i`.
  template <unsigned kShift>
  RADDLE_DEVICE Turns<Real> pairs_within(unsigned row, unsigned i) const {
    Turns<Real> sum = 0;
#pragma unroll
    for (unsigned pair = 0; pair < 16; ++pair) {
      const unsigned j = pair % 4, k = pair / 4;
      if (j < k && (i >> j & i >> k & 1)) sum += triangle(row)[packed(kShift + j, kShift + k)];
    }
    return sum;
  }

 private:
  // The weight of the index's bit j = k, or of the pair j < k.
  RADDLE_DEVICE double weight_of(int64_t row, unsigned j, unsigned k) const {
    const Circuit &circuit = p.encode.circuit;
    const unsigned low = min(in_order(circuit, j), in_order(circuit, k));
    const unsigned high = max(in_order(circuit, j), in_order(circuit, k));
    const bool is_iqp = circuit.method == Method::Iqp;
    const bool is_zz = circuit.method == Method::ZzFeatureMap;
    const unsigned n = circuit.qubits, listed_at = n + low * (2 * n - low - 3) / 2 + high - 1;
    double x[2];
    load_features(p.encode.data, row, {is_iqp && j != k ? listed_at : low, high}, x);
    if (is_iqp) return x[0];
    if (j == k) return is_zz ? circuit.alpha * x[0] : x[0];
    const double count = p.pair_counts[packed(low, high - 1)];
    if (count == 0) return 0;
    return is_zz ? circuit.alpha * count * (kPi - x[0]) * (kPi - x[1]) : count * x[0] * x[1];
  }

  // Every term is half its weight times (base + alone (b_j + b_k) + together b_j b_k). A single bit
  // adds w b_k. A pair adds w b_j b_k in iqp, and otherwise w (b_j xor b_k). IQP embedding, whose
  // terms are in z, also takes off half of each weight.
  RADDLE_DEVICE void add_term(Turns<Real> *own, const TileBits &bits, unsigned j, unsigned k,
                              uint64_t half) const {
    const Method method = p.encode.circuit.method;
    const int base = method == Method::IqpEmbedding ? -1 : 0;
    const int alone = j == k ? 1 : method == Method::Iqp ? 0 : 2;
    const int together = j == k ? 0 : method == Method::Iqp ? 2 : -4;
    const int fixed_j = bits.base >> j & 1, fixed_k = bits.base >> k & 1;
    const int local_j = bits.local(j), local_k = bits.local(k);
    add_turns(own[-1], half * (base + alone * (fixed_j + fixed_k) + together * fixed_j * fixed_k));
    if (local_j >= 0) add_turns(own[packed(local_j, local_j)], half * (alone + together * fixed_k));
    if (local_k >= 0) add_turns(own[packed(local_k, local_k)], half * (alone + together * fixed_j));
    if (local_j >= 0 && local_k >= 0) add_turns(own[packed(local_j, local_k)], half * together);
  }
};

}  // namespace raddle
