// One block checks the sequences' lengths and offsets, and shares the next launch out by them. The
// rule is that of src/ops/attention/roster.rs. Latency bounds it.
//
// A thread has a run of neighbouring sequences, and goes over them once for each sum that it needs.
#include "attention/partial.cuh"
#include "attention/storage.cuh"
#include "common/report.cuh"

namespace raddle {

// What the threads before this one give, and what all do, when `combine` joins their values.
template <typename T>
struct Scan {
  T before = {}, all;

  template <typename Combine>
  RADDLE_DEVICE Scan(T own, Combine combine) : all(own) {
    __shared__ T waves[ROSTER_THREADS / kWave];
    for (int mask = 1; mask < kWave; mask *= 2) {
      const T other = all.shuffled(mask);
      if (threadIdx.x & mask) before = combine(other, before);
      all = combine(all, other);
    }
    if (threadIdx.x % kWave == 0) waves[threadIdx.x / kWave] = all;
    __syncthreads();
    all = {};
#pragma unroll
    for (unsigned wave = 0; wave < ROSTER_THREADS / kWave; ++wave) {
      if (wave == threadIdx.x / kWave) before = combine(all, before);
      all = combine(all, waves[wave]);
    }
    __syncthreads();
  }
};

template <int kCount>
struct Counts {
  int64_t of[kCount];

  RADDLE_DEVICE Counts shuffled(int mask) const {
    Counts other;
#pragma unroll
    for (int i = 0; i < kCount; ++i) other.of[i] = shuffle_xor(of[i], mask);
    return other;
  }

  RADDLE_DEVICE Counts operator+(Counts other) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) other.of[i] += of[i];
    return other;
  }
};

// Whether `own` runs on past the end of `later`, the sequence after the next.
RADDLE_DEVICE bool overshoots(const Span &own, const Span &later) {
  const int later_end = later.first + later.room;
  return own.first <= later.first && own.first < later_end && later_end < own.first + own.room;
}

struct Sequence {
  Span queries, keys;
  bool is_bad;
  Reason fault;
  int tiles, reach;  // reach is the most keys that one tile reads

  // `covered` is the end of the earlier sequences' queries, and is moved on past these.
  RADDLE_DEVICE Sequence(const RosterParams &p, unsigned batch, int &covered)
      : queries(p.queries, batch), keys(p.keys, batch) {
    if (p.queries.starts.address && queries.is_placed) {
      const int end = queries.first + queries.room;
      const bool is_too_long =
          batch + 2 < p.batch && overshoots(queries, Span(p.queries, batch + 2));
      if (is_too_long || queries.first < covered) queries.is_placed = false, queries.room = 0;
      if (!is_too_long) covered = max(covered, end);
    }
    const bool has_queries = queries.is_good(p.queries);
    is_bad = !has_queries || !keys.is_good(p.keys);
    fault = has_queries ? keys.fault() : queries.fault();
    if (!has_queries) queries.length = queries.room;
    const unsigned tile_rows = p.rule.tile_rows;
    tiles = p.kv_heads * ((queries.length * p.group + tile_rows - 1) / tile_rows);
    const int together = min(queries.length, int(tile_rows));
    reach = is_bad ? 0 : min(int64_t(keys.length), p.mask.left + p.mask.right + together);
  }

  RADDLE_DEVICE int64_t work() const { return int64_t(tiles) * reach; }

  // `grain` is the keys that are worth a chunk.
  RADDLE_DEVICE unsigned splits(const RosterParams &p, unsigned grain) const {
    const SplitRule &rule = p.rule;
    if (rule.forced) return rule.forced;
    unsigned most = rule.most_splits;
    if (rule.most_own_partials && tiles > 0) {
      const unsigned rows = queries.length * p.group * p.kv_heads;
      most = min(rule.target / tiles, rule.most_own_partials / rows);
    }
    return max(min(reach / grain, most), 1u);
  }

