// The merges: of the partials that a split left in the workspace, with or without a roster, and of
// a caller's finished parts. A thread carries four columns of one row. All are bound by latency on
// few rows, and by memory bandwidth on many.
#include "attention/partial.cuh"
#include "attention/storage.cuh"

namespace raddle {

// Four columns of a row. Items are numbered from the first split row, with columns fastest.
struct Item {
  int64_t row_number;
  Row row;
  int column;

  RADDLE_DEVICE Item(Row its_row, int its_column)
      : row_number(0), row(its_row), column(its_column) {}

  RADDLE_DEVICE Item(const Destination &to, int64_t number) {
    const int quads = (to.value_dim + MERGE_COLUMNS - 1) / MERGE_COLUMNS;
    row_number = to.first_split_row + number / quads;
    column = number % quads * MERGE_COLUMNS;
    const int64_t query_number = row_number / to.group, head_number = query_number / to.q_len;
    const int64_t head = head_number % to.kv_heads * to.group + row_number % to.group;
    row = {head_number / to.kv_heads, query_number % to.q_len, head};
  }
};

// A whole wave calls it. The item has `slots` partials from `first_slot` on.
RADDLE_DEVICE void finish(const Destination &to, const Item &item, const Sharing &sharing,
                          bool exists, int64_t first_slot, int slots) {
  const float *first = slot_of(to, first_slot + sharing.lane);
  const int count = (slots - sharing.lane + sharing.lanes - 1) >> (__ffs(sharing.lanes) - 1);
  Quad share = Quad::empty();
  if (exists) {
    await_previous_kernel();
    share = merge_in_order<MERGE_BATCH>(count, [&](int i) {
      return load_quad(first + i * sharing.lanes * to.partial_floats, item.column, totals_of(to));
    });
  }
  const Quad total = sharing.merge(share);
  if (exists && sharing.lane == 0) store_finished(to, item.row, item.column, total);
}

RADDLE_KERNEL(MERGE_THREADS) merge_partials(RADDLE_PARAMS(MergePartialsParams) p) {
  const Destination &to = p.destination;
  const Sharing sharing(p.lanes_log2);
  const int64_t wave = (int64_t(blockIdx.x) * MERGE_THREADS + threadIdx.x) / kWave;
  const Item item(to, wave * sharing.quads + sharing.quad);
  const int64_t first_slot = (item.row_number - to.first_split_row) * to.slots;
  finish(to, item, sharing, item.row_number < p.rows, first_slot, to.slots);
}

// One wave's share of the rows that a roster lists. `read` gives the number at an address in it.
template <typename Read>
RADDLE_DEVICE void finish_listed(const FinishParams &p, int64_t wave, Read read) {
  const Destination &to = p.destination;
  const auto *roster = reinterpret_cast<const RosterEntry *>(p.roster);
  const unsigned quads = (to.value_dim + MERGE_COLUMNS - 1) / MERGE_COLUMNS;
  const unsigned group = to.group, heads = to.kv_heads * group;
  const unsigned batch =
      last_at_most(wave, p.batch, [&](unsigned i) { return read(&roster[i].first_wave); });
  const RosterEntry &entry = roster[batch];
  const int64_t first_wave = read(&entry.first_wave), first_partial = read(&entry.first_partial);
  const int q_first = read(&entry.q_first), q_len = read(&entry.q_len), room = read(&entry.q_room);
  const unsigned splits = read(&entry.splits.value), slots = p.has_partials ? splits : 1;

  const Sharing sharing(lanes_log2_for(slots));
  const uint64_t number = (wave - first_wave) * sharing.quads + sharing.quad;
  const unsigned row = number / quads, head = row % heads;
  const int query = row / heads + (slots > 1 ? 0 : q_len);
  const int64_t own = (int64_t(head / group) * q_len + query) * group + head % group;
  const Item item(Row{batch, q_first + query, head}, number % quads * MERGE_COLUMNS);
  finish(to, item, sharing, query < room, first_partial + own * slots, query < q_len ? slots : 0);
}

// Finishes the rows of the sequences that a roster has split, and those that are padding.
//
// It cannot start until each block of the previous kernel has waited for the roster. So a wave
// finds its first rows while that kernel still runs, with reads that pass by any stale copy in L1.
RADDLE_KERNEL(MERGE_THREADS) merge_roster(RADDLE_PARAMS(FinishParams) p) {
  const auto *roster = reinterpret_cast<const RosterEntry *>(p.roster);
  const int64_t waves = load_fresh(&roster[p.batch].first_wave);
  const int64_t first = (blockIdx.x * MERGE_THREADS + threadIdx.x) / kWave;
  const unsigned step = gridDim.x * (MERGE_THREADS / kWave);
  if (first < waves) finish_listed(p, first, [](const auto *word) { return load_fresh(word); });
  await_previous_kernel();
  for (int64_t wave = first + step; wave < waves; wave += step) {
    finish_listed(p, wave, [](const auto *word) { return *word; });
  }
}

// A finished part is a partial whose maximum is its LSE and whose sum is 1.
RADDLE_KERNEL(MERGE_THREADS) merge_parts(RADDLE_PARAMS(MergePartsParams) p) {
  const Destination &to = p.destination;
  const Item item(to, int64_t(blockIdx.x) * MERGE_THREADS + threadIdx.x);
  const Row row = item.row;

  await_previous_kernel();
  if (item.row_number >= p.rows) return;
  const Quad total = merge_in_order<2>(p.parts, [&](int index) {
    Quad part = {*at<float>(p.lses[index], row.batch, row.head, row.query), 1.0f, {}};
#pragma unroll
    for (int i = 0; i < MERGE_COLUMNS; ++i) {
      const int column = min(item.column + i, to.value_dim - 1);
      const char *value = at(p.outs[index], row.batch, row.query, row.head, column);
      part.values[i] = load_float(value, p.part_type);
    }
    // A part without keys may hold anything.
    return part.max == -INFINITY ? Quad::empty() : part;
  });
  if (to.slots == 1) {
    store_finished(to, row, item.column, total);
  } else {
    store_partial(to, item.row_number * to.slots + p.slot, item.column, total);
  }
}

}  // namespace raddle
