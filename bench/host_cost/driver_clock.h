// Times the calls that the library makes into the CUDA driver.
#ifndef RADDLE_BENCH_DRIVER_CLOCK_H
#define RADDLE_BENCH_DRIVER_CLOCK_H

#include <stdint.h>

typedef enum {
  LAUNCHES,  // Kernels, fills and copies.
  CONTEXTS,  // Making the context current, and asking for a stream's.
  POINTERS,  // Asking where a tensor is.
  MAPS,      // Describing a tensor to Hopper's copy engine.
  KINDS,
} Kind;

typedef struct {
  Kind last_timed;  // Later kinds are counted, but no clock is read for them.
  int64_t calls[KINDS], nanoseconds[KINDS];
} DriverClock;
extern DriverClock driver_clock;

int64_t now_nanoseconds(void);

#endif
