// A failure at each driver call of a tour in turn. Each gets a new process, so that what the
// library keeps from one tour, such as loaded kernels, hides no call from the next.
#include <sys/mman.h>

#include "rig.h"

// What a tour tells its parent.
typedef struct {
  MockFault fault;
  MockCounts counts;
} Trial;

static Trial *trial;

static void tour_with_fault(const void *fault) {
  mock_fault = *(const MockFault *)fault;
  tour(GPU(.device = 1));
  *trial = (Trial){mock_fault, mock_counts};
}

// In each tour, `judge` checks the status of the call that fails, and that it works the next time.
static void fail_each_call(void) {
  trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(trial != MAP_FAILED && in_child(tour_with_fault, &(MockFault){0}) == 0);
  const long calls = trial->counts.calls;
  int leaks = 0;
  CHECK(calls > 0);
  for (long call = 1; call <= calls; call++) {
    const MockFault fault = {.at_call = call, .code = CUDA_ERROR_LAUNCH_FAILED};
    if (in_child(tour_with_fault, &fault) != 0)
      FAIL("after a failure at call %ld of %ld", call, calls);
    const char *victim = trial->fault.victim;
    CHECK(victim && trial->counts.retains[1] == 0);
    // Nothing in a context can be freed when the context cannot be made current.
    if (trial->counts.live > 0 && !binds_the_device(victim)) {
      fprintf(stderr, "a failure of %s, call %ld of %ld, leaks\n", victim, call, calls);
      leaks++;
    }
  }
  CHECK(leaks == 0);
}

SCENARIO(a_failure_at_any_call_is_a_status_that_leaks_nothing_and_the_next_call_works) {
  fail_each_call();
}

SCENARIO(the_same_holds_on_a_card_without_memory_pools) {
  mock_machine.cards[1].lacks_memory_pools = true;
  fail_each_call();
}
