// Gram matrices of f32 states on `wgmma`, which bounds it.
//
// One warpgroup copies chunks of the block's 128 + 128 rows into a ring of stages, and splits those
// of `b` there. Two others hold 64 x 128 entries each, and split their rows of `a` in registers.
// They take turns, so that one adds a finished sum to its entries while the tensor cores work for
// the other.
#include "common/pipeline_sm90.cuh"
#include "common/wgmma_sm90.cuh"
#include "gram/fragments.cuh"
#include "gram/split.cuh"

namespace raddle {

constexpr int kStages = GRAM_HOPPER_SHARED_BYTES / SplitStage::kBytes;
// Chunks on their way from memory. The other stages are being split or multiplied.
constexpr int kAhead = kStages - 2;
constexpr int kConsumers = kSide / kGroupRows, kFragments = kSide / 8;
static_assert((kConsumers + 1) * kGroupThreads == GRAM_HOPPER_THREADS, "the host launches these");

RADDLE_DEVICE void produce(const GramParams &p, SplitStage stages, Ring<kStages> ring) {
  UnitCopy<float, kGroupThreads, kSide, kSide> copy{GramUnit(p)};
  Ring<kStages> ahead = ring;
#pragma unroll 1
  for (unsigned chunk = 0; chunk < copy.chunks.count + kAhead; ++chunk, ahead.advance()) {
    if (chunk >= kAhead) {
      await_copies<kAhead - 1>();
      split_chunk<kGroupThreads>(stages[ring.stage].b());
      ring.full().arrive();
      ring.advance();
    }
    if (chunk < copy.chunks.count) ahead.await_empty();
    copy.start(stages[ahead.stage], chunk);
  }
}

// A warp's 16 rows of a chunk that is not split, as one operand for each plane.
struct Left {
  uint4 of[kPlanes];

  RADDLE_DEVICE Left(Chunk<kSide> chunk, unsigned row) {
    const unsigned lane = threadIdx.x % kWave;
    const uint32_t first = chunk.vector(row + lane / 4, 2 * (lane % 4));
    const auto split = [&](int down, int odd) {
      return Halves(load_vector(chunk.step(first, down, odd)));
    };
    const Halves x = split(0, 0), y = split(8, 0), z = split(0, 1), w = split(8, 1);
#pragma unroll
    for (int i = 0; i < kPlanes; ++i) of[i] = {x.of[i], y.of[i], z.of[i], w.of[i]};
  }
};

// Starts one chunk's sum of the real part of conjugate(a) * b, or of its imaginary part.
template <bool kImaginary>
RADDLE_DEVICE void start_part(Sums<kSide> &sums, const Left &a, Chunk<kSide> b) {
  const auto start = [&](Plane a_real, Plane b_real, bool adds) {
    start_step<false>(Half(), sums, a.of[a_real], columns_of(b, b_real + kImaginary), adds);
    start_step<false, kImaginary ? -1 : 1>(Half(), sums, a.of[a_real + 1],
                                           columns_of(b, b_real + !kImaginary), true);
  };
  begin_products();
  start(kRealLow, kRealHigh, false);
  start(kRealHigh, kRealLow, true);
  start(kRealHigh, kRealHigh, true);
  commit_products();
}

RADDLE_DEVICE void consume(const GramParams &p, SplitStage stages, Ring<kStages> ring,
                           unsigned group) {
  const Turns<kConsumers> turns{group};
  const int warp_row = (threadIdx.x / kWave - kGroupWarps) * 16;
  // The real parts, and then the imaginary ones.
  float entries[2 * kFragments][4] = {};
  Sums<kSide> sums;
  const auto add_part = [&](const Left &a, auto part) {
    constexpr bool kImaginary = decltype(part)::value;
    turns.take();
    start_part<kImaginary>(sums, a, stages[ring.stage].b());
    turns.pass();
    await_products<0>();
    pin(sums);
#pragma unroll
    for (int i = 0; i < 4 * kFragments; ++i) {
      entries[kImaginary * kFragments + i / 4][i % 4] += sums[i / 4][i % 4];
    }
  };
  turns.start();
  sum_chunks<kPeriod>(entries, uniform(Chunks<float>(GramUnit(p)).count), [&](unsigned) {
    ring.await_full();
    // Here and not in the producer, where it would wait for the copies of later chunks.
    publish_to_async();
    const Left a(stages[ring.stage].a(), warp_row);
    add_part(a, std::false_type());
    add_part(a, std::true_type());
    ring.empty().arrive();
    ring.advance();
  });
  turns.finish();
  finish_fragments<1, kFragments>(GramUnit(p), warp_row, 0, [&](int fragment, int i) {
    return lowered(entries[fragment][i], entries[kFragments + fragment][i]);
  });
}

RADDLE_KERNEL(GRAM_HOPPER_THREADS, 1) gram_hopper(RADDLE_PARAMS(GramParams) p) {
  extern __shared__ __align__(1024) char shared[];
  const SplitStage stages{shared_address(shared)};
  const Ring<kStages> ring{stages[kStages].address};
  static_assert(kStages * SplitStage::kBytes + ring.kBytes <= GRAM_HOPPER_SHARED_BYTES,
                "and the barriers");
  // Every thread reads or writes the stages itself, so every thread arrives.
  if (threadIdx.x == 0) ring.init(kConsumers * kGroupThreads, kGroupThreads);
  __syncthreads();
  await_previous_kernel();
  const unsigned group = uniform(threadIdx.x / kGroupThreads);
  if (group == 0) {
    give_registers<40>();
    produce(p, stages, ring);
  } else {
    take_registers<232>();
    consume(p, stages, ring, group - 1);
  }
}

}  // namespace raddle
