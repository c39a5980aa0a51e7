// How the Hopper kernel takes 8-bit keys. The copy engine fills narrow stages, and some warps widen
// those into the usual ones.
//
// V always goes this way. `wgmma` reads 8-bit operands only along their terms, which V's rows are
// not, and its 8-bit sums would drift over a long row of keys.
#pragma once

#include "attention/widen.cuh"
#include "common/tma_sm90.cuh"

namespace raddle {

// One party's place in a ring whose stages each hold a step of K or of V, up to kBytesOfRow wide.
template <int kKeys, int kBytesOfRow, int kWideners>
struct NarrowStages {
  static constexpr int kStages = HOPPER_NARROW_STAGES;
  static constexpr int kStageBytes = SharedTile<kKeys, kColumnsFor<kBytesOfRow>>::kBytes;
  static constexpr int kBytes = kStages * kStageBytes;

  struct Control {
    alignas(8) char ring[Ring<kStages>::kBytes];
    // Barriers, of which one ends its phase when its stage stays empty.
    uint64_t closings[kStages];
  };

  uint32_t first;
  Ring<kStages> ring;
  uint32_t closings;

  RADDLE_DEVICE Barrier closing(unsigned stage) const { return {closings + 8 * stage}; }

  RADDLE_DEVICE void init() const {
    ring.init(kWideners);
    for (int stage = 0; stage < kStages; ++stage) closing(stage).init(1);
  }

  template <int kDim>
  RADDLE_DEVICE SharedTile<kKeys, kColumnsFor<kDim>> stage() const {
    return {first + ring.stage * kStageBytes};
  }

  template <int kDim, typename Copier>
  RADDLE_DEVICE void load(const Copier &copier, Rows rows) {
    const auto found = copier.template look_up<kKeys>(rows);
    ring.await_empty();
    copier.copy(stage<kDim>(), rows, found, ring.full());
    ring.advance();
  }

  // An empty stage tells the widening warps that no further step begins.
  template <typename Copier>
  RADDLE_DEVICE void close(const Copier &copier) {
    ring.await_empty();
    if (copier.leads()) closing(ring.stage).arrive(), ring.full().arrive();
    ring.advance();
  }

  // Waits for the next stage, and passes it by if it is the empty one.
  RADDLE_DEVICE bool has_next() {
    ring.await_full();
    if (!uniform(int(closing(ring.stage).has_ended(0)))) return true;
    ring.advance();
    return false;
  }

  // Passes the stage on to the next of `tiles`. A warp takes four pieces of eight rows at a time,
  // which cover all banks. Beside the products, shared memory answers slowly, so reads run ahead.
  template <typename T, int kDim, typename WideRing>
  RADDLE_DEVICE void widen(SharedTile<kKeys, kDim> tiles, WideRing &wide, Element type,
                           unsigned thread) {
    constexpr int kRows = 8 * kWideners, kAcross = kDim / 64, kAll = kKeys / kRows * kAcross;
    constexpr int kAhead = kWideners == kGroupWarps ? 4 : 2;
    const unsigned row = thread / kWave * 8 + thread % 8, piece = thread % kWave / 8;
    const auto bytes = stage<kDim>();
    const uint32_t from = bytes.vector(row, piece), to = tiles[wide.stage].vector(row, 2 * piece);
    const auto read = [&](int i) {
      return load_vector(bytes.step(from, i / kAcross * kRows, i % kAcross * 4));
    };
    uint4 pieces[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) pieces[i] = read(i);
    wide.await_empty();
    with_float8(type, [&](auto known) {
#pragma unroll
      for (int i = 0; i < kAll; ++i) {
        const Widened both = widened<T>(pieces[i % kAhead], known.value, Unscaled());
        if (i + kAhead < kAll) pieces[i % kAhead] = read(i + kAhead);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          store_vector(tiles.step(to, i / kAcross * kRows, i % kAcross * 8 + half),
                       both.vectors[half]);
        }
      }
    });
    publish_to_async();
    __syncwarp();
    if (thread % kWave == 0) wide.full().arrive(), ring.empty().arrive();
    ring.advance(), wide.advance();
  }
};

// One warp fills `to` with the tile's 8-bit rows from `first` on, as Half. Each piece first lands
// where its first half belongs.
template <int kRows, int kDim>
RADDLE_DEVICE void widen_queries(SharedTile<kRows, kDim> to, const Tile &tile, int first) {
  const auto each = [&](auto visit) {
#pragma unroll 2
    for (unsigned place = threadIdx.x % kWave * kPiece; place < kRows * kDim;
         place += kWave * kPiece) {
      visit(to.vector(place / kDim, place % kDim / kVector), place / kDim, place % kDim);
    }
  };
  each([&](uint32_t own, int index, int column) {
    const Piece piece = query_piece(tile, first + index, column);
    copy_async(own, piece.in(tile.p.q), piece.token.exists);
  });
  commit_copies();
  await_copies<0>();
  each([&](uint32_t own, int, int) {
    const Widened both = widened<Half>(load_vector(own), tile.p.widening.q_type, Unscaled());
    store_vector(own, both.vectors[0]);
    store_vector(to.step(own, 0, 1), both.vectors[1]);
  });
}

}  // namespace raddle
