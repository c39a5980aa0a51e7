// What a loader holds, and that all of it ends, in any order and after any failure.
#include <pthread.h>
#include <sys/mman.h>

#include "pass.h"

// The start of a `DLManagedTensorVersioned`.
typedef struct Managed {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(struct Managed *);
} Managed;

static void *delete_tensor(void *managed) {
  ((Managed *)managed)->deleter(managed);
  CHECK(mock_thread().depth == 0);
  return NULL;
}

static uint64_t trim(Host host) {
  uint64_t freed;
  CALL(raddle_context_trim, host.context, &freed);
  return freed;
}

SCENARIO(a_second_loader_allocates_nothing_and_the_context_frees_what_it_keeps) {
  const Host host = host_open();
  run_pass(host, describe_pass(20, 1, 3));
  const MockCounts counts = mock_counts;
  run_pass(host, describe_pass(20, 1, 3));
  CHECK(mock_counts.allocations == counts.allocations && mock_counts.bytes == counts.bytes);
  CHECK(trim(host) == counts.bytes && mock_counts.bytes == 0 && mock_counts.live == 1);
  run_pass(host, describe_pass(20, 1, 3));
  host_close(host);
  CHECK(mock_counts.live == 0 && mock_counts.retains[1] == 0);
}

SCENARIO(ten_times_the_rows_take_the_same_peak_memory) {
  const Host host = host_open();
  run_pass(host, describe_pass(MOST_BATCHES / 10, 1, 4));
  const size_t peak = mock_counts.peak_bytes;
  trim(host);
  run_pass(host, describe_pass(MOST_BATCHES, 1, 4));
  CHECK(mock_counts.peak_bytes == peak && peak < 9 * BATCH_BYTES);
  host_close(host);
}

SCENARIO(the_context_keeps_at_most_a_gibibyte_and_128_buffers) {
  const Host host = host_open();
  raddle_batch *held[MOST_BATCHES];
  const struct {
    uint32_t qubits;
    int batches;
    size_t most_bytes;
  } cases[] = {{4, MOST_BATCHES, 128 * BATCH_BYTES}, {22, 9, (1 << 30) + (1 << 20)}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    const raddle_loader_desc desc = describe_pass(cases[i].batches, 1, 2);
    raddle_encoder_desc encoding = REAL_STATES;
    raddle_loader *loader;
    encoding.qubits = cases[i].qubits;
    CALL(raddle_loader_create, host.context, &desc, &encoding, &loader);
    for (int j = 0; j < cases[i].batches; j++) held[j] = next_batch(loader, host.stream);
    for (int j = 0; j < cases[i].batches; j++) DESTROY(raddle_batch_destroy, held[j]);
    DESTROY(raddle_loader_destroy, loader);
    CHECK(mock_counts.peak_bytes > cases[i].most_bytes && mock_counts.bytes <= cases[i].most_bytes);
    CHECK(trim(host) > 0);
  }
  host_close(host);
}

SCENARIO(a_full_card_takes_back_idle_buffers_and_a_batch_that_does_not_fit_can_be_asked_for_again) {
  const Host host = host_open();
  raddle_loader_desc desc = describe_pass(12, 1, 1);
  raddle_batch *second;
  desc.batch_rows = 2 * BATCH_ROWS;
  raddle_loader *loader = open_pass(host, desc);
  DESTROY(raddle_batch_destroy, next_batch(loader, host.stream));
  DESTROY(raddle_loader_destroy, loader);
  // Two pinned buffers, one of rows, one of states, and the reports.
  mock_machine.most_bytes = 4 * BATCH_BYTES + BATCH_BYTES / 2;
  loader = open_pass(host, describe_pass(12, 1, 1));
  consume_batches(host, loader, 0, 3);
  raddle_batch *first = next_batch(loader, host.stream);
  if (raddle_loader_next(loader, host.stream, &second, NULL) != RADDLE_ERROR_OUT_OF_MEMORY) {
    FAIL("a second batch fitted in %zu bytes", mock_counts.bytes);
  }
  DESTROY(raddle_batch_destroy, first);
  consume_batches(host, loader, 4, 12);
  DESTROY(raddle_loader_destroy, loader);
  host_close(host);
}

