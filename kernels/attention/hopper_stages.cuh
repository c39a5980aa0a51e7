// The Hopper kernel's shared memory, and the warps that fill it.
#pragma once

#include "attention/hopper_copiers.cuh"
#include "attention/hopper_widening.cuh"
#include "attention/prefill_steps.cuh"
#include "common/wgmma_sm90.cuh"

namespace raddle {

// The units of work that a block takes: one from each round of the grid. Odd rounds are dealt
// backwards, so that lengths that fall or rise steadily add up evenly.
struct Units {
  const HopperParams &p;
  unsigned round = 0;

  RADDLE_DEVICE unsigned number() const {
    return round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  }

  RADDLE_DEVICE bool any() const {
    const auto *roster = reinterpret_cast<const RosterEntry *>(p.attention.roster);
    return number() < (roster ? unsigned(roster[p.attention.batch].first_unit) : p.units);
  }
};

// The types in which the tensor cores get Q and K, and the weights and V. 8-bit keys are `narrow`.
template <typename ScoredType, typename WeighedType = ScoredType, bool kNarrow = false>
struct Formats {
  using Scored = ScoredType;
  using Weighed = WeighedType;
  static constexpr bool kIsNarrow = kNarrow;
  static constexpr bool kWidensKeys = kNarrow && sizeof(Scored) == 2;
};

// kDim and kValueDim are the largest head sizes that it takes. Each of kGroups consumer warpgroups
// has 64 rows, and kQueryStages tiles for them.
template <typename Types, int kDim, int kValueDim, int kGroups, int kKeys, int kStages,
          int kQueryStages>
struct Stages {
  using Scored = typename Types::Scored;
  static constexpr int kColumns = kColumnsFor<kDim * sizeof(Scored)>;
  using Queries = SharedTile<kGroupRows, kColumns>;
  using Keys = SharedTile<kKeys, kColumns>;
  using Values = SharedTile<kKeys, kValueDim>;
  // A warpgroup of their own, if the block has registers for one. Otherwise two of the loaders.
  static constexpr bool kHasWideningGroup = Types::kIsNarrow && kGroups == 2;
  static constexpr int kWideners = kHasWideningGroup ? kGroupWarps : 2;
  using Narrow = NarrowStages<kKeys, Types::kWidensKeys ? kDim : kValueDim, kWideners>;

  // What a loader tells its consumers of a unit.
  struct alignas(16) Brief {
    TileFacts tile;
    Steps<kKeys> steps;
  };

  // A brief is still read, to store its rows, after the next unit's queries have been released.
  static constexpr int kBriefs = 4;
  static_assert(kQueryStages + 2 <= kBriefs);

  struct Control {
    Brief briefs[kGroups][kBriefs];
    char key_ring[Ring<kStages>::kBytes], value_ring[Ring<kStages>::kBytes];
    char query_rings[kGroups][Ring<kQueryStages>::kBytes];
    typename Narrow::Control narrow;
  };

  struct Memory {
    char queries[kGroups][kQueryStages * Queries::kBytes];
    char keys[kStages * Keys::kBytes];
    // The narrow stages follow those of V.
    char values[kStages * Values::kBytes + (Types::kIsNarrow ? Narrow::kBytes : 0)];
    Control control;
  };
  static_assert(sizeof(Control) <= HOPPER_CONTROL_BYTES);
  static_assert(sizeof(Memory) <= 227 * 1024, "a block has 227 KB of shared memory");
  static_assert(kGroups < kGroupWarps, "the producers have a warp for each group, and one more");

  Memory &memory;
  // Otherwise the compiler asks a slow special register for it at every step.
  const uint32_t base = uniform(shared_address(&memory));

  RADDLE_DEVICE uint32_t address_of(const char *part) const {
    return base + uint32_t(part - reinterpret_cast<const char *>(&memory));
  }

  RADDLE_DEVICE Queries queries(int group) const { return {address_of(memory.queries[group])}; }
  RADDLE_DEVICE Keys keys() const { return {address_of(memory.keys)}; }
  RADDLE_DEVICE Values values() const { return {address_of(memory.values)}; }

  RADDLE_DEVICE Ring<kStages> key_ring() const { return {address_of(memory.control.key_ring)}; }
  RADDLE_DEVICE Ring<kStages> value_ring() const { return {address_of(memory.control.value_ring)}; }
  RADDLE_DEVICE Ring<kQueryStages> query_ring(int group) const {
    return {address_of(memory.control.query_rings[group])};
  }

  RADDLE_DEVICE Narrow narrow() const {
    auto &control = memory.control.narrow;
    return {values()[kStages].address,
            {address_of(control.ring)},
            address_of(reinterpret_cast<char *>(control.closings))};
  }

  RADDLE_DEVICE Brief &brief(int group, unsigned round) const {
    return memory.control.briefs[group][round % kBriefs];
  }

  RADDLE_DEVICE void init() const {
    key_ring().init(kGroups * kGroupWarps, Types::kWidensKeys ? kWideners : 1);
    value_ring().init(kGroups * kGroupWarps, Types::kIsNarrow ? kWideners : 1);
    if (Types::kIsNarrow) narrow().init();
    for (int group = 0; group < kGroups; ++group) query_ring(group).init(kGroupWarps);
    publish_to_async();
  }

