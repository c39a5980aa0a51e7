// Handles, the rules that every call shares, and injected failures.
#include "state.h"

#include <stdio.h>

MockMachine mock_machine = {
    .driver_version = CUDA_VERSION,
    .hip_version = 70125424,
    .devices = MOCK_DEVICES,
    .launch_microseconds = 10000,
    .card_bytes = (size_t)80 << 30,
    .cards = {{.capability = 90}, {.capability = 90}},
};
MockCounts mock_counts;
MockFault mock_fault;
_Thread_local Thread thread;
Object *objects;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool initialised;

void misuse(const char *what) {
  fprintf(stderr, "mock driver: %s: %s\n", thread.call, what);
  _Exit(MOCK_MISUSE_EXIT);
}

void lock(void) { pthread_mutex_lock(&mutex); }

void unlock(const CUresult *result) {
  (void)result;
  pthread_mutex_unlock(&mutex);
}

static bool would_spoil_a_capture(void) {
  if (thread.mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  EACH_LIVE(object, STREAM) {
    if (!object->stream.capturing || object->stream.mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      continue;
    if (object->stream.mode == CU_STREAM_CAPTURE_MODE_GLOBAL) return true;
    if (pthread_equal(object->stream.capturer, pthread_self())) return true;
  }
  return false;
}

CUresult enter(const char *call, int traits) {
  lock();
  if (thread.hip_call) call = thread.hip_call, initialised = true;
  thread.call = call;
  REQUIRE(initialised || traits & BEFORE_INIT, "the driver is not initialised");
  if (traits & IN_CONTEXT) current_context();
  if (traits & (BLOCKS | ASKS)) {
    REQUIRE(!would_spoil_a_capture(), "a capture is open, and the thread's mode is not relaxed");
  }
  if (traits & BLOCKS) mock_counts.blocking_calls++;
  if (++mock_counts.calls != mock_fault.at_call) return CUDA_SUCCESS;
  mock_fault.victim = call;
  mock_fault.may_go_unreported = traits & (RELEASES | ONLY_SAVES_TIME);
  return mock_fault.code;
}

static bool can_leak(Kind kind) { return kind >= MEMORY; }

Object *create(Kind kind) {
  Object *object = calloc(1, sizeof *object);
  REQUIRE(object, "the mock is out of memory");
  object->kind = kind;
  object->context = kind >= FUNCTION ? current_context() : NULL;
  object->next = objects;
  mock_counts.live += can_leak(kind);
  return objects = object;
}

void destroy(Object *object) {
  Object **link = &objects;
  while (*link != object) link = &(*link)->next;
  *link = object->next;
  object->dead = true;
  mock_counts.live -= can_leak(object->kind);
}

Object *find(const void *handle, Kind kind) {
  EACH_LIVE(object, kind) {
    if (object == handle) return object;
  }
  misuse("the handle is unknown, destroyed or of another kind");
}

Object *find_own(const void *handle, Kind kind) {
  Object *object = find(handle, kind);
  REQUIRE(object->context == current_context(), "the handle belongs to another context");
  return object;
}

Object *current_context(void) {
  REQUIRE(thread.depth > 0, "no context is current");
  return find(thread.stack[thread.depth - 1], CONTEXT);
}

const MockCard *current_card(void) { return &mock_machine.cards[current_context()->device]; }

MockThread mock_thread(void) {
  Object *current = thread.depth > 0 ? thread.stack[thread.depth - 1] : NULL;
  return (MockThread){.depth = thread.depth,
                      .current = (CUcontext)current,
                      .mode = thread.mode,
                      .hip_device = thread.hip_device,
                      .hip_error = thread.hip_error};
}

CUresult cuInit(unsigned flags) {
  ENTER(BEFORE_INIT);
  REQUIRE(flags == 0, "the flags are not 0");
  initialised = mock_machine.init_result == CUDA_SUCCESS;
  return mock_machine.init_result;
}

CUresult cuDriverGetVersion(int *version) {
  ENTER(BEFORE_INIT);
  *version = mock_machine.driver_version;
  return result;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  *name = NULL;
  if (code == CUDA_ERROR_OUT_OF_MEMORY) *name = "CUDA_ERROR_OUT_OF_MEMORY";
  if (code == CUDA_ERROR_NO_DEVICE) *name = "CUDA_ERROR_NO_DEVICE";
  if (code == CUDA_ERROR_LAUNCH_FAILED) *name = "CUDA_ERROR_LAUNCH_FAILED";
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

__attribute__((destructor)) static void check_for_leaks(void) {
  thread.call = "exit";
  REQUIRE(mock_counts.live == 0, "an allocation, a stream, an event or a graph leaked");
  for (int device = 0; device < MOCK_DEVICES; device++) {
    REQUIRE(mock_counts.retains[device] == 0, "a primary context is still retained");
  }
}
