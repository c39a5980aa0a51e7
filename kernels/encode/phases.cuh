// A phase that is quadratic in the bits of an index, reduced to the bits that vary within a tile.
//
// Each term is worked out in f64, and then held as an integer fraction of a turn. Sums of those are
// exact and wrap round by themselves, however large the angles are.
#pragma once

#include "encode/tiling.cuh"

namespace raddle {

// 2^32 or 2^64 is a whole turn.
template <typename Real>
using Turns = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

constexpr double kPi = 3.14159265358979323846;

// Half of a finite angle. The product's rounding error is kept, so large angles lose nothing more.
RADDLE_DEVICE uint64_t half_in_turns(double radians) {
  constexpr double kHigh = 0x1.45f306dc9c883p-4, kLow = -0x1.6b01ec5417056p-58;  // 1 / (4 pi)
  const double high = __dmul_rn(radians, kHigh);
  const double low = fma(radians, kLow, fma(radians, kHigh, -high));
  return uint64_t(int64_t((high - rint(high) + (low - rint(low))) * 0x1p62)) << 2;
}

RADDLE_DEVICE Complex<float> unit_at(uint32_t turns) {
  Complex<float> unit;
  fast_sincos(float(int32_t(turns)) * float(kPi * 0x1p-31), unit.im, unit.re);
  return unit;
}

// The sum over i from 0 to `kTerms` - 1 of (-square)^i / (kFirst + 2 i)!, given 1 / kFirst!.
template <int kFirst, int kTerms>
RADDLE_DEVICE double alternating_series(double square, double first) {
  if constexpr (kTerms == 1) {
    return first;
  } else {
    const double next = -first / ((kFirst + 1) * (kFirst + 2));
    return fma(alternating_series<kFirst + 2, kTerms - 1>(square, next), square, first);
  }
}

// Taylor series about the nearest quarter turn, which the top bits name.
RADDLE_DEVICE Complex<double> unit_at(uint64_t turns) {
  const unsigned quarter = (unsigned(turns >> 32) + (1u << 29)) >> 30;
  const double angle = double(int64_t(turns << 2)) * (kPi * 0x1p-65), square = angle * angle;
  const double c = alternating_series<0, 8>(square, 1);
  const double s = alternating_series<1, 8>(square, 1) * angle;
  const auto flipped = [](double value, unsigned if_bit_1) {
    return __hiloint2double(__double2hiint(value) ^ (if_bit_1 >> 1 << 31), __double2loint(value));
  };
  return {flipped(quarter & 1 ? s : c, quarter + 1), flipped(quarter & 1 ? c : s, quarter)};
}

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

// For each row of a tile, a packed triangle of the coefficients of its bits and of their pairs, and
// then a constant.
template <typename Real>
struct TilePhases {
  const QuadraticParams &p;
  Turns<Real> *table;

  RADDLE_DEVICE unsigned constant_at() const { return packed(0, p.encode.tiling.tile_log2); }
  RADDLE_DEVICE Turns<Real> *of(unsigned row) const { return table + row * (constant_at() + 1); }

  // The whole block calls it. `terms` is scratch for a triangle of all qubits for each row, and
  // `bad` gains a bit for each row that has a term which is not finite.
  RADDLE_DEVICE void fill(const StateTile &tile, const TileBits &bits, uint64_t *terms,
                          unsigned *bad) const {
    const unsigned n = p.encode.circuit.qubits, count = p.terms.value;
    for (unsigned i = threadIdx.x; i < tile.rows * count; i += ENCODE_THREADS) {
      unsigned row = i;
      const unsigned place = take_digit(row, p.terms);
      const unsigned k = (sqrtf(8 * place + 2) - 1) / 2;
      const double term = term_of(tile.first_row + row, place - packed(0, k), k);
      if (!isfinite(term)) atomicOr(&bad[row / 32], 1u << row % 32);
      terms[i] = isfinite(term) ? half_in_turns(term) : 0;
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < tile.rows * n; i += ENCODE_THREADS) {
      gather_bit(terms + i / n * count, i % n, bits, of(i / n));
    }
    __syncthreads();
    if (threadIdx.x < tile.rows) {
      uint64_t constant = 0;
      for (unsigned k = 0; k < n; ++k) constant += terms[threadIdx.x * count + packed(k, k)];
      of(threadIdx.x)[constant_at()] = rounded(constant);
    }
    __syncthreads();
  }

