// Timing by events, and stored choices between cards.
#include "rig.h"

enum { MOST_CANDIDATES = 256 };

#define TEXT(tokens) #tokens
#define NUMBER(macro) TEXT(macro)

#define EACH_ATTENTION(job, rig) EACH_JOB(job, rig) if (job->operation == ATTEND)

typedef struct {
  unsigned char bytes[RADDLE_MAX_STORED_CHOICE_BYTES];
  uint64_t size;
} Stored;

static uint32_t count_candidates(const Job *job) {
  uint32_t count;
  CALL(raddle_attention_count_candidates, job->attention.plan, &job->attention.args, &count);
  CHECK(count >= 1 && count <= MOST_CANDIDATES);
  return count;
}

// The job's description, with candidate `index` stored in it.
static raddle_attention_desc store(const Job *job, uint32_t index, Stored *stored) {
  CALL(raddle_attention_store_candidate, job->attention.plan, &job->attention.args, index,
       stored->bytes, sizeof stored->bytes, &stored->size);
  raddle_attention_desc desc = job->attention.desc;
  desc.splits = 0;
  desc.stored_choice = stored->bytes;
  desc.stored_choice_bytes = stored->size;
  return desc;
}

// Runs candidate `index` from its stored bytes, and returns the time that its launches take.
static double run_stored(const Rig *rig, const Job *job, uint32_t index) {
  Stored stored;
  Job reopened = *job;
  raddle_attention_info info = {.struct_size = sizeof info};
  reopened.attention.desc = store(job, index, &stored);
  CALL(job_plan, &reopened, rig->context);
  CALL(raddle_attention_get_info, reopened.attention.plan, &info);
  CHECK(info.stored_state == RADDLE_STORED_IN_USE);
  job_destroy(&reopened);
  const long launches = mock_counts.launches;
  CALL(job_one_call, &reopened, rig->context, rig->stream);
  return (double)(mock_counts.launches - launches) * mock_machine.launch_microseconds;
}

SCENARIO(a_timing_holds_one_runs_launches_and_follows_a_fill_larger_than_l2) {
  mock_machine.cards[1].lacks_memory_pools = true;
  mock_machine.launch_microseconds = 125;
  for (int device = 0; device < MOCK_DEVICES; device++) {
    Rig *rig = rig_open(GPU(.device = device));
    EACH_ATTENTION(job, rig) {
      double times[MOST_CANDIDATES];
      uint32_t fastest, count = count_candidates(job);
      const MockCounts counts = mock_counts;
      CALL(raddle_attention_time_candidates, job->attention.plan, &job->attention.args, 0, count,
           rig->stream, times);
      CALL(raddle_attention_tune, job->attention.plan, &job->attention.args, rig->stream, &fastest);
      const long timings = mock_counts.timings - counts.timings;
      CHECK(timings >= 6 * count && mock_counts.live == counts.live && fastest < count);
      CHECK(mock_counts.cache_flushes - counts.cache_flushes == timings);
      for (uint32_t index = 0; index < count; index++) {
        CHECK(times[index] == run_stored(rig, job, index) && times[fastest] <= times[index]);
      }
    }
    rig_close(rig);
  }
}

SCENARIO(timing_is_refused_under_capture_or_on_a_foreign_stream_and_storing_is_not) {
  Rig *other = rig_open(GPU(.device = 1)), *rig = rig_open(GPU());
  raddle_graph *graph;
  CALL(raddle_graph_begin, rig->context, rig->stream);
  EACH_ATTENTION(job, rig) {
    const raddle_attention *plan = job->attention.plan;
    const raddle_attention_args *args = &job->attention.args;
    REFUSED("being captured", raddle_attention_tune, plan, args, rig->stream, &(uint32_t){0});
    REFUSED("being captured", raddle_attention_time_candidates, plan, args, 0, 1, rig->stream,
            &(double){0});
    REFUSED("belongs to another " GPU_NAME, raddle_attention_tune, plan, args, other->stream,
            &(uint32_t){0});
    store(job, 0, &(Stored){0});
  }
  CALL(raddle_graph_end, rig->context, rig->stream, &graph);
  raddle_graph_destroy(graph);
  rig_close(rig);
  rig_close(other);
}

static void check_opening(const raddle_context_desc *where, const raddle_attention_desc *desc,
                          raddle_status status, const char *words) {
  raddle_context *context;
  raddle_attention *plan;
  CALL(raddle_context_create, where, &context);
  EXPECT(status, words, raddle_attention_create, context, desc, &plan);
  raddle_attention_destroy(plan);
  raddle_context_destroy(context);
}

SCENARIO(a_stored_choice_opens_on_a_like_card_and_on_no_other_kind) {
  const raddle_status refusal = RADDLE_ERROR_UNSUPPORTED_DEVICE;
  const raddle_context_desc *second = GPU(.device = 1, .tier = RADDLE_TIER_GENERAL);
  Rig *rig = rig_open(GPU(.tier = RADDLE_TIER_GENERAL));
  EACH_ATTENTION(job, rig) {
    Stored stored;
    const raddle_attention_desc desc = store(job, 0, &stored);
    mock_machine.cards[1] = (MockCard){.capability = 90};
    check_opening(second, &desc, RADDLE_OK, "");
    check_opening(NULL, &desc, refusal,
                  "its backend is " NUMBER(GPU_BACKEND) ", but the context's is 0");
    check_opening(GPU(.device = 1), &desc, RADDLE_OK, "");
    mock_machine.cards[1].processors = 114;
    check_opening(second, &desc, refusal, "its processors is 132, but the context's is 114");
    mock_machine.cards[1] = (MockCard){.capability = 100, .hip_target = "gfx1100"};
    check_opening(second, &desc, refusal, "its compute_major is 9, but the context's is 1");
  }
  rig_close(rig);
}
