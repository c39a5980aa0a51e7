// Rows of floats to 8 bits, bound by memory.
//
// A row's threads hold it in registers while they agree on its range, so it is read once. Of a row
// that is too long for that, the part that they do not hold is read again.
#include "common/report.cuh"
#include "common/view.cuh"
#include "int8/bytes.cuh"

namespace raddle {

constexpr unsigned kRun = 8, kRuns = QUANTISE_HELD / kRun;

// A row's values, with 0 counted among them. Either is an infinity if a value is not finite.
struct Range {
  float least = 0, greatest = 0;

  RADDLE_DEVICE void add(Range more) {
    least = fminf(least, more.least), greatest = fmaxf(greatest, more.greatest);
  }

  RADDLE_DEVICE void add(float value) { add({value, value == value ? value : INFINITY}); }

  // Makes it the range of the caller's run of `threads` threads. The whole block calls it.
  RADDLE_DEVICE void agree(unsigned threads) {
    __shared__ float2 waves[QUANTISE_MOST_THREADS / kWave];
    for (unsigned mask = 1; mask < min(threads, kWave); mask *= 2) {
      add({shuffle_xor(least, mask), shuffle_xor(greatest, mask)});
    }
    if (threads <= kWave) return;
    const unsigned wave = threadIdx.x / kWave;
    if (threadIdx.x % kWave == 0) waves[wave] = {least, greatest};
    __syncthreads();
    for (unsigned i = 1; i < threads / kWave; ++i) add({waves[wave ^ i].x, waves[wave ^ i].y});
  }
};

struct Scaling {
  float scale, zero;
};

RADDLE_DEVICE Scaling worked_out(const QuantiseParams &p, Range range) {
  const bool is_symmetric = p.rule == Rule::Symmetric;
  if (range.greatest == range.least) return {1, is_symmetric || p.is_unsigned ? 0.0f : -128.0f};
  if (is_symmetric) return {fmaxf(fmaxf(range.greatest, -range.least) / 127, kLeastNormal), 0};
  const float scale = fmaxf(float((double(range.greatest) - range.least) / 255), kLeastNormal);
  return {scale, rounded_plus(-range.least / scale, p.is_unsigned ? 0 : -128)};
}

// The runs that a thread has of `kRuns` * `row_threads` neighbouring ones, from `first` on.
template <typename T>
struct Held {
  struct alignas(16) Run {
    T of[kRun];
  } runs[kRuns];

  static RADDLE_DEVICE unsigned column(const QuantiseParams &p, unsigned first, unsigned run) {
    return first + (run * p.row_threads + (threadIdx.x & p.row_threads - 1)) * kRun;
  }

  // What lies past `width` is 0.
  RADDLE_DEVICE void load(const QuantiseParams &p, unsigned row, unsigned first, unsigned width) {
#pragma unroll
    for (unsigned i = 0; i < kRuns; ++i) {
      const unsigned start = column(p, first, i);
      runs[i] = {};
      if (p.input_aligned && start + kRun <= width) {
        runs[i] = *reinterpret_cast<const Run *>(at<const T>(p.input, row) + start);
      } else if (start < width) {
#pragma unroll
        for (unsigned j = 0; j < kRun; ++j) {
          if (start + j < width) runs[i].of[j] = *at<const T>(p.input, row, start + j);
        }
      }
    }
  }

  RADDLE_DEVICE void widen(Range &range) const {
#pragma unroll
    for (unsigned i = 0; i < QUANTISE_HELD; ++i)
      range.add(float(native(runs[i / kRun].of[i % kRun])));
  }

  RADDLE_DEVICE void store(const QuantiseParams &p, unsigned row, unsigned first, Inverse inverse,
                           float zero) const {
#pragma unroll
    for (unsigned i = 0; i < kRuns; ++i) {
      const unsigned start = column(p, first, i);
      if (start >= p.width) break;
      float v[kRun];
#pragma unroll
      for (unsigned j = 0; j < kRun; ++j) {
        v[j] = rounded_plus(inverse.times(float(native(runs[i].of[j]))), zero);
      }
      const auto word = [&](int j) {
        return p.is_unsigned ? pack_bytes<uint8_t>(v[j], v[j + 1], v[j + 2], v[j + 3])
                             : pack_bytes<int8_t>(v[j], v[j + 1], v[j + 2], v[j + 3]);
      };
      const uint2 words{word(0), word(4)};
      if (p.output_aligned && start + kRun <= p.width) {
        *reinterpret_cast<uint2 *>(at(p.output, row) + start) = words;
        continue;
      }
#pragma unroll
      for (unsigned j = 0; j < kRun; ++j) {
        if (start + j < p.width)
          *at(p.output, row, start + j) = (j < 4 ? words.x : words.y) >> j % 4 * 8;
      }
    }
  }
};

template <typename T>
RADDLE_DEVICE void quantise(const QuantiseParams &p) {
  const unsigned row = blockIdx.x * (blockDim.x / p.row_threads) + threadIdx.x / p.row_threads;
  const unsigned width = row < p.rows ? p.width : 0, span = p.row_threads * QUANTISE_HELD;
  await_previous_kernel();
  // The last span is read last, and so written first.
  Held<T> held;
  Range range;
  unsigned first = 0;
#pragma unroll 1
  for (;; first += span) {
    held.load(p, row, first, width);
    held.widen(range);
    if (first + span >= width) break;
  }
  range.agree(p.row_threads);
  if (row >= p.rows) return;

  const Scaling given{number(p.given_scale, row), number(p.given_zero, row)};
  const bool is_fit = is_divisor(given.scale) && is_zero_point(given.zero, p.is_unsigned);
  const bool is_finite = range.least > -INFINITY && range.greatest < INFINITY;
  Scaling scaling = p.rule == Rule::Given ? given : worked_out(p, range);
  if (!is_fit || !is_finite) scaling = {NAN, 0};
  if (threadIdx.x % p.row_threads == 0) {
    if (!is_fit || !is_finite)
      report_bad_row(p.reporter, row, is_fit ? Reason::NotFinite : Reason::BadScaling);
    if (p.scales.address != 0) *at<float>(p.scales, row) = scaling.scale;
    if (p.zeros.address != 0) *at(p.zeros, row) = char(int(scaling.zero));
  }
  const Inverse inverse = Inverse::of(scaling.scale);
#pragma unroll 1
  for (;; held.load(p, row, first, width)) {
    held.store(p, row, first, inverse, scaling.zero);
    if (first == 0) break;
    first -= span;
  }
}

#define RADDLE_QUANTISE(T, name, blocks)                                                          \
  RADDLE_KERNEL(QUANTISE_MOST_THREADS, blocks) quantise_##name(RADDLE_PARAMS(QuantiseParams) p) { \
    quantise<T>(p);                                                                               \
  }

RADDLE_QUANTISE(Half, float16, 2)
RADDLE_QUANTISE(BFloat16, bfloat16, 2)
RADDLE_QUANTISE(float, float32, 2)
RADDLE_QUANTISE(double, float64, 1)

}  // namespace raddle
