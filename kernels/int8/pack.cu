// Sums 8-bit rows, copies them to aligned ones, or both. It is bound by reading them once.
#include "int8/bytes.cuh"

namespace raddle {

static_assert(kWave % PACK_ROW_THREADS == 0, "a row's lanes are in one wave");

RADDLE_DEVICE uint4 load_terms(const PackParams &p, const char *row, unsigned first) {
  if (p.from.aligned && first + 16 <= p.width) return *reinterpret_cast<const uint4 *>(row + first);
  const auto word = [&](int i) { return gather_word(row, p.from.term_stride, first + i, p.width); };
  return {word(0), word(4), word(8), word(12)};
}

RADDLE_KERNEL(PACK_THREADS) pack_rows(RADDLE_PARAMS(PackParams) p) {
  constexpr unsigned kTogether = 4, kSpan = 16 * PACK_ROW_THREADS, kOnes = 0x01010101;
  const unsigned lane = threadIdx.x % PACK_ROW_THREADS;
  const unsigned row =
      blockIdx.x * (PACK_THREADS / PACK_ROW_THREADS) + threadIdx.x / PACK_ROW_THREADS;
  const unsigned width = row < p.from.count ? p.width : 0;
  await_previous_kernel();
  int sum = 0;
#pragma unroll 1
  for (unsigned first = 16 * lane; first < width; first += kTogether * kSpan) {
    uint4 vectors[kTogether] = {};
#pragma unroll
    for (unsigned i = 0, term = first; i < kTogether; ++i, term += kSpan) {
      if (term < width) vectors[i] = load_terms(p, row_of(p.from, row), term);
    }
#pragma unroll
    for (unsigned i = 0, term = first; i < kTogether; ++i, term += kSpan) {
      const uint4 vector = vectors[i];
      if (p.copy != 0 && term < width)
        *reinterpret_cast<uint4 *>(p.copy + row * p.pitch + term) = vector;
      for (const uint32_t word : {vector.x, vector.y, vector.z, vector.w}) {
        sum = p.from.is_unsigned ? add_products(sum, uint8_t(), word, int8_t(), kOnes)
                                 : add_products(sum, int8_t(), word, int8_t(), kOnes);
      }
    }
  }
  uint32_t total = sum;
#pragma unroll
  for (int mask = PACK_ROW_THREADS / 2; mask > 0; mask /= 2) total += shuffle_xor(total, mask);
  if (p.sums != 0 && lane == 0 && row < p.from.count)
    reinterpret_cast<uint32_t *>(p.sums)[row] = total;
}

}  // namespace raddle
