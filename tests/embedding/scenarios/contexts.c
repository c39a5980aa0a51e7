// Whose context is current, who owns it, and how long it lives. Each call of a rig checks that the
// thread's context and capture mode are as they were, and the mock checks for leaks at exit.
#include <pthread.h>

#include "rig.h"

SCENARIO(a_thread_without_a_context_is_left_without_one) {
  for (int device = 0; device < MOCK_DEVICES; device++) tour(GPU(.device = device));
  CHECK(mock_counts.launches > 0 && mock_thread().depth == 0);
}

SCENARIO(a_foreign_context_and_any_capture_mode_stay_current) {
  const CUstreamCaptureMode modes[] = {CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                       CU_STREAM_CAPTURE_MODE_RELAXED,
                                       CU_STREAM_CAPTURE_MODE_GLOBAL};
  CUcontext foreign = mock_create_context(1);
  CU(cuInit(0));
  CU(cuCtxPushCurrent(foreign));
  for (size_t i = 0; i < COUNT(modes); i++) {
    CU(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){modes[i]}));
    for (int device = 0; device < MOCK_DEVICES; device++) tour(GPU(.device = device));
    CHECK(mock_thread().current == foreign && mock_thread().mode == modes[i]);
  }
}

SCENARIO(a_borrowed_context_gets_the_work_and_is_never_released) {
  CUcontext own = mock_create_context(1), primary, owner;
  Rig *rig = rig_open(GPU(.device = 1, .native_context = own));
  CU(cuStreamGetCtx(rig->stream, &owner));
  CHECK(owner == own && mock_counts.retains[1] == 0);
  rig_run(rig);
  rig_close(rig);

  CU(cuDevicePrimaryCtxRetain(&primary, 1));
  tour(GPU(.device = 1, .native_context = primary));
  CHECK(mock_counts.retains[1] == 1);
  CU(cuDevicePrimaryCtxRelease(1));
}

SCENARIO(a_borrowed_context_must_be_on_the_named_device) {
  raddle_context *context;
  REFUSED("native_context is not on device 0", raddle_context_create,
          GPU(.native_context = mock_create_context(1)), &context);
  CHECK(context == NULL);
}

SCENARIO(the_primary_context_is_shared_with_the_host) {
  CUcontext primary, owner;
  CU(cuInit(0));
  CU(cuDevicePrimaryCtxRetain(&primary, 0));
  Rig *rig = rig_open(GPU());
  CU(cuStreamGetCtx(rig->stream, &owner));
  rig_close(rig);
  CHECK(owner == primary && mock_counts.retains[0] == 1);
  CU(cuDevicePrimaryCtxRelease(0));
}

static void check_pushes_in_each_run(Rig *rig, long expected) {
  EACH_JOB(job, rig) {
    const long before = mock_counts.pushes;
    CALL(job_run, job, rig->stream);
    CHECK(mock_counts.pushes == before + expected);
  }
}

SCENARIO(a_run_pushes_its_context_once_unless_it_is_on_top_already) {
  CUcontext primary, popped;
  Rig *rig = rig_open(GPU());
  check_pushes_in_each_run(rig, 1);
  CU(cuDevicePrimaryCtxRetain(&primary, 0));
  CU(cuCtxPushCurrent(primary));
  check_pushes_in_each_run(rig, 0);
  CU(cuCtxPushCurrent(mock_create_context(0)));
  check_pushes_in_each_run(rig, 1);
  CU(cuCtxPopCurrent(&popped));
  rig_close(rig);
  CHECK(mock_thread().current == primary && mock_thread().depth == 1);
  CU(cuCtxPopCurrent(&popped));
  CU(cuDevicePrimaryCtxRelease(0));
}

// A second context, with plans of three operations and a graph. The rig lends memory and a stream.
enum { PLANS = 3, GRAPH = PLANS, CONTEXT, HANDLES };

static void destroy_in_order(Rig *rig, Operation first, const int order[HANDLES]) {
  const int others = mock_counts.retains[0];
  Job *jobs[PLANS];
  raddle_context *context;
  raddle_graph *graph;
  CALL(raddle_context_create, GPU(), &context);
  EACH_JOB(job, rig) {
    if (job->operation >= first && job->operation < first + PLANS)
      jobs[job->operation - first] = job;
  }
  for (int i = 0; i < PLANS; i++) {
    job_destroy(jobs[i]);
    CALL(job_plan, jobs[i], context);
  }
  CALL(raddle_graph_begin, context, rig->stream);
  CALL(raddle_graph_end, context, rig->stream, &graph);

  for (int step = 0; step < HANDLES; step++) {
    CHECK(mock_counts.retains[0] > others);
    for (const int *left = order + step; left < order + HANDLES; left++) {
      if (*left < PLANS) CALL(job_run, jobs[*left], rig->stream);
      if (*left == GRAPH) CALL(raddle_graph_launch, graph, rig->stream);
    }
    if (order[step] < PLANS) job_destroy(jobs[order[step]]);
    if (order[step] == GRAPH) DESTROY(raddle_graph_destroy, graph);
    if (order[step] == CONTEXT) DESTROY(raddle_context_destroy, context);
  }
  CHECK(mock_counts.retains[0] == others);
}

// Completes the first `placed` entries of `order` in every way, and returns how many there were.
static int try_every_order(Rig *rig, Operation first, int order[HANDLES], int placed,
                           unsigned used) {
  if (placed == HANDLES) return destroy_in_order(rig, first, order), 1;
  int orders = 0;
  for (int handle = 0; handle < HANDLES; handle++) {
    order[placed] = handle;
    if (!(used >> handle & 1))
      orders += try_every_order(rig, first, order, placed + 1, used | 1u << handle);
  }
  return orders;
}

SCENARIO(handles_are_destroyed_in_any_order_and_the_last_releases_the_device) {
  Rig *rig = rig_open(GPU());
  for (Operation first = 0; first <= CHAIN; first += PLANS) {
    CHECK(try_every_order(rig, first, (int[HANDLES]){0}, 0, 0) == 120);
  }
  rig_close(rig);
}

static void *tour_repeatedly(void *desc) {
  for (int round = 0; round < 5; round++) tour(desc);
  return NULL;
}

SCENARIO(threads_use_both_devices_at_once) {
  raddle_context_desc *descs[] = {GPU(), GPU(.device = 1), GPU(), GPU(.device = 1)};
  pthread_t threads[COUNT(descs)];
  for (size_t i = 0; i < COUNT(descs); i++)
    CHECK(pthread_create(&threads[i], NULL, tour_repeatedly, descs[i]) == 0);
  for (size_t i = 0; i < COUNT(descs); i++) CHECK(pthread_join(threads[i], NULL) == 0);
  CHECK(mock_counts.graph_launches == 5 * COUNT(descs));
}
