// Causal attention of a sequence's last queries, with its keys and values spread over the ranks.
// Each rank attends to its own. Only the outputs and their LSEs travel, and rank 0 merges them.
//
//   mpiexec -n 3 attention [KEYS]
#include <math.h>

#include "ranks.h"

enum { QUERIES = 4, HEADS = 2, DIM = 8, MOST_KEYS = 1 << 24 };

// One rank's result, as it travels.
typedef struct {
  float out[QUERIES][HEADS][DIM];
  float lse[HEADS][QUERIES];
} Part;

// MPI reads and writes pinned memory as it does any other, so it need not know of GPUs.
static void *pinned(const Rank *self, uint64_t bytes) {
  void *memory;
  TOGETHER(self, raddle_memory_alloc, self->context, RADDLE_MEMORY_PINNED, bytes, &memory);
  return memory;
}

static raddle_tensor view(const Rank *self, void *data, uint32_t rank, const int64_t *shape) {
  raddle_tensor tensor;
  TRY(raddle_tensor_wrap, self->context, RADDLE_MEMORY_PINNED, data, RADDLE_DTYPE_FLOAT32, rank,
      shape, &tensor);
  return tensor;
}

static raddle_tensor out_of(const Rank *self, Part *part) {
  return view(self, part->out, 4, (int64_t[]){1, QUERIES, HEADS, DIM});
}

static raddle_tensor lse_of(const Rank *self, Part *part) {
  return view(self, part->lse, 3, (int64_t[]){1, HEADS, QUERIES});
}

// Made-up numbers for some positions of a sequence, which are the same on any rank.
static raddle_tensor new_sequence(const Rank *self, Share positions, int64_t heads, int seed) {
  const int64_t width = heads * DIM;
  float *data = pinned(self, positions.count * width * sizeof *data);
  for (int64_t i = 0; i < positions.count * width; i++) {
    const int64_t index = positions.first * width + i;
    data[i] = (float)sin(index * index % 1009 + seed);
  }
  return view(self, data, 4, (int64_t[]){1, positions.count, heads, DIM});
}

static void attend(const Rank *self, int64_t keys, Part *own) {
  const Share share = share_of(self, keys);
  print_shares(self, share.count, "keys");
  const raddle_attention_desc desc = {.struct_size = sizeof desc,
                                      .features = RADDLE_ATTENTION_CAUSAL};
  raddle_attention_args args = {
      .struct_size = sizeof args,
      .out = out_of(self, own),
      .lse = lse_of(self, own),
      // Positions count from this rank's first key. A query before it gets an LSE of -infinity.
      .present = RADDLE_ATTENTION_HAS_Q_OFFSET,
      .q_offset = keys - QUERIES - share.first,
  };
  args.q = new_sequence(self, (Share){0, QUERIES}, HEADS, 0);
  args.k = new_sequence(self, share, 1, 1);
  args.v = new_sequence(self, share, 1, 2);
  TOGETHER(self, raddle_attend, self->context, &desc, &args, NULL);
  TRY(raddle_memory_free, self->context, args.q.data);
  TRY(raddle_memory_free, self->context, args.k.data);
  TRY(raddle_memory_free, self->context, args.v.data);
}

static void merge(const Rank *self, Part *parts, Part *whole) {
  raddle_tensor outs[self->world], lses[self->world];
  for (int rank = 0; rank < self->world; rank++) {
    outs[rank] = out_of(self, &parts[rank]);
    lses[rank] = lse_of(self, &parts[rank]);
  }
  const raddle_merger_args args = {.struct_size = sizeof args,
                                   .parts = self->world,
                                   .outs = outs,
                                   .lses = lses,
                                   .out = out_of(self, whole),
                                   .lse = lse_of(self, whole)};
  TRY(raddle_merge, self->context, NULL, &args, NULL);
}

static void print(const Part *whole) {
  for (int query = 0; query < QUERIES; query++) {
    for (int head = 0; head < HEADS; head++) {
      printf("query %d, head %d, LSE and output: %9.6f", query, head, whole->lse[head][query]);
      for (int i = 0; i < DIM; i++) printf(" %9.6f", whole->out[query][head][i]);
      puts("");
    }
  }
}

int main(int argc, char **argv) {
  const Rank self = start_rank(&argc, &argv);
  const int64_t keys =
      read_size(&self, argc, argv, 1000, MOST_KEYS, "usage: attention [KEYS], from 1 to 2^24");
  Part *result = pinned(&self, sizeof(Part)), *parts = pinned(&self, self.world * sizeof(Part));
  const int floats = sizeof(Part) / sizeof(float);
  attend(&self, keys, result);
  MPI_Gather(result, floats, MPI_FLOAT, parts, floats, MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (self.rank == 0) {
    merge(&self, parts, result);
    print(result);
  }
  TRY(raddle_memory_free, self.context, result);
  TRY(raddle_memory_free, self.context, parts);
  return finish_rank(&self);
}