SCENARIO(a_loader_that_is_destroyed_or_cancelled_at_any_batch_leaks_nothing) {
  const Host host = host_open();
  for (int taken = 0; taken < 12; taken++) {
    raddle_loader *loader = open_pass(host, describe_pass(12, 3, 4));
    raddle_batch *none;
    consume_batches(host, loader, 0, taken);
    if (taken % 2) {
      CALL(raddle_loader_cancel, loader);
      EXPECT(RADDLE_ERROR_CANCELLED, "cancelled", raddle_loader_next, loader, host.stream, &none);
    }
    DESTROY(raddle_loader_destroy, loader);
  }
  trim(host);
  CHECK(mock_counts.live == 1 && mock_counts.abandoned_events == 0);
  host_close(host);
}

SCENARIO(a_batch_outlives_its_loader_and_context_and_its_deleter_runs_on_any_thread) {
  const Host host = host_open();
  raddle_loader *loader = open_pass(host, describe_pass(9, 2, 2));
  raddle_batch *batches[3];
  for (int index = 0; index < 3; index++) batches[index] = next_batch(loader, NULL);
  for (int index = 0; index < 3; index++) {
    pthread_t thread;
    Managed *managed = info_of(batches[index]).dlpack;
    if (index == 1) DESTROY(raddle_loader_destroy, loader);
    consume(host, NULL, info_of(batches[index]), index);
    if (index == 2) host_close(host);
    CHECK(managed->major == 1 && managed->manager == batches[index]);
    CHECK(mock_counts.retains[1] == HAS_CONTEXTS);
    CHECK(pthread_create(&thread, NULL, delete_tensor, managed) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
  }
  CHECK(mock_counts.live == 0 && mock_counts.retains[1] == 0);
}

// What a pass with a failure tells its parent.
static struct {
  MockFault fault;
  MockCounts counts;
} *trial;

// Is whether a call succeeded. If not, it must name the entry point that failed, on any thread.
#define SURVIVES(function, ...)                                                          \
  ({                                                                                     \
    raddle_error outcome;                                                                \
    const Before before = before_call();                                                 \
    const raddle_status status = function(__VA_ARGS__, &outcome);                        \
    check_thread(before, #function);                                                     \
    if (status && (!mock_fault.victim || !strstr(outcome.message, mock_fault.victim))) { \
      FAIL("%s gave %s \"%s\"", #function, raddle_status_name(status), outcome.message); \
    }                                                                                    \
    failures += status != RADDLE_OK;                                                     \
    status == RADDLE_OK;                                                                 \
  })

// A call that fails is made again. Either the failure is a reader's and stays, or no batch is lost.
static void pass_with_fault(const void *call) {
  enum { BATCHES = 4 };
  const Host host = host_open();
  const raddle_loader_desc desc = describe_pass(BATCHES, 2, 2);
  const long calls_before = mock_counts.calls;
  raddle_loader *loader;
  raddle_batch *batch, *shared;
  int failures = 0, taken = 0;
  mock_fault =
      (MockFault){.at_call = calls_before + *(const long *)call, .code = CUDA_ERROR_LAUNCH_FAILED};
  while (!SURVIVES(raddle_loader_create, host.context, &desc, &REAL_STATES, &loader)) continue;
  while (failures < 2) {
    if (!SURVIVES(raddle_loader_next, loader, host.stream, &batch)) continue;
    if (!batch) break;
    CHECK(info_of(batch).first_row == taken++ * BATCH_ROWS);
    if (SURVIVES(raddle_batch_share, batch, NULL, &shared)) {
      SURVIVES(raddle_batch_release, shared, host.stream);
    }
    DESTROY(raddle_batch_destroy, batch);
  }
  CHECK(failures == 2 || taken == BATCHES);
  DESTROY(raddle_loader_destroy, loader);
  raddle_context_trim(host.context, NULL, NULL);
  trial->fault = mock_fault, trial->counts = mock_counts;
  trial->counts.calls -= calls_before;
}

SCENARIO(a_failure_at_any_call_of_a_pass_is_a_status_that_loses_no_batch_and_leaks_nothing) {
  trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(trial != MAP_FAILED && in_child(pass_with_fault, &(long){0}) == 0);
  const long calls = trial->counts.calls;
  CHECK(calls > 100);
  for (long call = 1; call <= calls; call++) {
    if (in_child(pass_with_fault, &call) != 0) FAIL("after a failure at call %ld", call);
    // Nothing in a context can be freed when the context cannot be made current.
    const char *victim = trial->fault.victim ? trial->fault.victim : "nothing";
    if (trial->counts.live > 1 && !binds_the_device(victim)) {
      FAIL("a failure of %s, call %ld, leaks", victim, call);
    }
  }
}
