// A layer of any shape and strides on any card, bound by its four-byte dot products.
//
// A block has a tile of 64 x 64 and each thread 4 x 4 of it. While a chunk of terms is multiplied
// from shared memory, the next is on its way to registers.
#include "int8/finish.cuh"

namespace raddle {

constexpr int kSide = LINEAR_GENERAL_SIDE, kThreads = LINEAR_GENERAL_THREADS;
constexpr int kChunkWords = 16, kOwnWords = kSide * kChunkWords / kThreads;
static_assert(kThreads * 16 == kSide * kSide, "a thread has 4 x 4 sums");

// By word, then by row. The padding spreads a row's words over the banks.
using Chunk = uint32_t[kChunkWords][kSide + 4];

// A thread's words of one operand's chunk.
struct Words {
  uint32_t of[kOwnWords];

  // Neighbouring threads read along whichever axis is nearer to dense.
  static RADDLE_DEVICE Corner place(const ByteRows &rows, int i) {
    const unsigned index = threadIdx.x + i * kThreads;
    const bool is_transposed = rows.count > 1 && llabs(rows.row_stride) < llabs(rows.term_stride);
    return is_transposed ? Corner{index % kSide, index / kSide}
                         : Corner{index / kChunkWords, index % kChunkWords};
  }

  RADDLE_DEVICE void load(const ByteRows &rows, unsigned first_row, unsigned first, unsigned end) {
#pragma unroll
    for (int i = 0; i < kOwnWords; ++i) {
      const Corner at = place(rows, i);
      const unsigned row = first_row + at.row, term = first + 4 * at.column;
      if (row >= rows.count) {
        of[i] = 0;
      } else if (rows.aligned && term + 4 <= end) {
        of[i] = *reinterpret_cast<const uint32_t *>(row_of(rows, row) + term);
      } else {
        of[i] = gather_word(row_of(rows, row), rows.term_stride, term, end);
      }
    }
  }

  RADDLE_DEVICE void store(const ByteRows &rows, Chunk &chunk) const {
#pragma unroll
    for (int i = 0; i < kOwnWords; ++i) chunk[place(rows, i).column][place(rows, i).row] = of[i];
  }
};

template <typename X, typename W>
RADDLE_DEVICE void multiply(int4 (&sums)[4], const Chunk &x, const Chunk &w, Corner own) {
#pragma unroll 4
  for (int word = 0; word < kChunkWords; ++word) {
    const uint4 left = *reinterpret_cast<const uint4 *>(&x[word][own.row]);
    const uint4 right = *reinterpret_cast<const uint4 *>(&w[word][own.column]);
    const uint32_t rows[] = {left.x, left.y, left.z, left.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i].x = add_products(sums[i].x, X(), rows[i], W(), right.x);
      sums[i].y = add_products(sums[i].y, X(), rows[i], W(), right.y);
      sums[i].z = add_products(sums[i].z, X(), rows[i], W(), right.z);
      sums[i].w = add_products(sums[i].w, X(), rows[i], W(), right.w);
    }
  }
}

RADDLE_KERNEL(kThreads) linear_general_64x64(RADDLE_PARAMS(LinearParams) p) {
  __shared__ __align__(16) Chunk x_chunk, w_chunk;
  __shared__ Terms<kSide, kSide> terms;
  const Corner tile = banded(blockIdx.x, p.row_tiles, p.column_tiles, kBandTiles);
  const Corner corner{tile.row * kSide, tile.column * kSide};
  const Corner own{threadIdx.x / (kSide / 4) * 4, threadIdx.x % (kSide / 4) * 4};
  await_previous_kernel();
  terms.load(p, corner, threadIdx.x, kThreads, true);
  int4 sums[4] = {};
  Words x, w;
#pragma unroll 1
  for (unsigned first = 0;; first += 4 * kChunkWords) {
    x.load(p.x, corner.row, first, p.terms);
    w.load(p.w, corner.column, first, p.terms);
    if (first > 0 && corner.row + own.row < p.x.count) {
      with_signs(p, [&](auto of_x, auto of_w) {
        multiply<decltype(of_x), decltype(of_w)>(sums, x_chunk, w_chunk, own);
      });
    }
    __syncthreads();
    if (first >= p.terms) break;
    x.store(p.x, x_chunk);
    w.store(p.w, w_chunk);
    __syncthreads();
  }
#pragma unroll 1
  for (int i = 0; i < 4; ++i) {
    write_quad(p, terms, own.row + i, own.column, sums[0]);
    sums[0] = sums[1], sums[1] = sums[2], sums[2] = sums[3];
  }
}

}  // namespace raddle
