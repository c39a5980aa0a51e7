// A layer on `wgmma`, which bounds it if it has many rows. A block stays for tile after tile.
//
// In the first warpgroup, two warps have the copy engine fill a ring of stages, and two gather the
// next tile's scalings. Each further warpgroup holds 64 rows of the tile.
//
// The blocks of a cluster either have different rows and each fetch half of the weights for both,
// or have one tile and divide its terms.
#include "common/tma_sm90.cuh"
#include "common/wgmma_sm90.cuh"
#include "int8/patch.cuh"

namespace raddle {

constexpr int kFetchers = 2, kGatherers = kGroupThreads - kFetchers * kWave;

// Where another tile follows, the first of two warpgroups takes a tile's last steps before the
// second does, so that each writes its rows while the other has the tensor cores. The ring holds
// one more step than this.
constexpr unsigned kLeadSteps = 3;

// The tiles of one cluster, and a block's steps in each.
template <int kRows, int kColumns>
struct Tour {
  unsigned rank, index, stride, count, first_step;

  // `%nclusterid` would be the stride, but it goes stale when a graph's node is given another grid.
  // A cluster that splits a tile has no other, so for it the stride need only pass the last.
  RADDLE_DEVICE explicit Tour(const LinearParams &p)
      : rank(uniform(cluster_rank())),
        index(cluster_index()),
        stride(p.sharers > 1 ? gridDim.x / 2 : gridDim.x),
        count(p.row_tiles * p.column_tiles),
        first_step(p.splits > 1 ? rank * p.split_steps : 0) {}

  RADDLE_DEVICE bool goes_on() const { return index < count; }
  RADDLE_DEVICE bool has_next() const { return index + stride < count; }
  RADDLE_DEVICE void advance() { index += stride; }

  RADDLE_DEVICE Corner corner(const LinearParams &p) const {
    const Corner tile = banded(index, p.row_tiles, p.column_tiles, kBandTiles / p.sharers);
    return {(p.sharers > 1 ? 2 * tile.row + rank : tile.row) * kRows, tile.column * kColumns};
  }
};

// A block's part of each step of one operand's tile. The copy engine takes several times as long
// over a missing row as over a real one, so none is asked for. The products read whatever lies in
// its place, into sums that nothing uses.
struct Fetch {
  const void *map;
  unsigned row, tile_bytes;
  bool has_rows;

  // The tile has `tile` rows from `first` on, and the block takes `box` of them from `own` on.
  RADDLE_DEVICE Fetch(const BoxMaps &maps, const ByteRows &rows, unsigned first, unsigned tile,
                      unsigned own, unsigned box)
      : map(first + own + box <= rows.count ? maps.whole : maps.last),
        row(first + own),
        tile_bytes((min(first + tile, rows.count) - min(first, rows.count)) * LINEAR_STEP),
        has_rows(row < rows.count) {}
};

template <int kRows, int kColumns>
struct Hopper {
  using XStep = SharedTile<kGroupRows, LINEAR_STEP / 2>;
  using WStep = SharedTile<kColumns, LINEAR_STEP / 2>;
  using Steps = Ring<LINEAR_HOPPER_MOST_STAGES>;
  using TileTerms = Terms<kRows, kColumns>;
  using TileSums = int[kColumns / 8][4];
  static constexpr int kConsumers = kRows / kGroupRows, kConsumerWarps = kConsumers * kGroupWarps;
  static constexpr int kWidth = kColumns < kPatchColumns ? kColumns : kPatchColumns;
  static constexpr int kPatches = kColumns / kWidth, kFragments = kWidth / 8;

  // The stages follow it: all those of x, and then those of w. A stage of x has room for only
  // `stage_rows` rows.
  struct Shared {
    char staging[kConsumerWarps * Staging::kBytes];
    TileTerms terms[2];
    uint64_t step_barriers[Steps::kBytes / 8], term_barriers[Ring<2>::kBytes / 8];
  };
  static constexpr int kFixedBytes = kConsumers * LINEAR_HOPPER_GROUP_BYTES;
  static_assert(sizeof(Shared) <= kFixedBytes, "the host gives this much");

  // The sums of a split take the place of the stages, once those have been read.
  using SplitPatch = int4[kFragments][kWave];

  const LinearHopperParams &params;
  const LinearParams &p;
  Shared &shared;
  Tour<kRows, kColumns> tour{p};
  Steps steps{uniform(shared_address(shared.step_barriers)), params.stages};
  Ring<2> terms{shared_address(shared.term_barriers)};

  RADDLE_DEVICE char *stages() const { return reinterpret_cast<char *>(&shared) + kFixedBytes; }
  RADDLE_DEVICE unsigned x_bytes() const { return params.stage_rows * LINEAR_STEP; }

