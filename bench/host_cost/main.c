// What each operation's `run` costs the host beyond its launches. It needs only the CUDA driver.
//
// Each run is timed, and so is each launch within it. "beyond" is the median of the difference, and
// includes a reading of the clock for the run and one for each launch. A second pass times the
// other calls into the driver too, to show where that cost lies; "own" is what is left for the
// library. The clock's cost is taken off those four.
//
// The cases take turns, so that a spell of other work on the machine hits all alike. Each figure is
// from the case's middle round, but "slowest" is "beyond" in its worst.
#include "cases.h"
#include "driver_clock.h"

// Waiting after each burst keeps the stream's queue from filling.
enum { ROUNDS = 15, RUNS = 256, BURST = 16, MOST_CASES = 32, TARGET_NANOSECONDS = 3000 };

typedef struct {
  double calls[KINDS], within[KINDS], outside;
} Medians;

typedef struct {
  Medians plain, parts;
} Round;

typedef struct {
  const char *name;
  int layers;
  Round rounds[ROUNDS];
} Case;

static Case cases[MOST_CASES];
static int this_round, case_count;
static double clock_nanoseconds;

static int ascending(const void *a, const void *b) {
  const int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

static double median(int64_t samples[RUNS]) {
  qsort(samples, RUNS, sizeof *samples, ascending);
  return (double)samples[RUNS / 2];
}

static Medians time_runs(const Bench *bench, Run *run, const void *plan, void *args, Kind last) {
  static int64_t calls[KINDS][RUNS], within[KINDS][RUNS], outside[RUNS];
  for (int turn = 0; turn < RUNS; turn++) {
    driver_clock = (DriverClock){.last_timed = last};
    const int64_t start = now_nanoseconds();
    run(bench, plan, args, this_round * RUNS + turn);
    outside[turn] = now_nanoseconds() - start;
    for (Kind kind = 0; kind < KINDS; kind++) {
      calls[kind][turn] = driver_clock.calls[kind];
      within[kind][turn] = driver_clock.nanoseconds[kind];
      outside[turn] -= within[kind][turn];
    }
    if (turn % BURST == BURST - 1) TRY(raddle_stream_synchronize, bench->context, bench->stream);
  }
  Medians medians = {.outside = median(outside)};
  for (Kind kind = 0; kind < KINDS; kind++) {
    medians.calls[kind] = median(calls[kind]);
    medians.within[kind] = median(within[kind]);
  }
  return medians;
}

void measure(const Bench *bench, const char *name, Run *run, const void *plan, void *args) {
  if (case_count == MOST_CASES) {
    fprintf(stderr, "error: there are more than %d cases\n", MOST_CASES);
    exit(EXIT_FAILURE);
  }
  Case *each = &cases[case_count++];
  Round *round = &each->rounds[this_round];
  each->name = name;
  each->layers = bench->layers ? bench->layers : 1;
  round->plain = time_runs(bench, run, plan, args, LAUNCHES);
  round->parts = time_runs(bench, run, plan, args, KINDS);
  if (round->plain.calls[LAUNCHES] == 0) {
    fprintf(stderr, "error: no launch of '%s' was seen, so its cost cannot be told\n", name);
    exit(EXIT_FAILURE);
  }
}

static int faster_first(const void *a, const void *b) {
  const double left = ((const Round *)a)->plain.outside, right = ((const Round *)b)->plain.outside;
  return (left > right) - (left < right);
}

// Prints a row, and returns whether it is on target.
static int print_case(Case *each) {
  qsort(each->rounds, ROUNDS, sizeof *each->rounds, faster_first);
  const Medians plain = each->rounds[ROUNDS / 2].plain, parts = each->rounds[ROUNDS / 2].parts;
  printf("%-26s %8.0f %8.2f %8.2f %8.2f |", each->name, plain.calls[LAUNCHES],
         plain.within[LAUNCHES] / 1000, plain.outside / 1000,
         each->rounds[ROUNDS - 1].plain.outside / 1000);
  double readings = 1 + parts.calls[LAUNCHES];
  for (Kind kind = CONTEXTS; kind < KINDS; kind++) {
    printf(" %8.2f", (parts.within[kind] - parts.calls[kind] * clock_nanoseconds) / 1000);
    readings += parts.calls[kind];
  }
  printf(" %8.2f\n", (parts.outside - readings * clock_nanoseconds) / 1000);
  return plain.outside <= TARGET_NANOSECONDS * each->layers;
}

static double time_the_clock(void) {
  static int64_t gaps[RUNS];
  for (int i = 0; i < RUNS; i++) {
    const int64_t start = now_nanoseconds();
    gaps[i] = now_nanoseconds() - start;
  }
  return median(gaps);
}

int main(void) {
  const raddle_context_desc gpu = {.struct_size = sizeof gpu, .backend = RADDLE_BACKEND_CUDA};
  raddle_device_info device = {.struct_size = sizeof device};
  Bench bench = {0};
  TRY(raddle_context_create, &gpu, &bench.context);
  TRY(raddle_context_get_info, bench.context, &device);
  TRY(raddle_stream_create, bench.context, &bench.stream);
  bench.report = new_report(bench.context, bench.stream);
  clock_nanoseconds = time_the_clock();

  for (this_round = 0; this_round < ROUNDS; this_round++) {
    case_count = 0;
    visit_cases(&bench);
  }

  printf("%s: microseconds, in %d rounds of %d runs. Reading the clock takes %.3f.\n", device.name,
         ROUNDS, RUNS, clock_nanoseconds / 1000);
  printf("%-26s %8s %8s %8s %8s | %8s %8s %8s %8s\n", "run", "launches", "in them", "beyond",
         "slowest", "context", "pointers", "maps", "own");
  int on_target = 0;
  for (int i = 0; i < case_count; i++) on_target += print_case(&cases[i]);
  printf("%d of %d runs cost at most %d us beyond their launches (a chain: for each layer)\n",
         on_target, case_count, TARGET_NANOSECONDS / 1000);

  TRY(raddle_report_check, bench.context, bench.report, bench.stream, NULL);
  TRY(raddle_memory_free, bench.context, bench.report);
  TRY(raddle_stream_destroy, bench.context, bench.stream);
  raddle_context_destroy(bench.context);
  return EXIT_SUCCESS;
}
