// A layer of many rows on `wgmma`, which bounds it. A block stays for tile after tile.
//
// In the first warpgroup, one warp has the copy engine fill a ring of stages, and three gather the
// next tile's scalings. Two more warpgroups hold 64 rows of the tile each. One starts a tile a
// little before the other, so that the tensor cores have work while either writes its rows.
//
// The blocks of a cluster either have different rows and each fetch half of the weights for both,
// or have one tile and divide its terms.
#include "common/tma_sm90.cuh"
#include "common/wgmma_sm90.cuh"
#include "int8/patch.cuh"

namespace raddle {

constexpr int kRows = LINEAR_HOPPER_ROWS, kConsumers = kRows / kGroupRows;
constexpr int kConsumerWarps = kConsumers * kGroupWarps, kGatherers = kGroupThreads - kWave;
static_assert((kConsumers + 1) * kGroupThreads == LINEAR_HOPPER_THREADS, "the host launches these");

// The tiles of one cluster, and a block's steps in each.
template <int kColumns>
struct Tour {
  unsigned rank, index, stride, count, first_step;

  RADDLE_DEVICE explicit Tour(const LinearParams &p)
      : rank(cluster_rank()),
        index(cluster_index()),
        stride(cluster_count()),
        count(p.row_tiles * p.column_tiles),
        first_step(p.splits > 1 ? rank * p.split_steps : 0) {}

  RADDLE_DEVICE bool goes_on() const { return index < count; }
  RADDLE_DEVICE void advance() { index += stride; }

  RADDLE_DEVICE Corner corner(const LinearParams &p) const {
    const Corner tile = banded(index, p.row_tiles, p.column_tiles, p.knobs[2] / p.sharers);
    return {(p.sharers > 1 ? 2 * tile.row + rank : tile.row) * kRows, tile.column * kColumns};
  }
};

template <int kColumns>
struct Hopper {
  using XStep = SharedTile<kRows, LINEAR_STEP / 2>;
  using WStep = SharedTile<kColumns, LINEAR_STEP / 2>;
  using TileTerms = Terms<kRows, kColumns>;
  using TileSums = int[kColumns / 8][4];
  static constexpr int kPatches = kColumns / kPatchColumns;
  static constexpr int kStageBytes = XStep::kBytes + WStep::kBytes;
  static constexpr int kStages = 192 * 1024 / kStageBytes;

  struct Shared {
    union {
      char stages[kStages * kStageBytes];
      // The sums of a split, once the stages have been read.
      int4 patches[kConsumerWarps * kPatches][kPatchFragments][kWave];
    };
    char staging[kConsumerWarps * Staging::kBytes];
    TileTerms terms[2];
    uint64_t step_barriers[Ring<kStages>::kBytes / 8], term_barriers[Ring<2>::kBytes / 8];
  };
  static_assert(sizeof(Shared) <= LINEAR_HOPPER_SHARED_BYTES, "the host gives this much");

  const LinearHopperParams &params;
  const LinearParams &p;
  Shared &shared;
  Tour<kColumns> tour{p};
  Ring<kStages> steps{shared_address(shared.step_barriers)};
  Ring<2> terms{shared_address(shared.term_barriers)};

  RADDLE_DEVICE XStep x_step() const {
    return {shared_address(shared.stages) + steps.stage * kStageBytes};
  }

  RADDLE_DEVICE WStep w_step() const { return {x_step()[1].address}; }

  RADDLE_DEVICE unsigned term(unsigned step) const {
    return (tour.first_step + step) * LINEAR_STEP;
  }

  // The first of the rows of w that this block fetches, within the tile.
  RADDLE_DEVICE unsigned own_weights() const {
    return p.sharers > 1 ? tour.rank * (kColumns / 2) : 0;
  }

  // The first weights start on their way to L2 while the previous kernel still runs.
  RADDLE_DEVICE void prefetch() const {
    prefetch_map(params.x_map);
    const Corner corner = tour.corner(p);
    if (corner.row / p.sharers >= kRows) return prefetch_map(params.w_map);
    for (unsigned step = 0; step < min(p.split_steps, p.knobs[3]); ++step) {
      prefetch_box(params.w_map, corner.column + own_weights(), term(step));
    }
  }

  // Steps past the last term, like rows past the last, arrive as zeros.
  RADDLE_DEVICE void produce() {
    for (; tour.goes_on(); tour.advance()) {
      const Corner corner = tour.corner(p);
      const unsigned w_row = corner.column + own_weights();
#pragma unroll 1
      for (unsigned step = 0; step < p.split_steps; ++step, steps.advance()) {
        const uint32_t w_part = w_step().address + own_weights() * LINEAR_STEP;
        steps.await_empty();
        if (!elected()) continue;
        steps.full().arrive_expecting(kStageBytes);
        if (p.sharers > 1) {
          share_box(w_part, params.w_map, w_row, term(step), steps.full());
        } else {
          copy_box(w_part, params.w_map, w_row, term(step), steps.full());
        }
        copy_box(x_step().address, params.x_map, corner.row, term(step), steps.full());
      }
    }
  }

  RADDLE_DEVICE void gather() {
    for (; tour.goes_on(); tour.advance(), terms.advance()) {
      terms.await_empty();
      const bool reports = p.splits == 1 || tour.rank == 0;
      shared.terms[terms.stage].load(p, tour.corner(p), threadIdx.x - kWave, kGatherers, reports);
      terms.full().arrive();
    }
  }

