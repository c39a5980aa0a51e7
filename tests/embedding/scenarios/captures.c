// No call spoils a graph that the host is capturing, on this thread or on another.
#include <pthread.h>

#include "rig.h"

// Begins a capture as the CUDA runtime does by default: in the global mode, on a blocking stream.
static CUstream begin_host_capture(void) {
  CUcontext primary;
  CUstream stream;
  CU(cuInit(0));
  CU(cuDevicePrimaryCtxRetain(&primary, 0));
  CU(cuCtxPushCurrent(primary));
  CU(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  return stream;
}

static void end_host_capture(CUstream stream) {
  CUgraph graph;
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphDestroy(graph));
  CU(cuStreamDestroy(stream));
  CU(cuCtxPopCurrent(NULL));
  CU(cuDevicePrimaryCtxRelease(0));
}

static void during_another_threads_capture(void *(*body)(void *), void *argument) {
  CUstream stream = begin_host_capture();
  pthread_t other;
  CHECK(pthread_create(&other, NULL, body, argument) == 0);
  CHECK(pthread_join(other, NULL) == 0);
  end_host_capture(stream);
}

static void *tour_both_devices(void *unused) {
  for (int device = 0; device < MOCK_DEVICES; device++) tour(GPU(.device = device));
  return unused;
}

SCENARIO(every_call_can_be_made_during_another_threads_capture) {
  mock_machine.cards[1].lacks_memory_pools = true;
  during_another_threads_capture(tour_both_devices, NULL);
  CHECK(mock_counts.graph_launches == MOCK_DEVICES);
}

typedef struct {
  Rig *rig;
  raddle_graph *graph;
  raddle_lanes *lanes;
} Garbage;

static void *collect(void *argument) {
  const Garbage *garbage = argument;
  rig_close(garbage->rig);
  DESTROY(raddle_graph_destroy, garbage->graph);
  DESTROY(raddle_lanes_destroy, garbage->lanes);
  return NULL;
}

SCENARIO(a_collector_thread_can_destroy_everything_during_a_capture) {
  Rig *rig = rig_open(GPU(.device = 1));
  Garbage garbage = {.rig = rig, .graph = rig_capture(rig)};
  raddle_chain_args args;
  garbage.lanes = rig_lanes(rig, 2, 1, &args);
  CALL(raddle_lanes_submit, garbage.lanes, &args, &(raddle_ticket){0});
  during_another_threads_capture(collect, &garbage);
  CHECK(mock_counts.live == 0 && mock_counts.retains[1] == 0);
}

SCENARIO(plans_can_be_made_run_and_destroyed_within_the_hosts_capture) {
  CUstream stream = begin_host_capture();
  Rig *rig = rig_open(GPU());
  const long packing = mock_counts.launches;
  mock_expect_stream(stream);
  EACH_JOB(job, rig) CALL(job_run, job, stream);
  CHECK(mock_counts.captured_launches >= JOBS);
  CHECK(mock_counts.captured_launches == mock_counts.launches - packing);
  rig_close(rig);
  end_host_capture(stream);
}

// `capturing` is being captured, and work on `stream` would land in that capture.
static void check_waits_are_refused(Rig *rig, void *stream, CUstream capturing) {
  const MockCounts counts = mock_counts;
  EACH_JOB(job, rig) INVALID("being captured", job_one_call, job, rig->context, stream);
  REFUSED("being captured", raddle_stream_synchronize, rig->context, stream);
  REFUSED("being captured", raddle_report_check, rig->context, rig->report, stream, NULL);
  CHECK(mock_counts.launches == counts.launches && mock_counts.live == counts.live);
  mock_expect_stream(capturing);
  CALL(job_run, rig->jobs, capturing);
  CHECK(mock_counts.captured_launches > counts.captured_launches);
}

SCENARIO(calls_that_wait_are_refused_under_the_hosts_capture_and_leave_it_whole) {
  Rig *rig = rig_open(GPU());
  CUstream stream = begin_host_capture();
  check_waits_are_refused(rig, stream, stream);
  check_waits_are_refused(rig, NULL, stream);
  end_host_capture(stream);
  rig_close(rig);
}

SCENARIO(calls_that_wait_are_refused_under_the_librarys_capture_and_leave_it_whole) {
  Rig *rig = rig_open(GPU());
  raddle_graph *graph;
  CALL(raddle_graph_begin, rig->context, rig->stream);
  check_waits_are_refused(rig, rig->stream, rig->stream);
  CALL(raddle_graph_end, rig->context, rig->stream, &graph);
  raddle_graph_destroy(graph);
  rig_close(rig);
}

SCENARIO(a_capture_cannot_begin_twice_end_twice_or_take_the_default_stream) {
  Rig *rig = rig_open(GPU());
  raddle_graph *graph, *none;
  REFUSED("default stream", raddle_graph_begin, rig->context, NULL);
  CALL(raddle_graph_begin, rig->context, rig->stream);
  REFUSED("already being captured", raddle_graph_begin, rig->context, rig->stream);
  CALL(raddle_graph_end, rig->context, rig->stream, &graph);
  REFUSED("not being captured", raddle_graph_end, rig->context, rig->stream, &none);
  raddle_graph_destroy(graph);
  rig_close(rig);
}
