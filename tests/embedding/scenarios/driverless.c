// A program that links the library alone. The test that runs it decides what driver it finds.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu.h"

SCENARIO(no_driver_is_found) {
  check_is_refused(RADDLE_BACKEND_CUDA, 0, RADDLE_ERROR_UNAVAILABLE, "no CUDA driver was found");
}

SCENARIO(the_driver_lacks_a_symbol) {
  check_is_refused(RADDLE_BACKEND_CUDA, 0, RADDLE_ERROR_UNAVAILABLE,
                   "too old: it lacks cuLibraryLoadData");
}

SCENARIO(cuda_is_not_built_in) {
  check_is_refused(RADDLE_BACKEND_CUDA, 0, RADDLE_ERROR_UNAVAILABLE,
                   "this build has no CUDA kernels");
}

SCENARIO(hip_is_not_built_in) {
  check_is_refused(RADDLE_BACKEND_HIP, 0, RADDLE_ERROR_UNAVAILABLE, "with the feature `hip`");
}

SCENARIO(neither_driver_is_found) {
  check_is_refused(RADDLE_BACKEND_HIP, 0, RADDLE_ERROR_UNAVAILABLE, "no HIP driver was found");
  check_is_refused(RADDLE_BACKEND_HIP, 0, RADDLE_ERROR_UNAVAILABLE, "LD_LIBRARY_PATH");
  check_is_refused(RADDLE_BACKEND_CUDA, 0, RADDLE_ERROR_UNAVAILABLE, "CUDA");
}

SCENARIO(the_hip_driver_lacks_a_symbol) {
  check_is_refused(RADDLE_BACKEND_HIP, 0, RADDLE_ERROR_UNAVAILABLE, "it lacks hipMallocAsync");
}

SCENARIO(a_hip_context_opens) {
  raddle_context *context;
  const raddle_context_desc desc = {.struct_size = sizeof desc, .backend = RADDLE_BACKEND_HIP};
  OK(raddle_context_create, &desc, &context);
  raddle_context_destroy(context);
}

// The host has loaded `libamdhip64.so.6`, and `libamdhip64.so.7` lies beside it.
SCENARIO(the_host_has_its_own_hip_driver) {
  CHECK(dlopen("libamdhip64.so.6", RTLD_NOW));
  a_hip_context_opens();
  CHECK(!dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD));
}

SCENARIO(a_child_is_forked) {
  raddle_context *context = open_threaded_cpu();
  check_encodes(context);
  CHECK(count_threads() > 1);
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) alarm(60);
  check_encodes(context);
  raddle_context_destroy(context);
  check_the_cpu_works();
  int status = 0;
  CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}
