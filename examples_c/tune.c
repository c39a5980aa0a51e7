// Usage: tune FILE. Times each way to run one step of decoding, stores the fastest in FILE, and
// plans from those bytes. A later run finds the file, and skips the timing.
#include "common.h"

enum { HEADS = 32, KV_HEADS = 8, KEYS = 4096, HEAD_DIM = 64 };

// A float16 tensor of one sequence, whose every element is 0x3c3c, about 1.06.
static raddle_tensor new_tensor(const raddle_context *context, int64_t length, int64_t heads) {
  const int64_t shape[] = {1, length, heads, HEAD_DIM};
  raddle_tensor tensor;
  TRY(raddle_tensor_alloc, context, RADDLE_MEMORY_DEVICE, RADDLE_DTYPE_FLOAT16, 4, shape, &tensor);
  TRY(raddle_memory_fill, context, tensor.data, 0x3c, (uint64_t)(2 * length * heads * HEAD_DIM),
      NULL);
  return tensor;
}

static void print_choice(const char *what, const raddle_choice *choice) {
  printf("%s: %s, tile %u x %u, splits %u, cluster %u\n", what, choice->kernel_name,
         choice->tile_rows, choice->tile_columns, choice->splits, choice->cluster_size);
}

// Stores the fastest candidate in `stored`, and returns its size.
static uint64_t tune(const raddle_context *context, const raddle_attention_desc *desc,
                     const raddle_attention_args *args, void *stored, uint64_t capacity) {
  raddle_attention *plan;
  raddle_choice choice = {.struct_size = sizeof choice};
  uint32_t fastest;
  uint64_t size;
  TRY(raddle_attention_create, context, desc, &plan);
  TRY(raddle_attention_tune, plan, args, NULL, &fastest);
  TRY(raddle_attention_get_candidate, plan, args, fastest, &choice);
  TRY(raddle_attention_store_candidate, plan, args, fastest, stored, capacity, &size);
  raddle_attention_destroy(plan);
  print_choice("fastest", &choice);
  return size;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: tune FILE\n", stderr);
    return EXIT_FAILURE;
  }
  raddle_context *context = open_device();
  raddle_attention_desc desc = {.struct_size = sizeof desc,
                                .q_dtype = RADDLE_DTYPE_FLOAT16,
                                .heads = HEADS,
                                .kv_heads = KV_HEADS,
                                .head_dim = HEAD_DIM};
  raddle_attention_args args = {.struct_size = sizeof args,
                                .q = new_tensor(context, 1, HEADS),
                                .k = new_tensor(context, KEYS, KV_HEADS),
                                .v = new_tensor(context, KEYS, KV_HEADS),
                                .out = new_tensor(context, 1, HEADS)};

  unsigned char stored[RADDLE_MAX_STORED_CHOICE_BYTES];
  uint64_t size;
  FILE *file = fopen(argv[1], "rb");
  if (file) {
    size = fread(stored, 1, sizeof stored, file);
    fclose(file);
  } else {
    size = tune(context, &desc, &args, stored, sizeof stored);
    file = fopen(argv[1], "wb");
    if (!file || fwrite(stored, 1, size, file) != size || fclose(file) != 0) {
      perror(argv[1]);
      return EXIT_FAILURE;
    }
  }

  // A file that is damaged, or is for another problem or card, is refused here with the reason.
  raddle_attention *plan;
  raddle_attention_info info = {.struct_size = sizeof info};
  raddle_choice choice = {.struct_size = sizeof choice};
  desc.stored_choice = stored;
  desc.stored_choice_bytes = size;
  TRY(raddle_attention_create, context, &desc, &plan);
  TRY(raddle_attention_get_info, plan, &info);
  TRY(raddle_attention_get_choice, plan, &args, &choice);
  print_choice(info.stored_state == RADDLE_STORED_RETIRED ? "retired, so" : "reopened", &choice);

  uint16_t first;
  args.workspace_bytes = info.workspace_bytes;
  TRY(raddle_memory_alloc, context, RADDLE_MEMORY_DEVICE, args.workspace_bytes, &args.workspace);
  TRY(raddle_memory_fill, context, args.out.data, 0, sizeof first, NULL);
  TRY(raddle_attention_run, plan, &args, NULL);
  TRY(raddle_memory_copy, context, &first, args.out.data, sizeof first, NULL);
  TRY(raddle_stream_synchronize, context, NULL);
  printf("the mean of the values is %#x\n", (unsigned)first);

  raddle_attention_destroy(plan);
  void *memory[] = {args.q.data, args.k.data, args.v.data, args.out.data, args.workspace};
  for (size_t i = 0; i < sizeof memory / sizeof *memory; i++)
    TRY(raddle_memory_free, context, memory[i]);
  raddle_context_destroy(context);
  return EXIT_SUCCESS;
}
