// Finds work on two streams that touches one allocation with nothing to order it, and pinned memory
// that changes under a copy. Each stream, each event and the host know, for every stream, the last
// call that is sure to have ended before them.
#include "state.h"

enum { MOST_COPIES = 256 };

typedef struct {
  const char *source;
  size_t bytes;
  uint64_t sum;
  int stream;
  long call;
} Copy;

void (*mock_kernel)(const void *params, CUstream stream);
static bool is_watching;
static CUstream streams[MOST_STREAMS];
static int stream_count;
static Clock clocks[MOST_STREAMS], host;
// Those from pinned memory that the host has not seen end.
static Copy copies[MOST_COPIES];
static int copy_count;

void mock_watch_hazards(void) { is_watching = true; }

static int index_of(CUstream stream) {
  int index = 0;
  while (index < stream_count && streams[index] != stream) index++;
  REQUIRE(index < MOST_STREAMS, "the mock watches no more streams");
  if (index == stream_count) streams[stream_count++] = stream;
  return index;
}

static void merge(Clock *into, const Clock *from) {
  for (int i = 0; i < MOST_STREAMS; i++) {
    if (from->ended[i] > into->ended[i]) into->ended[i] = from->ended[i];
  }
}

Clock clock_of(CUstream stream) {
  if (!is_watching) return host;
  const int index = index_of(stream);
  merge(&clocks[index], &host);
  clocks[index].ended[index] = mock_counts.calls;
  return clocks[index];
}

void stream_learns(CUstream stream, Clock clock) {
  if (is_watching) merge(&clocks[index_of(stream)], &clock);
}

static uint64_t sum_of(const char *bytes, size_t count) {
  uint64_t sum = 0;
  while (count--) sum = 31 * sum + (unsigned char)bytes[count];
  return sum;
}

void host_learns(Clock clock) {
  merge(&host, &clock);
  for (int i = copy_count - 1; i >= 0; i--) {
    REQUIRE(sum_of(copies[i].source, copies[i].bytes) == copies[i].sum,
            "pinned memory changed while a copy may have been reading it");
    if (copies[i].call <= host.ended[copies[i].stream]) copies[i] = copies[--copy_count];
  }
}

void touch(Object *block, CUstream stream, bool writes) {
  if (!is_watching || !block) return;
  const Clock now = clock_of(stream);
  Clock *read = &block->memory.read, *written = &block->memory.written;
  for (int i = 0; i < MOST_STREAMS; i++) {
    REQUIRE(written->ended[i] <= now.ended[i], "another stream may still be writing the memory");
    REQUIRE(!writes || read->ended[i] <= now.ended[i],
            "another stream may still be reading the memory");
  }
  (writes ? written : read)->ended[index_of(stream)] = mock_counts.calls;
}

void watch_source(const char *source, size_t bytes, CUstream stream) {
  if (!is_watching) return;
  REQUIRE(copy_count < MOST_COPIES, "the mock watches no more copies");
  copies[copy_count++] =
      (Copy){source, bytes, sum_of(source, bytes), index_of(stream), mock_counts.calls};
}

void check_is_not_copied(const char *start, size_t bytes) {
  for (int i = 0; i < copy_count; i++) {
    REQUIRE((size_t)(copies[i].source - start) >= bytes, "a copy may still be reading the memory");
  }
}
