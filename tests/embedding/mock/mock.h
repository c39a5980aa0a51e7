// A mock of the CUDA driver and of the HIP runtime, as a test steers and observes it. Both keep the
// same books, so a test may use CUDA's calls for the host's own part whichever the library uses.
//
// It runs no kernel, unless `work.c` is given emulated ones. It ends the process with a message at
// any misuse, including much that a real driver would let pass, and at exit if anything leaked.
#ifndef RADDLE_TESTS_MOCK_H
#define RADDLE_TESTS_MOCK_H

#include <cuda.h>
#include <stdbool.h>

enum { MOCK_DEVICES = 2, MOCK_MISUSE_EXIT = 86, MOCK_L2_BYTES = 50 << 20 };

typedef struct {
  int capability;   // 10 * major + minor.
  int ptx_version;  // What kernels were compiled from. 0 is `capability`.
  int processors;   // 0 is 132.
  bool lacks_memory_pools;
  const char *hip_target;  // NULL is gfx942.
} MockCard;

// The machine. Change it before the first call, or while no context is open.
typedef struct {
  CUresult init_result;
  int driver_version, hip_version;
  bool hip_rejects_unknown_memory;  // Rather than call it unregistered.
  int devices;
  double launch_microseconds;  // What events measure of each launch.
  size_t card_bytes;           // What a card says that it has.
  size_t most_bytes;           // What may be allocated at once. 0 is no limit.
  MockCard cards[MOCK_DEVICES];
} MockMachine;
extern MockMachine mock_machine;

typedef struct {
  long calls;
  long blocking_calls;  // Those that allocate, free, load or wait.
  long waits;           // Of the host, for a stream or an event.
  long allocations;
  long pushes;  // Of a context.
  long copies;
  long pageable_copies;  // Those from ordinary host memory.
  long launches;         // Those that a graph captures are counted too.
  long captured_launches;
  long cluster_launches;
  long overlapped_launches;
  long graph_launches;  // Of graphs that were captured.
  long built_graph_launches;
  long cache_flushes;  // Fills larger than L2.
  long timings;
  long abandoned_events;  // Timed ones that were destroyed before they had passed.
  long joins;             // Waits of a stream for an event.
  double microseconds;    // The clock that events read.
  int retains[MOCK_DEVICES];
  int live;                  // Allocations, streams, events and graphs.
  size_t bytes, peak_bytes;  // Of the allocations.
} MockCounts;
extern MockCounts mock_counts;

// One failure to inject. A call that releases something still does so, as after a sticky error.
typedef struct {
  long at_call;  // The value of `mock_counts.calls` that fails. 0 is none.
  CUresult code;
  const char *victim;  // The entry point that failed, once one has.
  bool may_go_unreported;
} MockFault;
extern MockFault mock_fault;

typedef struct {
  int depth;  // Of the stack of contexts.
  CUcontext current;
  CUstreamCaptureMode mode;
  int hip_device, hip_error;  // What `hipGetDevice` and `hipGetLastError` would give.
} MockThread;

// The calling thread's state. None of the functions below counts as a call.
MockThread mock_thread(void);

// Makes a HIP device current, as the host would.
void mock_choose_hip_device(int device);

// From now on, work that this thread enqueues on any other stream is misuse.
void mock_expect_stream(CUstream stream);

// A context of the host's own. The mock has no call that could destroy it.
CUcontext mock_create_context(CUdevice device);

// From now on, this thread may enqueue work on any stream.
void mock_expect_any_stream(void);

bool mock_is_capturing(CUstream stream);

// Whether the stream synchronises with the default one.
bool mock_is_blocking(CUstream stream);

// The device does its work only when the host waits for it, or when this is called.
void mock_finish_work(void);

// While this is on, a thread that waits for an event stays in the driver, as if it were slow to
// wake.
void mock_stall_waits(bool stall);
int mock_stalled_waits(void);

// The stream of the last launch or fill.
CUstream mock_last_stream(void);

// Whether an event makes the last launch or fill on `later` follow the last one on `earlier`.
bool mock_follows(CUstream later, CUstream earlier);

// From now on it is misuse if two streams touch one allocation, one of them writing, in no set
// order, or if pinned memory changes or is freed before the host has seen the end of a copy from
// it.
void mock_watch_hazards(void);

// If set, it stands in for every kernel. It reaches memory through `mock_touch`, and only so.
extern void (*mock_kernel)(const void *params, CUstream stream);
void *mock_touch(CUdeviceptr address, size_t bytes, CUstream stream, bool writes);

#endif