  RADDLE_DEVICE XStep x_stages() const { return {shared_address(stages())}; }
  RADDLE_DEVICE WStep w_stages() const { return {x_stages().address + params.stages * x_bytes()}; }

  // One thread fetches one operand, by `copy(to, map, row, term, barrier)`: a narrow tile's steps
  // are so short that issuing them takes much of the time. Terms past the last arrive as zeros.
  template <typename Plan, typename Copy>
  RADDLE_DEVICE void fetch(uint32_t first_stage, unsigned stage_bytes, Plan plan, Copy copy) {
    const unsigned begin = tour.first_step * LINEAR_STEP, end = begin + p.split_steps * LINEAR_STEP;
    for (; tour.goes_on(); tour.advance()) {
      const Fetch own = plan(tour.corner(p));
#pragma unroll 1
      for (unsigned term = begin; term < end; term += LINEAR_STEP, steps.advance()) {
        steps.await_empty();
        steps.full().arrive_expecting(own.tile_bytes);
        if (!own.has_rows) continue;
        copy(first_stage + steps.stage * stage_bytes, own.map, own.row, term, steps.full());
      }
    }
  }

  RADDLE_DEVICE void fetch_x() {
    const uint32_t first = uniform(x_stages().address), bytes = uniform(x_bytes());
    const auto plan = [&](Corner at) { return Fetch(params.x, p.x, at.row, kRows, 0, kRows); };
    await_previous_kernel();
    if (elected()) fetch(first, bytes, plan, [](auto... box) { copy_box(box...); });
  }

  RADDLE_DEVICE void fetch_weights() {
    const unsigned box = kColumns / p.sharers, own = p.sharers > 1 ? tour.rank * box : 0;
    const uint32_t first = uniform(w_stages().address + own * LINEAR_STEP);
    const auto plan = [&](Corner at) {
      return Fetch(params.w, p.w, at.column, kColumns, own, box);
    };
    if (!p.has_fixed_weights) await_previous_kernel();
    if (!elected()) return;
    if (p.sharers > 1) {
      fetch(first, WStep::kBytes, plan, [](auto... box) { share_box(box...); });
      // The other block's last arrivals would fault if this one had ended.
      for (unsigned i = 0; i < params.stages; ++i, steps.advance()) steps.await_empty();
    } else if (params.drops_weights) {
      fetch(first, WStep::kBytes, plan, [](auto... box) { copy_box_streaming(box...); });
    } else {
      fetch(first, WStep::kBytes, plan, [](auto... box) { copy_box(box...); });
    }
  }

  RADDLE_DEVICE void gather() {
    for (; tour.goes_on(); tour.advance(), terms.advance()) {
      terms.await_empty();
      const bool reports = p.splits == 1 || tour.rank == 0;
      shared.terms[terms.stage].load(p, tour.corner(p), threadIdx.x % kGatherers, kGatherers,
                                     reports);
      terms.full().arrive();
    }
  }

  // Tells every block that writes to a stage that this warp has read it.
  RADDLE_DEVICE void release(Barrier empty, bool really = true) const {
    const unsigned lane = threadIdx.x % kWave;
    empty.arrive_in(tour.rank ^ lane, really && lane < p.sharers);
  }

  template <typename X, typename W>
  RADDLE_DEVICE void multiply(TileSums &sums, unsigned group) {
    const uint32_t x_first = uniform(locator(x_stages()[group]));
    const uint32_t w_first = uniform(locator(w_stages()));
    // With fewer steps than stages, the first could pass twice before the second has waited.
    const bool staggers = kConsumers == 2 && tour.has_next() && p.split_steps >= params.stages;
    const unsigned pause = staggers && group == 1 ? p.split_steps - kLeadSteps : p.split_steps;
    Barrier last = steps.empty();
    __builtin_assume(p.split_steps > 0);
#pragma unroll 1
    for (unsigned step = 0; step < p.split_steps; ++step, steps.advance()) {
      const uint32_t x = x_first + steps.stage * (x_bytes() / 16);
      const uint32_t w = w_first + steps.stage * (WStep::kBytes / 16);
      if (kConsumers == 2 && step == pause) Turns<2>{1}.take();
      steps.await_full();
      begin_products();
#pragma unroll
      for (int part = 0; part < LINEAR_STEP / 32; ++part) {
        start_step(sums, X(), descriptor(x, 32 * part), W(), descriptor(w, 32 * part),
                   step > 0 || part > 0);
      }
      commit_products();
      await_products<1>();
      release(last, step > 0);
      last = steps.empty();
    }
    if (staggers && group == 0) Turns<2>{0}.pass();
    await_products<0>();
    pin(sums);
    release(last);
  }

