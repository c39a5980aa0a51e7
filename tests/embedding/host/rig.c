#include "rig.h"

#include <sys/wait.h>
#include <unistd.h>

enum { ARENA_BYTES = 256 << 20, ALIGNMENT = 256 };

Before before_call(void) { return (Before){mock_thread(), mock_fault.victim != NULL}; }

bool binds_the_device(const char *call) {
  return strstr(call, "cuCtxPushCurrent") || !strcmp(call, "hipGetDevice") ||
         !strcmp(call, "hipSetDevice");
}

void check_thread(Before before, const char *call) {
  const MockThread now = mock_thread();
  if (now.depth != before.thread.depth || now.current != before.thread.current) {
    FAIL("%s changed the thread's context", call);
  }
  if (now.mode != before.thread.mode) FAIL("%s changed the thread's capture mode", call);
  if (now.hip_device != before.thread.hip_device) FAIL("%s changed the thread's device", call);
  if (now.hip_error != before.thread.hip_error) FAIL("%s left an error for the host to find", call);
}

bool judge(Before before, const char *call, raddle_status status, const raddle_error *error) {
  check_thread(before, call);
  const char *victim = before.faulted ? NULL : mock_fault.victim;
  if (status == RADDLE_OK) {
    if (victim && !mock_fault.may_go_unreported) FAIL("%s hid the failure of %s", call, victim);
    return true;
  }
  const bool blames_the_driver =
      status == RADDLE_ERROR_DRIVER || status == RADDLE_ERROR_UNAVAILABLE;
  if (!victim || !blames_the_driver || !strstr(error->message, victim)) {
    FAIL("%s gave %s \"%s\"", call, raddle_status_name(status), error->message);
  }
  return false;
}

void *carve(Rig *rig, uint64_t bytes) {
  char *start = rig->arena + rig->used;
  rig->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  CHECK(rig->used <= ARENA_BYTES);
  return start;
}

Rig *rig_open(const raddle_context_desc *desc) {
  Rig *rig = calloc(1, sizeof *rig);
  void *arena;
  CHECK(rig);
  CALL(raddle_context_create, desc, &rig->context);
  CALL(raddle_stream_create, rig->context, &rig->stream);
  CALL(raddle_memory_alloc, rig->context, RADDLE_MEMORY_DEVICE, ARENA_BYTES, &arena);
  mock_expect_stream(rig->stream);
  rig->arena = arena;
  rig->report = carve(rig, sizeof(raddle_report));
  describe_jobs(rig);
  EACH_JOB(job, rig) {
    CALL(job_plan, job, rig->context);
    job_equip(job, rig);
  }
  return rig;
}

void rig_close(Rig *rig) {
  RELEASE(raddle_memory_free, rig->context, rig->arena);
  RELEASE(raddle_stream_destroy, rig->context, rig->stream);
  DESTROY(raddle_context_destroy, rig->context);
  DESTROY(raddle_packed_destroy, rig->packed);
  EACH_JOB(job, rig) job_destroy(job);
  free(rig);
}

void rig_run(Rig *rig) {
  mock_expect_stream(rig->stream);
  CALL(raddle_report_reset, rig->context, rig->report, rig->stream);
  EACH_JOB(job, rig) CALL(job_run, job, rig->stream);
}

raddle_graph *rig_capture(Rig *rig) {
  raddle_graph *graph;
  do {
    if (!mock_is_capturing(rig->stream)) {
      CALL(raddle_graph_begin, rig->context, rig->stream);
      rig_run(rig);
    }
  } while (!ATTEMPT(raddle_graph_end, rig->context, rig->stream, &graph));
  return graph;
}

raddle_lanes *rig_lanes(const Rig *rig, uint32_t lane_count, uint32_t depth,
                        raddle_chain_args *args) {
  const Job *job = rig->jobs;
  while (job->operation != CHAIN) job++;
  const raddle_lanes_desc desc = {
      .struct_size = sizeof desc, .lane_count = lane_count, .depth = depth};
  raddle_lanes *lanes;
  mock_expect_any_stream();
  CALL(raddle_lanes_create, job->chain.plan, &desc, &lanes);
  *args = job->chain.args;
  args->workspace = NULL, args->workspace_bytes = 0;
  return lanes;
}

