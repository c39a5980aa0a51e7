// Counts each thread's allocations, by standing in for the C library's allocator.
#include <errno.h>

#include "rig.h"

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

static _Thread_local long allocations;

long heap_allocations(void) { return allocations; }

void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }

void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }

void *realloc(void *memory, size_t bytes) { return allocations++, __libc_realloc(memory, bytes); }

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  allocations++;
  return (*memory = __libc_memalign(alignment, bytes)) ? 0 : ENOMEM;
}
