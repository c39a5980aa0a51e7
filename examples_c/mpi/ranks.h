// What the MPI examples share: a device for each rank, printing in turn, and failing together.
#ifndef RADDLE_EXAMPLES_RANKS_H
#define RADDLE_EXAMPLES_RANKS_H

#include <inttypes.h>
#include <mpi.h>

#include "../common.h"

typedef struct {
  int rank, world;
  raddle_context *context;
  raddle_device_info device;
} Rank;

// Every rank calls this. If any has a `failure`, the lowest prints it and all of them exit, so that
// none is left waiting for another.
static inline void stop_if_any(const Rank *self, const char *failure) {
  int lowest = failure ? self->rank : self->world;
  MPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (lowest == self->world) return;
  if (lowest == self->rank) fprintf(stderr, "error: %s\n", failure);
  MPI_Finalize();
  exit(EXIT_FAILURE);
}

// As TRY, for a call that every rank makes.
#define TOGETHER(self, function, ...)                                            \
  do {                                                                           \
    raddle_error failure;                                                        \
    stop_if_any(self, function(__VA_ARGS__, &failure) ? failure.message : NULL); \
  } while (0)

// The ranks of one machine take its cards in turn, or else divide its processors.
static inline Rank start_rank(int *argc, char ***argv) {
  Rank self = {.device.struct_size = sizeof self.device};
  int place, neighbours;
  MPI_Comm machine;
  // Raddle has threads of its own, which never call MPI.
  MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &(int){0});
  MPI_Comm_rank(MPI_COMM_WORLD, &self.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &self.world);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &place);
  MPI_Comm_size(machine, &neighbours);
  MPI_Comm_free(&machine);

  raddle_backend_info cuda = {.struct_size = sizeof cuda};
  raddle_context_desc desc = {.struct_size = sizeof desc};
  TOGETHER(&self, raddle_backend_get_info, RADDLE_BACKEND_CUDA, &cuda);
  TOGETHER(&self, raddle_device_get_info, RADDLE_BACKEND_CPU, 0, &self.device);
  if (cuda.device_count > 0) {
    desc.backend = RADDLE_BACKEND_CUDA;
    desc.device = place % (int)cuda.device_count;
  } else {
    if (self.rank == 0) printf("using the CPU: %s\n", cuda.reason);
    desc.cpu_threads = (self.device.processors + (uint32_t)neighbours - 1) / (uint32_t)neighbours;
  }
  TOGETHER(&self, raddle_context_create, &desc, &self.context);
  TOGETHER(&self, raddle_context_get_info, self.context, &self.device);
  return self;
}

static inline int finish_rank(const Rank *self) {
  raddle_context_destroy(self->context);
  MPI_Finalize();
  return EXIT_SUCCESS;
}

// The only argument, a whole number from 1 to `most`, or `usual` if there is none.
static inline int64_t read_size(const Rank *self, int argc, char **argv, int64_t usual,
                                int64_t most, const char *usage) {
  char *rest = "";
  const int64_t size = argc > 1 ? strtoll(argv[1], &rest, 10) : usual;
  stop_if_any(self, argc > 2 || *rest || size < 1 || size > most ? usage : NULL);
  return size;
}

typedef struct {
  int64_t first, count;
} Share;

// This rank's even share of `total` things, which may be none.
static inline Share share_of(const Rank *self, int64_t total) {
  const int64_t first = total * self->rank / self->world;
  return (Share){first, total * (self->rank + 1) / self->world - first};
}

// Every rank calls this, and rank 0 prints each one's device and how many `things` it has.
static inline void print_shares(const Rank *self, int64_t count, const char *things) {
  char line[320];
  snprintf(line, sizeof line, "rank %d: %" PRId64 " %s on %s", self->rank, count, things,
           self->device.name);
  if (self->rank != 0) MPI_Send(line, sizeof line, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  for (int rank = 0; self->rank == 0 && rank < self->world; rank++) {
    if (rank > 0) MPI_Recv(line, sizeof line, MPI_CHAR, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    puts(line);
  }
}

#endif
