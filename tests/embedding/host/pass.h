// A loader's pass over numbered rows in host memory, on the mock driver. The stand-in for the
// kernel copies a batch's rows to its states, so a consumer can tell which rows reached it.
#ifndef RADDLE_TESTS_PASS_H
#define RADDLE_TESTS_PASS_H

#include "rig.h"

enum {
  WIDTH = 16,
  BATCH_ROWS = 8,
  BATCH_VALUES = BATCH_ROWS * WIDTH,
  BATCH_BYTES = BATCH_VALUES * sizeof(double),
  MOST_BATCHES = 200,
};

// Each value is its own index.
extern double numbered[MOST_BATCHES * BATCH_VALUES];
// Real states, so that they are as large as the rows, and one's buffer can serve as the other's.
extern const raddle_encoder_desc REAL_STATES;

typedef struct {
  raddle_context *context;
  void *stream;
} Host;

// Sets `numbered` and the kernel.
void prepare_passes(void);
// The same, and watches for hazards, and makes a context and a stream.
Host host_open(void);
void host_close(Host host);

raddle_loader_desc describe_pass(int batches, uint32_t readers, uint32_t depth);
raddle_loader *open_pass(Host host, raddle_loader_desc desc);
// NULL at the end.
raddle_batch *next_batch(raddle_loader *loader, void *stream);
raddle_batch_info info_of(const raddle_batch *batch);
raddle_loader_stats loader_stats(const raddle_loader *loader);
// Reads the states on `stream`, which the host does not wait for. They must be batch `index`.
void consume(Host host, void *stream, raddle_batch_info info, int index);
// Consumes and destroys the batches from `first` up to `end`.
void consume_batches(Host host, raddle_loader *loader, int first, int end);
// Does that for a whole pass.
raddle_loader_stats run_pass(Host host, raddle_loader_desc desc);

#endif
