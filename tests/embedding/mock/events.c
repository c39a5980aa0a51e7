// Events, on a clock that only the device's work advances. None passes until the host waits.
#include <sched.h>

#include "state.h"

static bool stalls_waits;
static int stalled_waits;

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTER(IN_CONTEXT | BLOCKS);
  REQUIRE(flags == CU_EVENT_DEFAULT || flags == CU_EVENT_DISABLE_TIMING,
          "the mock does not know these flags");
  Object *made = create(EVENT);
  made->event.timed = flags == CU_EVENT_DEFAULT;
  *event = (CUevent)made;
  return result;
}

// The event of this context, which must have been recorded.
static Object *find_recorded(CUevent event) {
  Object *found = find_own(event, EVENT);
  REQUIRE(found->event.state != UNRECORDED, "the event was never recorded");
  return found;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(IN_CONTEXT);
  Object *recorded = find_own(event, EVENT);
  REQUIRE(!use_stream(stream), "a captured event means nothing outside its graph");
  REQUIRE(recorded->event.waiters == 0, "a thread is waiting for the event's earlier place");
  recorded->event.state = is_emulating() ? PASSED : PENDING;
  recorded->event.place = (Place){stream, mock_counts.calls};
  recorded->event.clock = clock_of(stream);
  recorded->event.microseconds = mock_counts.microseconds;
  return result;
}

void pass_events(Place last) {
  EACH_LIVE(object, EVENT) {
    const Place place = object->event.place;
    if (object->event.state == PENDING && place.stream == last.stream && place.call <= last.call)
      object->event.state = PASSED;
  }
}

void mock_finish_work(void) {
  lock();
  EACH_LIVE(object, EVENT) {
    if (object->event.state == PENDING) object->event.state = PASSED;
  }
  unlock(NULL);
}

CUresult cuEventQuery(CUevent event) {
  ENTER(IN_CONTEXT | ASKS);
  const Object *asked = find_recorded(event);
  if (asked->event.state != PASSED) return CUDA_ERROR_NOT_READY;
  host_learns(asked->event.clock);
  return result;
}

void mock_stall_waits(bool stall) {
  lock();
  stalls_waits = stall;
  unlock(NULL);
}

int mock_stalled_waits(void) {
  lock();
  const int waits = stalled_waits;
  unlock(NULL);
  return waits;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(IN_CONTEXT | BLOCKS);
  Object *awaited = find_recorded(event);
  awaited->event.waiters++, stalled_waits++;
  while (stalls_waits) unlock(NULL), sched_yield(), lock();
  awaited->event.waiters--, stalled_waits--;
  pass_events(awaited->event.place);
  host_learns(awaited->event.clock);
  mock_counts.waits++;
  return result;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER(IN_CONTEXT);
  REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, "the mock knows no flags");
  REQUIRE(!use_stream(stream), "a capture cannot depend on work outside it");
  progress_of(stream)->joined = find_recorded(event)->event.place;
  stream_learns(stream, find_recorded(event)->event.clock);
  mock_counts.joins++;
  return result;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  ENTER(IN_CONTEXT | ASKS);
  const Object *first = find_recorded(start), *last = find_recorded(end);
  REQUIRE(first->event.timed && last->event.timed, "the event keeps no time");
  REQUIRE(first->event.state == PASSED && last->event.state == PASSED,
          "the stream may not have passed the event");
  *milliseconds = (float)(last->event.microseconds - first->event.microseconds) / 1000;
  mock_counts.timings++;
  return result;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER(IN_CONTEXT | BLOCKS | RELEASES);
  Object *ended = find_own(event, EVENT);
  mock_counts.abandoned_events += ended->event.timed && ended->event.state == PENDING;
  destroy(ended);
  return result;
}