  // Its units, its partials, and the waves that finish its rows.
  RADDLE_DEVICE Counts<3> counts(const RosterParams &p, unsigned splits) const {
    const unsigned slots = p.has_partials ? splits : 1, heads = p.group * p.kv_heads;
    const int64_t rows = queries.length * heads, all_rows = queries.room * heads;
    const int quads = (p.value_dim + MERGE_COLUMNS - 1) / MERGE_COLUMNS;
    const uint64_t threads = (all_rows - (slots > 1 ? 0 : rows)) * quads << lanes_log2_for(slots);
    return {{int64_t(tiles) * splits, slots > 1 ? rows * slots : 0,
             int64_t((threads + kWave - 1) / kWave)}};
  }
};

// The keys that are worth a chunk, for one sequence after another.
struct Grains {
  unsigned coarse, fine;
  int64_t left = 0, tail = 0;  // the work from the next sequence on, and that which is cut fine

  RADDLE_DEVICE explicit Grains(const SplitRule &rule) : coarse(rule.min_keys), fine(coarse) {}

  RADDLE_DEVICE void share(const SplitRule &rule, uint64_t all, int64_t before) {
    const auto even = [&](unsigned chunks) {
      return unsigned(min((all + chunks - 1) / chunks, uint64_t(1) << 31));
    };
    coarse = max(max(coarse, even(rule.target)), min(even(rule.least_target), rule.ample_keys));
    const bool tapers = rule.ample_keys && coarse >= rule.ample_keys;
    fine = tapers ? max(fine, (coarse + ROSTER_TAPER - 1) / ROSTER_TAPER) : coarse;
    left = all - before, tail = all / ROSTER_TAPER;
  }

  RADDLE_DEVICE unsigned next(const Sequence &it) {
    const unsigned grain = left <= tail ? fine : coarse;
    left -= it.work();
    return grain;
  }
};

RADDLE_KERNEL(ROSTER_THREADS) attention_roster(RADDLE_PARAMS(RosterParams) p) {
  auto *roster = reinterpret_cast<RosterEntry *>(p.roster);
  const unsigned each = (p.batch + ROSTER_THREADS - 1) / ROSTER_THREADS;
  const unsigned first = min(threadIdx.x * each, p.batch), end = min(first + each, p.batch);
  const auto sum = [](auto a, auto b) { return a + b; };
  int covered_before = 0;
  const auto for_each = [&](auto visit) {
    int covered = covered_before;
#pragma unroll 1
    for (unsigned batch = first; batch < end; ++batch) visit(batch, Sequence(p, batch, covered));
    return covered;
  };
  await_previous_kernel();

  if (p.queries.starts.address) {
    const Counts<1> own = {{for_each([](unsigned, const Sequence &) {})}};
    const auto greater = [](Counts<1> a, Counts<1> b) { return a.of[0] > b.of[0] ? a : b; };
    covered_before = Scan<Counts<1>>(own, greater).before.of[0];
  }

  Grains grains(p.rule);
  if (!p.rule.forced && !p.rule.most_own_partials) {
    Counts<1> own = {};
    for_each([&](unsigned, const Sequence &it) { own.of[0] += it.work(); });
    const Scan<Counts<1>> work(own, sum);
    grains.share(p.rule, work.all.of[0], work.before.of[0]);
  }

  Counts<3> own = {};
  Grains trial = grains;
  for_each([&](unsigned, const Sequence &it) {
    own = own + it.counts(p, it.splits(p, trial.next(it)));
  });
  const Scan<Counts<3>> scan(own, sum);
  Counts<3> at = scan.before;
  for_each([&](unsigned batch, const Sequence &it) {
    const unsigned splits = it.splits(p, grains.next(it));
    const Span &queries = it.queries;
    roster[batch] = {at.of[0],      at.of[1],       at.of[2],     divisor_of(splits),
                     queries.first, queries.length, queries.room, it.is_bad};
    at = at + it.counts(p, splits);
    if (it.is_bad) report_bad_row(p.reporter, batch, it.fault);
  });
  if (threadIdx.x == 0) {
    roster[p.batch] = {scan.all.of[0], scan.all.of[1], scan.all.of[2], {1, 1, 0}, 0, 0, 0, false};
  }
}

}  // namespace raddle
