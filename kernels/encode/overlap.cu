// All that follows from the norms and the inner product of two rows: the metrics, and the shards
// and the gradient of amplitude encoding. Memory bandwidth bounds it.
//
// A row belongs to a power of two of a block's threads. When few rows are long, each is cut into
// pieces with a block for each: one launch sums the pieces, and the next adds up those sums.
#include "encode/matrix.cuh"
#include "encode/norms.cuh"
#include "encode/overlap.cuh"

namespace raddle {

constexpr int kBatch = OVERLAP_BATCH;
using Batch = Complex<double>[kBatch];

// A thread's share of one piece of a row.
struct Share {
  const OverlapParams &p;
  int threads, thread;
  unsigned piece;
  int64_t row;

  RADDLE_DEVICE Share(const OverlapParams &params, unsigned blocks_for_a_row)
      : p(params),
        threads(1 << p.row_threads_log2),
        thread(threadIdx.x & (threads - 1)),
        piece(blockIdx.x % blocks_for_a_row),
        row((int64_t(blockIdx.x / blocks_for_a_row) * ENCODE_THREADS + threadIdx.x) >>
            p.row_threads_log2) {}

  RADDLE_DEVICE bool leads() const { return piece == 0 && thread == 0; }
  RADDLE_DEVICE Overlap *sums() const {
    return reinterpret_cast<Overlap *>(p.sums) + row * p.pieces;
  }

  // Calls `use` with the first column of each batch that starts before `end`, and with its values.
  template <typename Use>
  RADDLE_DEVICE void for_batches(int64_t end, Use use) const {
    if (row >= p.rows) return;
    const int64_t step = int64_t(p.pieces) * threads * kBatch;
    for (int64_t first = piece * threads * kBatch + thread; first < end; first += step) {
      const RawNumbers<kBatch> raw_a(p.a.matrix, row, first, threads),
          raw_b(p.b, row, first, threads);
      Batch a, b;
      raw_a.convert(p.a.matrix.element, a);
      raw_b.convert(p.b.element, b);
      if (p.adjusts) adjust(first, a);
      use(first, a, b);
    }
  }

  // The sum over the piece, in all of its threads.
  RADDLE_DEVICE Overlap sum_of_piece() const {
    Overlap sum = Overlap::zero();
    for_batches(p.length, [&](int64_t, Batch &a, Batch &b) { sum = sum.plus(Overlap::of(a, b)); });
    return over_threads(sum);
  }

  RADDLE_DEVICE Overlap sum_of_row() const {
    if (p.pieces == 1) return sum_of_piece();
    Overlap sum = Overlap::zero();
    for (unsigned i = thread; i < p.pieces; i += threads) sum = sum.plus(sums()[i]);
    return over_threads(sum);
  }

  // Writes number(a, b, column) for each column of the output.
  template <typename Number>
  RADDLE_DEVICE void write(Number number) const {
    for_batches(p.output.width, [&](int64_t first, Batch &a, Batch &b) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int64_t column = first + i * threads;
        if (column < p.output.width)
          store_number(p.output, row, column, number(a[i], b[i], column));
      }
    });
  }

 private:
  RADDLE_DEVICE void adjust(int64_t first, Batch &a) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int64_t column = first + i * threads;
      if (column < p.a.matrix.width) {
        a[i] = {scaled_and_offset(a[i].re, p.a.scale, p.a.offset), a[i].im * p.a.scale};
      } else if (column < p.length) {
        a[i].re = p.pad_with;
      }
    }
  }

  RADDLE_DEVICE Overlap over_threads(Overlap own) const {
    __shared__ Overlap waves[ENCODE_THREADS / kWave];
    return sum_over_threads(own, threads, waves);
  }
};

RADDLE_KERNEL(ENCODE_THREADS) overlap_pieces(RADDLE_PARAMS(OverlapParams) p) {
  const Share share(p, p.pieces);
  await_previous_kernel();
  const Overlap sum = share.sum_of_piece();
  if (share.thread == 0) share.sums()[share.piece] = sum;
}

RADDLE_KERNEL(ENCODE_THREADS) overlap_metric(RADDLE_PARAMS(OverlapParams) p) {
  const Share share(p, 1);
  await_previous_kernel();
  const auto [a, b, inner] = share.sum_of_row();
  if (!share.leads() || share.row >= p.rows) return;
  double result = NAN;
  if (a.is_norm() && b.is_norm()) {
    const double fidelity = min(inner.squared_size() / (a.sum * b.sum), 1.0);
    result = p.distance ? sqrt(1 - fidelity) : fidelity;
  } else {
    const bool finite = isfinite(a.sum + b.sum);
    record_bad_row(p.bad_rows, share.row, finite ? Reason::ZeroNorm : Reason::NotFinite);
  }
  *at<double>(p.output.view, share.row) = result;
}

RADDLE_KERNEL(ENCODE_THREADS) overlap_squares(RADDLE_PARAMS(OverlapParams) p) {
  const Share share(p, 1);
  await_previous_kernel();
  const Squares<double> sum = share.sum_of_row().a;
  if (!share.leads() || share.row >= p.rows) return;
  for (int part = 0; part < 3; ++part) *at<double>(p.squares, share.row, part) = part_of(sum, part);
}

RADDLE_KERNEL(ENCODE_THREADS) overlap_shard(RADDLE_PARAMS(OverlapParams) p) {
  const Share share(p, p.pieces);
  await_previous_kernel();
  if (share.row >= p.rows) return;
  auto total = Squares<double>::zero();
  for (int part = 0; part < 3; ++part) {
    total = total.plus(from_part(*at<double>(p.squares, share.row, part), part));
  }
  const double shrink = power_of_two<double>(-total.exponent), inverse = 1 / sqrt(total.sum);
  share.write([&](Complex<double> a, Complex<double>, int64_t column) {
    if (total.is_norm()) return a * shrink * inverse;
    return substitute<double>(p.bad_rows, p.first_amplitude + column == 0);
  });
  if (share.leads()) describe_row(p.norms, p.bad_rows, share.row, total);
}

// With the state s = a / |a|, the gradient by a is (g - s Re <s|g>) / |a|.
RADDLE_KERNEL(ENCODE_THREADS) overlap_gradient(RADDLE_PARAMS(OverlapParams) p) {
  const Share share(p, p.pieces);
  await_previous_kernel();
  const Overlap sum = share.sum_of_row();
  const double shrink = power_of_two<double>(-sum.a.exponent), inverse = 1 / sqrt(sum.a.sum);
  const double shrink_g = power_of_two<double>(-sum.b.exponent), along = sum.inner.re * inverse;
  // All the powers of two come last, in three steps, so only a result that is too large overflows.
  int exponent;
  const double factor = frexp(p.a.scale, &exponent) * inverse;
  exponent = min(exponent + sum.b.exponent - sum.a.exponent, 3000);
  const double third = power_of_two<double>(exponent / 3);
  const double rest = power_of_two<double>(exponent - exponent / 3 * 2);
  share.write([&](Complex<double> a, Complex<double> g, int64_t) {
    if (!sum.a.is_norm()) return substitute<double>(p.bad_rows, false);
    return (g * shrink_g - a * shrink * inverse * along) * factor * third * third * rest;
  });
  if (share.leads() && share.row < p.rows) describe_row(p.norms, p.bad_rows, share.row, sum.a);
}

}  // namespace raddle
