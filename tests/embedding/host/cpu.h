// Work on the CPU back end, and what a process can see of its own threads and files.
#ifndef RADDLE_TESTS_CPU_H
#define RADDLE_TESTS_CPU_H

#include <dirent.h>

#include "scenario.h"

// A context whose threads start with the first `check_encodes`.
raddle_context *open_threaded_cpu(void);

// Encodes a batch that is large enough to be shared among threads, and checks every value.
void check_encodes(const raddle_context *context);

// Both of the above, in a context of its own.
void check_the_cpu_works(void);

// Checks that making a context on a GPU gives `status` and says `words`, that the queries
// give the same reason, and that the CPU still works.
void check_is_refused(raddle_backend kind, int32_t device, raddle_status status, const char *words);

static inline int count_entries(const char *path) {
  DIR *folder = opendir(path);
  CHECK(folder);
  int count = 0;
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

static inline int count_threads(void) { return count_entries("/proc/self/task"); }

#endif
