// Stands in for a program's own work on its states: sums over their probabilities, on the host.
#ifndef RADDLE_EXAMPLES_MEASURE_H
#define RADDLE_EXAMPLES_MEASURE_H

#include "ranks.h"

enum { MOST_QUBITS = 40, PIECE = 1 << 16 };

typedef struct {
  uint32_t qubits;
  double sums[1 + MOST_QUBITS];  // The whole probability, and then <Z> of each qubit.
} Measure;

// Adds `count` complex128 amplitudes on the device, the first of which has the index `first`.
static inline void measure(Measure *total, const Rank *self, const void *amplitudes, int64_t first,
                           int64_t count) {
  static double piece[PIECE][2];
  for (int64_t done = 0; done < count; done += PIECE) {
    const int64_t length = count - done < PIECE ? count - done : PIECE;
    TRY(raddle_memory_copy, self->context, piece, (const char *)amplitudes + done * sizeof *piece,
        length * sizeof *piece, NULL);
    TRY(raddle_stream_synchronize, self->context, NULL);
    for (int64_t i = 0; i < length; i++) {
      const double probability = piece[i][0] * piece[i][0] + piece[i][1] * piece[i][1];
      total->sums[0] += probability;
      for (uint32_t qubit = 0; qubit < total->qubits; qubit++) {
        total->sums[1 + qubit] += (first + done + i) >> qubit & 1 ? -probability : probability;
      }
    }
  }
}

// Every rank calls this, and rank 0 prints the means over the `states` that they hold together.
static inline void print_means(Measure *total, const Rank *self, int64_t states) {
  MPI_Allreduce(MPI_IN_PLACE, total->sums, 1 + MOST_QUBITS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (self->rank != 0 || states == 0) return;
  printf("probability: %.12f\n<Z> of each qubit:", total->sums[0] / states);
  for (uint32_t qubit = 0; qubit < total->qubits; qubit++) {
    printf(" %.12f", total->sums[1 + qubit] / states);
  }
  puts("");
}

#endif