  // Tells every block that writes to a stage that this warp has read it.
  RADDLE_DEVICE void release(Barrier empty, bool really = true) const {
    const unsigned lane = threadIdx.x % kWave;
    empty.arrive_in(tour.rank ^ lane, really && lane < p.sharers);
  }

  template <typename X, typename W>
  RADDLE_DEVICE void multiply(TileSums &sums, Turns<kConsumers> turns) {
    const unsigned lead = min(p.knobs[1], p.split_steps);
    Barrier last = steps.empty();
    if (lead > 0) turns.take();
    __builtin_assume(p.split_steps > 0);
#pragma unroll 1
    for (unsigned step = 0; step < p.split_steps; ++step, steps.advance()) {
      const auto x = SharedTile<kGroupRows, LINEAR_STEP / 2>{x_step().address}[turns.group];
      steps.await_full();
      begin_products();
#pragma unroll
      for (int part = 0; part < LINEAR_STEP / 32; ++part) {
        start_step(sums, X(), columns_of(x, part), W(), columns_of(w_step(), part),
                   step > 0 || part > 0);
      }
      commit_products();
      await_products<1>();
      release(last, step > 0);
      if (step + 1 == lead) turns.pass();
      last = steps.empty();
    }
    await_products<0>();
    pin(sums);
    release(last);
  }

  RADDLE_DEVICE void publish_split(const TileSums &sums, unsigned warp) const {
    sync_groups<kConsumers>();
#pragma unroll
    for (int i = 0; i < kColumns / 8; ++i) {
      shared.patches[warp * kPatches + i / kPatchFragments][i % kPatchFragments]
                    [threadIdx.x % kWave] = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
    }
    cluster_sync();
  }

  // Makes the first patch of `sums` the sum of all the splits of `patch`.
  RADDLE_DEVICE void join_splits(TileSums &sums, unsigned patch) const {
#pragma unroll
    for (int i = 0; i < 4 * kPatchFragments; ++i) sums[i / 4][i % 4] = 0;
#pragma unroll 2
    for (unsigned rank = 0; rank < p.splits; ++rank) {
      const int4 *split = in_block(&shared.patches[patch][0][threadIdx.x % kWave], rank);
#pragma unroll
      for (int i = 0; i < kPatchFragments; ++i) {
        const int4 more = split[i * kWave];
        sums[i][0] += more.x, sums[i][1] += more.y, sums[i][2] += more.z, sums[i][3] += more.w;
      }
    }
  }

  RADDLE_DEVICE void write(TileSums &sums, unsigned warp) const {
    const TileTerms &own = shared.terms[terms.stage];
    const Staging staging = Staging{shared_address(shared.staging)}[warp];
#pragma unroll 1
    for (unsigned i = 0; i < kPatches; ++i) {
      const unsigned row = warp * kPatchRows, column = i * kPatchColumns;
      if (!is_inside(p, own, row, column)) break;
      if (p.splits > 1) {
        if ((warp * kPatches + i) % p.splits != tour.rank) continue;
        join_splits(sums, warp * kPatches + i);
      }
      write_patch(p, own, row, column, sums, p.splits > 1 ? 0 : i, staging);
    }
  }

  RADDLE_DEVICE void consume(unsigned warp) {
    const Turns<kConsumers> turns{warp / kGroupWarps};
    if (p.knobs[1] > 0) turns.start();
    for (; tour.goes_on(); tour.advance(), terms.advance()) {
      TileSums sums;
      with_signs(p, [&](auto x, auto w) { multiply<decltype(x), decltype(w)>(sums, turns); });
      if (p.splits > 1) publish_split(sums, warp);
      terms.await_full();
      write(sums, warp);
      terms.empty().arrive();
    }
    if (p.knobs[1] > 0) turns.finish();
  }

  RADDLE_DEVICE void run() {
    const unsigned warp = uniform(threadIdx.x / kWave);
    if (threadIdx.x == 0) {
      steps.init(kConsumerWarps * p.sharers);
      // Every thread reads or writes the terms itself, so every thread arrives.
      terms.init(kConsumers * kGroupThreads, kGatherers);
      publish_barriers();
    }
    if (warp == 1 && elected()) prefetch();
    __syncthreads();
    if (p.sharers > 1) cluster_sync();
    await_previous_kernel();
    if (warp < kGroupWarps) {
      give_registers<56>();
      warp == 0 ? produce() : gather();
      __syncwarp();
      if (p.splits > 1) cluster_sync();
    } else {
      take_registers<224>();
      consume(warp - kGroupWarps);
    }
    // Until here, another block may read this one's sums or arrive on its barriers.
    if (p.splits * p.sharers > 1) {
      cluster_release();
      cluster_leave();
    }
  }
};

#define RADDLE_HOPPER(columns)                                           \
  RADDLE_KERNEL(LINEAR_HOPPER_THREADS, 1)                                \
  linear_hopper_128x##columns(RADDLE_PARAMS(LinearHopperParams) p) {     \
    extern __shared__ __align__(1024) char shared[];                     \
    using Block = Hopper<columns>;                                       \
    Block{p, p.layer, *reinterpret_cast<Block::Shared *>(shared)}.run(); \
  }

RADDLE_HOPPER(64)
RADDLE_HOPPER(128)
RADDLE_HOPPER(256)

}  // namespace raddle