  // The copier's threads, for K, V or both. Then V trails K by a step, as it does for the
  // consumers, unless V alone has to be widened.
  template <typename Copier, bool kTakesK, bool kTakesV>
  RADDLE_DEVICE void load_keys(const HopperParams &p) const {
    Ring<kStages> k_ring = key_ring(), v_ring = value_ring();
    const Copier k{p.attention, p.k, p.k_row}, v{p.attention, p.v, p.v_row};
    Narrow bytes = narrow();
    const auto load = [](auto tiles, Ring<kStages> &ring, const Copier &copier, Rows rows) {
      const auto found = copier.template look_up<kKeys>(rows);
      ring.await_empty();
      copier.copy(tiles[ring.stage], rows, found, ring.full());
      ring.advance();
    };
    const auto load_k = [&](Rows rows) {
      if constexpr (Types::kWidensKeys) {
        bytes.template load<kDim>(k, rows);
      } else {
        load(keys(), k_ring, k, rows);
      }
    };
    const auto load_v = [&](Rows rows) {
      if constexpr (Types::kIsNarrow) {
        bytes.template load<kValueDim>(v, rows);
      } else {
        load(values(), v_ring, v, rows);
      }
    };
    constexpr bool kTrails = kTakesK && kTakesV && Types::kIsNarrow == Types::kWidensKeys;
    Rows trailing = {-1};
    for (Units units{p}; units.any(); ++units.round) {
      Tile tile(p.attention, units.number(), kGroups * kGroupRows);
      tile.read_sequence(kTakesK && Copier::leads());
      if constexpr (Types::kIsNarrow) tile.read_scales(kTakesK && Copier::leads());
      const Range chunk = tile.chunk<kKeys>();
      const int first = tile.kv_first + chunk.begin,
                outer = p.attention.keys.starts.address ? 0 : tile.batch;
      Rows rows = {tile.kv_first + chunk.end, 0, int(tile.kv_head), outer};
      await_previous_kernel();
      do {
        rows.end = rows.begin;
        rows.begin = max(k.step_end(rows.end) - kKeys, first);
        if (kTakesK) load_k(rows);
        if (kTrails ? trailing.begin >= 0 : kTakesV) load_v(kTrails ? trailing : rows);
        trailing = rows;
      } while (rows.begin > first);
    }
    if (Types::kIsNarrow && kTakesV) bytes.close(v);
    if (kTrails) load_v(trailing);
  }

  // The warps that take narrow stages to those of K and V.
  RADDLE_DEVICE void widen(Element type) const {
    Ring<kStages> k_ring = key_ring(), v_ring = value_ring();
    Narrow bytes = narrow();
    // Otherwise the compiler asks a slow special register for it at every step.
    const unsigned thread = shuffle<kWave>(threadIdx.x % (kWideners * kWave), threadIdx.x);
    if constexpr (Types::kWidensKeys) {
      for (bool is_first = true, more = true; more; is_first = false) {
        more = bytes.has_next();
        if (more) bytes.template widen<Scored>(keys(), k_ring, type, thread);
        if (is_first) continue;
        bytes.ring.await_full();
        bytes.template widen<Half>(values(), v_ring, type, thread);
      }
    } else {
      while (bytes.has_next()) bytes.template widen<Half>(values(), v_ring, type, thread);
    }
  }

  // One warp, for kCount groups from `first` on. Rows of grouped heads make no box that the copy
  // engine could fetch.
  template <int kCount>
  RADDLE_DEVICE void load_queries(const HopperParams &p, int first) const {
    Ring<kQueryStages> ring = query_ring(first);
    for (Units units{p}; units.any(); ++units.round, ring.advance()) {
      Tile tile(p.attention, units.number(), kGroups * kGroupRows);
      tile.read_sequence(false);
      if constexpr (Types::kIsNarrow) tile.read_scales(false);
      await_previous_kernel();
      if (units.round > 0 || kCount > 1)
        prefetch_queries(tile, first * kGroupRows, kCount * kGroupRows);
#pragma unroll 1
      for (int group = first; group < first + kCount; ++group) {
        ring.barriers = query_ring(group).barriers;
        ring.await_empty();
        fetch_queries(queries(group)[ring.stage], tile, group * kGroupRows);
        commit_copies();
        const auto steps = Steps<kKeys>::of(tile);
        if (group == first) {
          tile.bad |= __any_sync(0xffffffffu, tile.finds_bad_page(steps.chunk, threadIdx.x % kWave,
                                                                  kWave, group == 0));
        }
        if (threadIdx.x % kWave == 0) brief(group, units.round) = {tile, steps};
        await_copies<0>();
        publish_to_async();
        __syncwarp();
        if (threadIdx.x % kWave == 0) ring.full().arrive();
      }
    }
  }

  static RADDLE_DEVICE void fetch_queries(Queries to, const Tile &tile, int first) {
    if constexpr (Types::kWidensKeys && std::is_same_v<Scored, Half>) {
      if (is_float8(tile.p.widening.q_type)) return widen_queries(to, tile, first);
    }
    copy_queries<kWave, 2 / sizeof(Scored)>(to, tile, first);
  }

  // Into L2, while their place in shared memory is still taken.
  static RADDLE_DEVICE void prefetch_queries(const Tile &tile, int first, int count) {
    const int end = min(first + count, tile.rows);
    const int packed = Types::kIsNarrow && is_float8(tile.p.widening.q_type) ? 2 : 1;
#pragma unroll 1
    for (int index = first + threadIdx.x % kWave; index < end; index += kWave) {
      const Row row = tile.row(index);
      const uint16_t *from = at<uint16_t>(tile.p.q, row.batch, row.query, row.head);
#pragma unroll
      for (int column = 0; column < kColumns; column += kPanelColumns) {
        if (column * packed < tile.p.head_dim) prefetch_line(from + column);
      }
    }
  }
};

}  // namespace raddle