// The query, with its answer that there are no devices turned into a status.
static raddle_status find_gpus(raddle_backend_info *info, raddle_error *error) {
  OK(raddle_backend_get_info, GPU_BACKEND, info);
  strcpy(error->message, info->reason);
  return info->device_count > 0 ? RADDLE_OK : RADDLE_ERROR_UNAVAILABLE;
}

static void visit_queries(const Rig *rig, int32_t device) {
  raddle_backend_info backend = {.struct_size = sizeof backend};
  raddle_device_info asked = {.struct_size = sizeof asked}, open = asked;
  CALL(find_gpus, &backend);
  CALL(raddle_device_get_info, GPU_BACKEND, device, &asked);
  CALL(raddle_context_get_info, rig->context, &open);
  CHECK(backend.device_count == MOCK_DEVICES && asked.usable && asked.device_id == device);
  CHECK(memcmp(&asked, &open, sizeof open) == 0);
}

static void visit_memory_and_reports(Rig *rig) {
  raddle_tensor pinned;
  raddle_report_info info = {.struct_size = sizeof info};
  const int64_t bytes = sizeof(raddle_report);
  CALL(raddle_tensor_alloc, rig->context, RADDLE_MEMORY_PINNED, RADDLE_DTYPE_UINT8, 1, &bytes,
       &pinned);
  CALL(raddle_memory_fill, rig->context, pinned.data, 0xFF, bytes, rig->stream);
  CALL(raddle_memory_copy, rig->context, pinned.data, rig->report, bytes, rig->stream);
  CALL(raddle_stream_synchronize, rig->context, rig->stream);
  CALL(raddle_report_poll, rig->context, pinned.data, &info);
  CHECK(info.bad_rows == 0);
  CALL(raddle_report_check, rig->context, rig->report, rig->stream, &info);
  RELEASE(raddle_memory_free, rig->context, pinned.data);
}

static void visit_timing(const Rig *rig) {
  const Job *job = rig->jobs;
  while (job->operation != ATTEND) job++;
  double microseconds = 0;
  CALL(raddle_attention_time_candidates, job->attention.plan, &job->attention.args, 0, 1,
       rig->stream, &microseconds);
  CHECK(microseconds >= mock_machine.launch_microseconds);
}

static void visit_lanes(const Rig *rig) {
  raddle_chain_args args;
  raddle_lanes *lanes = rig_lanes(rig, 2, 1, &args);
  raddle_lanes_stats stats = {.struct_size = sizeof stats};
  raddle_ticket first, second;
  uint32_t finished;
  CALL(raddle_lanes_submit, lanes, &args, &first);
  CALL(raddle_lanes_submit_after, lanes, &args, rig->stream, &second);
  CALL(raddle_lanes_stream_wait, lanes, second, rig->stream);
  CALL(raddle_lanes_wait, lanes, first);
  CALL(raddle_lanes_poll, lanes, second, &finished);
  CALL(raddle_lanes_submit, lanes, &args, &first);
  mock_finish_work();
  CALL(raddle_lanes_submit, lanes, &args, &second);
  CALL(raddle_lanes_get_stats, lanes, &stats);
  CHECK(stats.submitted == 4 && stats.finished >= 3 && stats.refused == 0);
  CALL(raddle_lanes_reset_stats, lanes);
  DESTROY(raddle_lanes_destroy, lanes);
  mock_expect_stream(rig->stream);
}

void tour(const raddle_context_desc *desc) {
  Rig *rig = rig_open(desc);
  visit_queries(rig, desc->device);
  rig_run(rig);
  EACH_JOB(job, rig) CALL(job_one_call, job, rig->context, rig->stream);
  visit_timing(rig);
  visit_lanes(rig);
  raddle_graph *graph = rig_capture(rig);
  CALL(raddle_graph_launch, graph, rig->stream);
  visit_memory_and_reports(rig);
  DESTROY(raddle_graph_destroy, graph);
  rig_close(rig);
}

int in_child(void (*body)(const void *), const void *argument) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    body(argument);
    _Exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}
