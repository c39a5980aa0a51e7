// The mock itself: the other scenarios mean something only if it notices each misuse.
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

// Device 0's context is current, and owns all of these.
static CUstream stream;
static CUdeviceptr memory;
static CUfunction function;
static CUlibrary library;
static CUevent event;
static CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                    .value.clusterDim = {2, 1, 1}};
static CUlaunchConfig config = {.gridDimX = 32,
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = 256,
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .attrs = &cluster,
                                .numAttrs = 1};
static _Alignas(8) const uint32_t fatbins[] = {0xBA55ED50, 0xBA55ED50};

static CUresult load(const void *image) {
  return cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0);
}

static CUresult launch(void) {
  return cuLaunchKernelEx(&config, function, (void *[]){&memory}, NULL);
}

static void set_up(void) {
  CUkernel kernel;
  CU(cuInit(0));
  CU(cuCtxPushCurrent(mock_create_context(0)));
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CU(cuMemAlloc(&memory, 64));
  CU(load(fatbins));
  CU(cuLibraryGetKernel(&kernel, library, "any"));
  CU(cuKernelGetFunction(&function, kernel));
  CU(launch());
}

static void switch_device(void) { CU(cuCtxPushCurrent(mock_create_context(1))); }

static void record(void) {
  CU(cuEventCreate(&event, CU_EVENT_DEFAULT));
  CU(cuEventRecord(event, stream));
}

static void capture(void) { CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

// Returns true in a child that is to commit a misuse, and false in the parent once the mock has
// ended that child with `words`.
static bool is_culprit(const char *words) {
  int ends[2], status;
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) return dup2(ends[1], STDERR_FILENO), set_up(), true;
  char said[512] = "";
  close(ends[1]);
  CHECK(waitpid(child, &status, 0) == child && read(ends[0], said, sizeof said - 1) >= 0);
  close(ends[0]);
  if (!WIFEXITED(status) || WEXITSTATUS(status) != MOCK_MISUSE_EXIT || !strstr(said, words)) {
    FAIL("expected \"%s\", but the child ended with %#x and \"%s\"", words, status, said);
  }
  return false;
}

#define NOTICED(words, ...) \
  if (is_culprit(words)) __VA_ARGS__, _Exit(0)

SCENARIO(the_mock_notices_the_wrong_context_or_stream) {
  NOTICED("belongs to another context", switch_device(), launch());
  NOTICED("belongs to another context", switch_device(), cuMemFree(memory));
  NOTICED("on another device", switch_device(), cuMemcpyAsync(memory, memory + 8, 8, NULL));
  NOTICED("no context is current", cuCtxPopCurrent(NULL), launch());
  NOTICED("not the caller's", mock_expect_stream(stream), launch());
}

SCENARIO(the_mock_notices_what_would_spoil_a_capture) {
  NOTICED("not relaxed", capture(), cuMemAlloc(&memory, 64));
  NOTICED("not relaxed", capture(), cuMemFree(memory));
  NOTICED("not relaxed", capture(), cuStreamSynchronize(NULL));
  NOTICED("not relaxed", capture(), load(fatbins));
  NOTICED("not relaxed", record(), capture(), cuEventQuery(event));
  NOTICED("outside it", record(), capture(), cuStreamWaitEvent(stream, event, 0));
}

SCENARIO(the_mock_notices_an_invalid_launch_or_image) {
  NOTICED("block is invalid", config.blockDimX = 1025, launch());
  NOTICED("grid is invalid", config.gridDimX = 0, launch());
  NOTICED("shared memory", config.sharedMemBytes = 49 << 10, launch());
  NOTICED("does not divide", config.gridDimX = 3, launch());
  NOTICED("cluster's size", cluster.value.clusterDim.x = 16, launch());
  NOTICED("need sm_90", mock_machine.cards[0].capability = 80, launch());
  NOTICED("not aligned", load(fatbins + 1));
}

SCENARIO(the_mock_notices_a_leak_or_a_second_release) {
  NOTICED("leaked", exit(0));
  NOTICED("no allocation", cuMemFree(memory), cuMemFree(memory));
  NOTICED("not retained", cuDevicePrimaryCtxRelease(0));
}

// Leaves a copy from pinned memory into `memory` under way.
static char *copy_in(void) {
  void *pinned;
  mock_watch_hazards();
  CU(cuMemHostAlloc(&pinned, 64, CU_MEMHOSTALLOC_DEVICEMAP));
  CU(cuMemcpyAsync(memory, (CUdeviceptr)pinned, 64, stream));
  return pinned;
}

static void copy_out(CUstream on) { CU(cuMemcpyAsync((CUdeviceptr)(char[64]){0}, memory, 64, on)); }

SCENARIO(the_mock_notices_memory_that_is_used_in_no_set_order) {
  NOTICED("still be writing", copy_in(), copy_out(NULL));
  NOTICED("still be reading", mock_watch_hazards(), copy_out(NULL), copy_in());
  NOTICED("changed while", *copy_in() = 1, cuStreamSynchronize(stream));
  NOTICED("a copy may still", cuMemFreeHost(copy_in()));
}
