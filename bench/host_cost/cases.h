// The runs whose cost is measured.
#ifndef RADDLE_BENCH_CASES_H
#define RADDLE_BENCH_CASES_H

#include "../../examples_c/common.h"

typedef struct {
  raddle_context *context;
  void *stream;
  raddle_report *report;
  void *allocations[64];  // The current case's.
  int allocation_count;
  int layers;  // Of a chain, each of which counts as a run. Otherwise 0.
} Bench;

// Makes run number `turn` of a case.
typedef void Run(const Bench *bench, const void *plan, void *args, int turn);

// Plans each case, and gives it to `measure`.
void visit_cases(Bench *bench);

void measure(const Bench *bench, const char *name, Run *run, const void *plan, void *args);

#endif