  // The phases of a thread's 16 places, whose bits from `shift` on count from 0 to 15. `others`
  // holds the place's other bits, closed up.
  RADDLE_DEVICE void evaluate(unsigned row, unsigned others, unsigned shift,
                              Turns<Real> (&phases)[16]) const {
    const Turns<Real> *own = of(row);
    const auto bit_at = [&](unsigned other) { return other < shift ? other : other + 4; };
    Turns<Real> slopes[4];
#pragma unroll
    for (unsigned a = 0; a < 4; ++a) slopes[a] = own[packed(shift + a, shift + a)];
    phases[0] = own[constant_at()];
#pragma unroll
    for (unsigned k = 0; k < QUADRATIC_TILE_LOG2 - 4; ++k) {
      if (k + 4 >= p.encode.tiling.tile_log2) break;
      const unsigned bit = bit_at(k);
      const Turns<Real> is_set = others >> k & 1;
      Turns<Real> slope = own[packed(bit, bit)];
#pragma unroll
      for (unsigned j = 0; j < k; ++j) slope += (others >> j & 1) * own[packed(bit_at(j), bit)];
      phases[0] += is_set * slope;
#pragma unroll
      for (unsigned a = 0; a < 4; ++a) {
        slopes[a] += is_set * own[k < shift ? packed(bit, shift + a) : packed(shift + a, bit)];
      }
    }
    // By doubling: each bit's phases are those before it, plus steps that are doubled likewise.
#pragma unroll
    for (unsigned k = 0; k < 4; ++k) {
      Turns<Real> steps[8] = {slopes[k]};
#pragma unroll
      for (unsigned i = 0; i < 8; ++i) {
        if (i >> k != 0) continue;
        const unsigned j = i >= 4 ? 2 : i / 2;
        if (i > 0) steps[i] = steps[i - (1 << j)] + own[packed(shift + j, shift + k)];
        phases[(1 << k) + i] = phases[i] + steps[i];
      }
    }
  }

 private:
  static RADDLE_DEVICE Turns<Real> rounded(uint64_t turns) {
    return sizeof(Real) == 4 ? (turns + (1u << 31)) >> 32 : turns;
  }

  // The weight of the index's bit j = k, or of the pair j < k.
  RADDLE_DEVICE double term_of(int64_t row, unsigned j, unsigned k) const {
    const Circuit &circuit = p.encode.circuit;
    const unsigned low = min(in_order(circuit, j), in_order(circuit, k));
    const unsigned high = max(in_order(circuit, j), in_order(circuit, k));
    const bool is_iqp = circuit.method == Method::Iqp,
               is_zz = circuit.method == Method::ZzFeatureMap;
    const unsigned n = circuit.qubits, listed_at = n + low * (2 * n - low - 3) / 2 + high - 1;
    const double x = load_feature(p.encode.data, row, is_iqp && j != k ? listed_at : low);
    if (is_iqp) return x;
    if (j == k) return is_zz ? circuit.alpha * x : x;
    const double y = load_feature(p.encode.data, row, high);
    const double count = p.pair_counts[packed(low, high - 1)];
    if (count == 0) return 0;
    return is_zz ? circuit.alpha * count * (kPi - x) * (kPi - y) : count * x * y;
  }

  // Puts bit k's coefficients in `own` if it varies in the tile, and leaves its share of the
  // constant in place of its term. `halves` holds half of each weight w. A pair adds w b_j b_k in
  // iqp, and otherwise w (b_j xor b_k) = w (b_j + b_k - 2 b_j b_k). IQP embedding, whose terms are
  // in z, also takes off half of every weight.
  RADDLE_DEVICE void gather_bit(uint64_t *halves, unsigned k, const TileBits &bits,
                                Turns<Real> *own) const {
    const Method method = p.encode.circuit.method;
    const uint64_t alone = method == Method::Iqp ? 0 : 2, together = method == Method::Iqp ? 2 : -4;
    const int local = bits.local(k);
    uint64_t all = halves[packed(k, k)], slope = 2 * all;
    for (unsigned j = 0; j < k; ++j) {
      const uint64_t half = halves[packed(j, k)];
      all += half;
      slope += (alone + (bits.base >> j & 1 ? together : 0)) * half;
      if (local >= 0 && bits.local(j) >= 0)
        own[packed(bits.local(j), local)] = rounded(together * half);
    }
    // A pair of fixed bits is counted with the higher one.
    for (unsigned j = k + 1; j < p.encode.circuit.qubits; ++j) {
      slope += (alone + (local >= 0 && bits.base >> j & 1 ? together : 0)) * halves[packed(k, j)];
    }
    if (local >= 0) own[packed(local, local)] = rounded(slope);
    halves[packed(k, k)] =
        (bits.base >> k & 1 ? slope : 0) - (method == Method::IqpEmbedding ? all : 0);
  }
};

}  // namespace raddle