  RADDLE_DEVICE int4 *split_patch(unsigned patch) const {
    return &reinterpret_cast<SplitPatch *>(stages())[patch][0][threadIdx.x % kWave];
  }

  RADDLE_DEVICE void publish_split(const TileSums &sums, unsigned warp) const {
    sync_groups<kConsumers>();
#pragma unroll
    for (int i = 0; i < kColumns / 8; ++i) {
      split_patch(warp * kPatches)[i * kWave] = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
    }
    cluster_sync();
  }

  // Makes the first patch of `sums` the sum of all the splits of `patch`.
  RADDLE_DEVICE void join_splits(TileSums &sums, unsigned patch) const {
#pragma unroll
    for (int i = 0; i < 4 * kFragments; ++i) sums[i / 4][i % 4] = 0;
#pragma unroll 2
    for (unsigned rank = 0; rank < p.splits; ++rank) {
      const int4 *split = in_block(split_patch(patch), rank);
#pragma unroll
      for (int i = 0; i < kFragments; ++i) {
        const int4 more = split[i * kWave];
        sums[i][0] += more.x, sums[i][1] += more.y, sums[i][2] += more.z, sums[i][3] += more.w;
      }
    }
  }

  RADDLE_DEVICE void write(TileSums &sums, unsigned warp) const {
    const TileTerms &own = shared.terms[terms.stage];
    const Staging staging = Staging{shared_address(shared.staging)}[warp];
    // The tensor cores wait for the widest tile's writing.
    if constexpr (kColumns == 256) {
      if (p.splits == 1 && write_plain(p, own, warp * kPatchRows, sums, staging)) return;
    }
#pragma unroll 1
    for (unsigned i = 0; i < kPatches; ++i) {
      const unsigned row = warp * kPatchRows, column = i * kWidth;
      if (!is_inside(p, own, row, column)) break;
      if (p.splits > 1) {
        if ((warp * kPatches + i) % p.splits != tour.rank) continue;
        join_splits(sums, warp * kPatches + i);
      }
      write_patch(p, own, row, column, sums, p.splits > 1 ? 0 : i, staging);
    }
  }

  RADDLE_DEVICE void consume(unsigned warp) {
    await_previous_kernel();
    for (; tour.goes_on(); tour.advance(), terms.advance()) {
      TileSums sums;
      with_signs(
          p, [&](auto x, auto w) { multiply<decltype(x), decltype(w)>(sums, warp / kGroupWarps); });
      if (p.splits > 1) publish_split(sums, warp);
      terms.await_full();
      write(sums, warp);
      terms.empty().arrive();
    }
  }

  RADDLE_DEVICE void run() {
    const unsigned warp = uniform(threadIdx.x / kWave);
    if (threadIdx.x == 0) {
      steps.init(kConsumerWarps * p.sharers, kFetchers);
      // Every thread reads or writes the terms itself, so every thread arrives.
      terms.init(kConsumers * kGroupThreads, kGatherers);
      publish_barriers();
    }
    if (warp == 1 && elected()) {
      prefetch_map(p.x.count < kRows ? params.x.last : params.x.whole);
      prefetch_map(p.w.count < kColumns / p.sharers ? params.w.last : params.w.whole);
    }
    __syncthreads();
    if (p.sharers > 1) cluster_sync();
    if (warp < kGroupWarps) {
      give_registers<56>();
      warp == 0 ? fetch_weights() : warp == 1 ? fetch_x() : gather();
      __syncwarp();
      if (p.splits > 1) cluster_sync();
    } else {
      take_registers<kConsumers == 1 ? 200 : 224>();
      consume(warp - kGroupWarps);
    }
    // Until here, another block may read this one's sums.
    if (p.splits > 1) {
      cluster_release();
      cluster_leave();
    }
  }
};

#define RADDLE_HOPPER(rows, columns)                                      \
  RADDLE_KERNEL((1 + rows / kGroupRows) * kGroupThreads, 128 / rows)      \
  linear_hopper_##rows##x##columns(RADDLE_PARAMS(LinearHopperParams) p) { \
    extern __shared__ __align__(1024) char shared[];                      \
    using Block = Hopper<rows, columns>;                                  \
    Block{p, p.layer, *reinterpret_cast<Block::Shared *>(shared)}.run();  \
  }

RADDLE_HOPPER(64, 32)
RADDLE_HOPPER(64, 64)
RADDLE_HOPPER(64, 128)
RADDLE_HOPPER(128, 64)
RADDLE_HOPPER(128, 128)
RADDLE_HOPPER(128, 256)

}  // namespace raddle
