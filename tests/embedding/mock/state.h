// The mock's books, and the checks that its entry points share. One lock covers all of it.
#ifndef RADDLE_TESTS_MOCK_STATE_H
#define RADDLE_TESTS_MOCK_STATE_H

#include <pthread.h>

#include "mock.h"

#pragma GCC visibility push(hidden)

typedef enum { CONTEXT, LIBRARY, KERNEL, FUNCTION, MEMORY, STREAM, EVENT, GRAPH, GRAPH_EXEC } Kind;
typedef enum { DEVICE_MEMORY, POOL_MEMORY, PINNED_MEMORY, MANAGED_MEMORY } MemoryKind;

// A place in a stream, by the value of `mock_counts.calls` that enqueued there.
typedef struct {
  CUstream stream;
  long call;
} Place;

typedef struct {
  long last_work;  // The call of the last launch or fill.
  Place joined;    // What the stream last waited for.
  Place followed;  // What it had last waited for at `last_work`.
} Progress;

enum { MOST_STREAMS = 64 };

// A call for each stream that `hazards.c` watches.
typedef struct {
  long ended[MOST_STREAMS];
} Clock;

// A launch, a copy or a fill.
typedef struct Work {
  const char *kernel;
  unsigned blocks, threads, shared_bytes;
  void *to;
  const void *from;  // The source of a copy, or a kernel's argument.
  size_t bytes;
  unsigned char value;
  struct Work *previous;  // In a graph.
} Work;

typedef struct Node Node;

// What every handle but a node's points to. None is ever freed, so a stale handle is recognised.
typedef struct Object {
  Kind kind;
  bool dead;
  struct Object *context, *next;
  union {
    CUdevice device;    // Of a context.
    const void *image;  // Of a library.
    struct {
      Work *last_work;  // If it was captured.
      Node *newest;     // If it was built.
      bool is_uploaded;
    } graph;
    struct {
      struct Object *library;
      char *name;
    } kernel;
    struct {
      struct Object *kernel;
      int most_shared_bytes;
      bool large_clusters;
    } function;
    struct {
      MemoryKind kind;
      CUdeviceptr address;
      size_t bytes;
      char *contents;  // Apart from `address` where the host must not touch that.
      bool is_mapped_elsewhere;
      Clock read, written;
    } memory;
    struct {
      bool blocking, capturing;
      CUstreamCaptureMode mode;
      pthread_t capturer;
      Work *last_captured;
      Progress progress;
    } stream;
    struct {
      enum { UNRECORDED, PENDING, PASSED } state;
      bool timed;
      int waiters;
      Place place;
      double microseconds;
      Clock clock;
    } event;
  };
} Object;

enum { MOST_DEPTH = 8 };

typedef struct {
  const char *call;
  const char *hip_call;  // The one that the CUDA call under way stands for.
  int hip_device, hosts_hip_device, hip_error;
  Object *stack[MOST_DEPTH];
  int depth;
  CUstreamCaptureMode mode;
  bool expects_stream;
  CUstream expected_stream;
} Thread;

extern _Thread_local Thread thread;
// The live ones, newest first.
extern Object *objects;

#define EACH_LIVE(object, wanted)                               \
  for (Object *object = objects; object; object = object->next) \
    if (object->kind == (wanted))

// What an entry point needs and does. One that asks about work never blocks, but spoils a capture
// as if it did.
enum { BEFORE_INIT = 1, IN_CONTEXT = 2, BLOCKS = 4, RELEASES = 8, ASKS = 16, ONLY_SAVES_TIME = 32 };

CUresult enter(const char *call, int traits);
void lock(void);
void unlock(const CUresult *result);

// Opens an entry point, which holds the lock to its end and there returns `result`.
#define ENTER(traits)                                                               \
  __attribute__((cleanup(unlock))) const CUresult result = enter(__func__, traits); \
  if (result != CUDA_SUCCESS && !((traits) & RELEASES)) return result

_Noreturn void misuse(const char *what);

#define REQUIRE(condition, otherwise) ((condition) ? (void)0 : misuse(otherwise))

// Makes an object in the current context.
Object *create(Kind kind);
void destroy(Object *object);
Object *find(const void *handle, Kind kind);
// As `find`, for an object that must belong to the current context.
Object *find_own(const void *handle, Kind kind);
Object *current_context(void);
const MockCard *current_card(void);
const MockCard *card_of(CUdevice device);
int processors_of(const MockCard *card);
// The device's primary context, which from now on no release ends.
Object *lasting_context(CUdevice device);
// NULL for ordinary host memory.
Object *block_at(CUdeviceptr address);
// Where kernels see `address`, which lies in `block`. 0 without a block.
CUdeviceptr device_address_of(const Object *block, CUdeviceptr address);

Object *kernel_named(Object *library, const char *name);
// The current context's own.
Object *function_of(Object *kernel);
// `params_bytes` is 0 where the driver is not told.
void launch(const CUlaunchConfig *config, const Object *function, const void *params,
            size_t params_bytes);

// Whether kernels run. Then the host can touch device memory, and all work is done at once.
bool is_emulating(void);
// Does the work, or adds it to what the stream is capturing. Returns whether it was captured.
bool submit(Work work, CUstream stream);
// A copy of an emulated kernel's argument, to be freed.
void *copy_params(const char *kernel, const void *params);
// Does a captured graph's work, if kernels run.
void replay(const Work *last);

// Checks a stream that is about to get work or a wait, and says whether it is being captured.
bool use_stream(CUstream stream);
// The default streams share theirs.
Progress *progress_of(CUstream stream);
// Notes a launch or a fill.
void add_work(CUstream stream);
// Notes that the host has waited for a stream to reach `last`.
void pass_events(Place last);

// What has ended once the stream has done all that it now holds.
Clock clock_of(CUstream stream);
void stream_learns(CUstream stream, Clock clock);
void host_learns(Clock clock);
// Notes work on an allocation, or on ordinary host memory if that is NULL.
void touch(Object *block, CUstream stream, bool writes);
// Notes a copy from pinned memory.
void watch_source(const char *source, size_t bytes, CUstream stream);
void check_is_not_copied(const char *start, size_t bytes);

#pragma GCC visibility pop

#endif
