// How the Hopper kernel has the copy engine fetch a step of K or V. The step's keys outside `rows`
// become zero, and are not read.
//
// Beside the products a read takes hundreds of cycles, so `look_up` comes before the wait for a
// stage.
#pragma once

#include "attention/storage.cuh"
#include "common/tma_sm90.cuh"

namespace raddle {

// For keys at equal distances: one thread.
struct RowCopier {
  const AttentionParams &p;
  const TensorMap &steps, &unused;

  static RADDLE_DEVICE bool leads() { return true; }

  RADDLE_DEVICE int step_end(int key) const { return key; }

  struct Found {};

  template <int kKeys>
  RADDLE_DEVICE Found look_up(Rows) const {
    return {};
  }

  template <int kKeys, int kColumns>
  RADDLE_DEVICE void copy(SharedTile<kKeys, kColumns> tile, Rows rows, Found, Barrier done) const {
    copy_rows(tile, &steps, rows, done);
  }
};

// For pages: a whole warp, in which each lane finds a grain of keys. The copy engine gives zeros
// for a page outside the pool.
struct PageCopier {
  const AttentionParams &p;
  const TensorMap &grains, &single_keys;

  static RADDLE_DEVICE int lane() { return threadIdx.x % kWave; }
  static RADDLE_DEVICE bool leads() { return lane() == 0; }

  RADDLE_DEVICE int step_end(int key) const { return (key + p.pages.grain - 1) & -p.pages.grain; }

  struct Found {
    int page, index;
    bool is_cut;  // `rows` start or end within it
  };

  // The lanes have the grains from the step's row `first` on.
  template <int kKeys>
  RADDLE_DEVICE Found look_up(Rows rows, int first = 0) const {
    const int grain = p.pages.grain, key = step_end(rows.end) - kKeys + first + lane() * grain;
    const int own = min(key + grain, rows.end) - max(key, rows.begin);
    if (own <= 0) return {-1, 0, false};
    const PageList list = {p.pages, unsigned(rows.outer)};
    const Slot slot = list.slot(key, list.page_of(key));
    return {slot.outer, slot.index, own < grain};
  }

  // The lanes take turns at the copy engine, which is sooner done than handing one lane their
  // finds.
  template <int kKeys, int kColumns>
  RADDLE_DEVICE void copy(SharedTile<kKeys, kColumns> tile, Rows rows, Found own,
                          Barrier done) const {
    const int grain = p.pages.grain;
    __syncwarp();
    if (leads()) done.arrive_expecting(tile.kBytes);
#pragma unroll 1
    for (int first = 0;; own = look_up<kKeys>(rows, first)) {
      const int row = first + lane() * grain;
      if (row < kKeys && !own.is_cut) {
        copy_part(tile, row, &grains, 0, {own.index, 0, rows.inner, own.page}, done);
      }
#pragma unroll 1
      for (unsigned cut = __ballot_sync(0xffffffffu, own.is_cut); cut; cut &= cut - 1) {
        const int holder = __ffs(cut) - 1;
        const Slot slot = {shuffle<kWave>(own.page, holder), shuffle<kWave>(own.index, holder)};
        copy_singly(tile, rows, first + holder * grain, slot, done);
      }
      if ((first += kWave * grain) >= kKeys) break;
    }
  }

  // The grain at `slot`, to the tile's rows from `row` on. Each lane has a key.
  template <int kKeys, int kColumns>
  RADDLE_DEVICE void copy_singly(SharedTile<kKeys, kColumns> tile, Rows rows, int row, Slot slot,
                                 Barrier done) const {
    if (lane() >= int(p.pages.grain)) return;
    const int key = step_end(rows.end) - kKeys + row + lane();
    const int page = Range{rows.begin, rows.end}.contains(key) ? slot.outer : -1;
    copy_part(tile, row + lane(), &single_keys, 0, {slot.index + lane(), 0, rows.inner, page},
              done);
  }
};

}  // namespace raddle
