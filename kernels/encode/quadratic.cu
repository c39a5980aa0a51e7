// States made of diagonals with a quadratic phase, and Hadamard transforms between them.
//
// A pass starts a block's tile from the uniform state or from what the pass before it wrote, takes
// diagonals and transforms of the tile's bits in turn, and writes the tile. Up to 12 qubits, or
// without a transform, one pass does everything. Writing bounds a pass with one diagonal, and
// arithmetic one with more.
//
// Diagonals are applied at one shift, the home, whose four bits lie within a row: 0 up to 8 qubits,
// and otherwise 4, from where neighbouring threads also load and store neighbouring amplitudes.
#include "encode/held_tile.cuh"

namespace raddle {

// The number of the highest bit that is set, among four.
constexpr RADDLE_DEVICE int top_bit(int i) { return i >= 8 ? 3 : i >= 4 ? 2 : i / 2; }

// Calls use(i, factor) with the diagonal's factor for each of the thread's places. Both ways double
// up from the first place: each bit's places are those before it, moved by that bit's slope.
template <typename Real, unsigned kHome, typename Use>
RADDLE_DEVICE void for_diagonal(const TilePhases<Real> &phases, Use use) {
  const unsigned thread_bits = phases.p.encode.tiling.tile_log2 - 4;
  const unsigned row = threadIdx.x >> thread_bits, others = threadIdx.x - (row << thread_bits);
  const Slopes<Real> slopes = phases.template slopes<kHome>(row, others);
  const Real gain = phases.p.gain;
  if constexpr (sizeof(Real) == 8 && kHome == 4) {
    // A sine in f64 costs many products. 16 neighbours share a row, and so the factors of its
    // pairs.
    const auto shared = polar(1.0, phases.template pairs_within<kHome>(row, threadIdx.x % kHeld));
    Complex<Real> units[4], factors[kHeld] = {polar(gain, slopes.first)};
#pragma unroll
    for (int bit = 0; bit < 4; ++bit) units[bit] = polar(1.0, slopes.of[bit]);
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      // Lowest bit last, so that few factors are alive at once.
      if (i > 0) factors[i] = factors[i & (i - 1)] * units[top_bit(i & -i)];
      if ((i & (i - 1)) == 0) {
        use(i, factors[i]);
      } else {
        use(i,
            factors[i] * Complex<Real>{shuffle<kHeld>(shared.re, i), shuffle<kHeld>(shared.im, i)});
      }
    }
  } else {
    Turns<Real> linear[kHeld] = {slopes.first};
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (i > 0) linear[i] = linear[i & (i - 1)] + slopes.of[top_bit(i & -i)];
      use(i, polar(gain, linear[i] + phases.template pairs_within<kHome>(row, i)));
    }
  }
}

// The shift at which a transform ends.
template <unsigned kHome>
constexpr unsigned kAway = kHome + 4;

template <unsigned kHome, typename Real>
RADDLE_DEVICE void transform(HeldTile<Real> &own) {
  own.template add_and_subtract<kHome>();
  if (kHome == 4 && own.bits.run < 4) {
    own.template regroup<4, 0>();
    own.template add_and_subtract<0>();
    own.template regroup<0, 8>();
  } else {
    own.template regroup<kHome, kAway<kHome>>();
  }
  own.template add_and_subtract<kAway<kHome>>();
}

template <typename Real, unsigned kHome>
RADDLE_DEVICE void encode_quadratic(const QuadraticParams &p) {
  // The exchange, and then the table of phases.
  RADDLE_DYNAMIC_SHARED(uint64_t, shared);
  __shared__ unsigned bad[ENCODE_THREADS / 32];
  const StateTile tile(p.encode.tiling);
  const TileBits bits(p, tile.number);
  const TilePhases<Real> phases{p,
                                reinterpret_cast<Turns<Real> *>(shared + QUADRATIC_EXCHANGE_WORDS)};
  HeldTile<Real> own{p, tile, bits, shared};
  if (p.pass.reads_features) {
    phases.clear();
    if (threadIdx.x < ENCODE_THREADS / 32) bad[threadIdx.x] = 0;
    __syncthreads();
  }

  await_previous_kernel();
  const bool loads = kHome == 4 && p.pass.loads;
  if (loads) own.load(kHome);
  const bool any_bad = p.pass.reads_features && __syncthreads_or(phases.add_terms(tile, bits, bad));
  if (any_bad && !loads && tile.reports && (bad[threadIdx.x / 32] >> threadIdx.x % 32 & 1)) {
    record_bad_row(p.encode.bad_rows, tile.first_row + threadIdx.x, Reason::NotFinite);
  }

  if (!loads) for_diagonal<Real, kHome>(phases, [&](int i, auto factor) { own.held[i] = factor; });
  unsigned left = p.pass.steps - !loads;
#pragma unroll 1
  for (; left > 0; left -= 2) {
    transform<kHome>(own);
    if (left == 1) break;
    own.template regroup<kAway<kHome>, kHome>();
    for_diagonal<Real, kHome>(phases,
                              [&](int i, auto factor) { own.held[i] = own.held[i] * factor; });
  }
  if (kHome == 0 && left == 0) own.template regroup<0, 4>();
  own.store(left == 0 ? 4 : kAway<kHome>, any_bad, bad);
}

#define RADDLE_QUADRATIC(Real, name, home, min_blocks)              \
  RADDLE_KERNEL(ENCODE_THREADS, min_blocks)                         \
  quadratic_##name##_home##home(RADDLE_PARAMS(QuadraticParams) p) { \
    encode_quadratic<Real, home>(p);                                \
  }

RADDLE_QUADRATIC(float, float32, 0, kProcessorThreads / 512)
RADDLE_QUADRATIC(float, float32, 4, kProcessorThreads / 512)
RADDLE_QUADRATIC(double, float64, 0, 2)
RADDLE_QUADRATIC(double, float64, 4, 2)

}  // namespace raddle
