// Devices and contexts.
#include <stdio.h>

#include "state.h"

static Object *primaries[MOCK_DEVICES];
static bool lasts[MOCK_DEVICES];

const MockCard *card_of(CUdevice device) {
  REQUIRE(device >= 0 && device < mock_machine.devices, "there is no such device");
  return &mock_machine.cards[device];
}

static Object *create_context(CUdevice device) {
  Object *context = create(CONTEXT);
  context->device = device;
  return context;
}

static Object *primary_context(CUdevice device) {
  if (!primaries[device] || primaries[device]->dead) primaries[device] = create_context(device);
  return primaries[device];
}

Object *lasting_context(CUdevice device) {
  lasts[device] = true;
  return primary_context(device);
}

CUcontext mock_create_context(CUdevice device) {
  lock();
  Object *context = create_context(device);
  unlock(NULL);
  return (CUcontext)context;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER(0);
  *count = mock_machine.devices;
  return result;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER(0);
  card_of(ordinal);
  *device = ordinal;
  return result;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device) {
  ENTER(0);
  snprintf(name, (size_t)room, "Mock sm_%d #%d", card_of(device)->capability, device);
  return result;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  ENTER(0);
  card_of(device);
  *bytes = mock_machine.card_bytes;
  return result;
}

int processors_of(const MockCard *card) { return card->processors ? card->processors : 132; }

static int attribute_of(const MockCard *card, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return card->capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return card->capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return processors_of(card);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return MOCK_L2_BYTES;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
      return !card->lacks_memory_pools;
    default:
      misuse("the mock does not know this attribute");
  }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  ENTER(0);
  *value = attribute_of(card_of(device), attribute);
  return result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ENTER(BLOCKS);
  card_of(device);
  mock_counts.retains[device]++;
  *context = (CUcontext)primary_context(device);
  return result;
}

// The last release ends the context, and with it every function that was loaded into it.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ENTER(BLOCKS | RELEASES);
  card_of(device);
  REQUIRE(mock_counts.retains[device] > 0, "the primary context is not retained");
  if (--mock_counts.retains[device] == 0 && !lasts[device]) destroy(primaries[device]);
  return result;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER(ONLY_SAVES_TIME);
  *context = mock_thread().current;
  return result;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  ENTER(0);
  REQUIRE(thread.depth < MOST_DEPTH, "the stack of contexts keeps growing");
  mock_counts.pushes++;
  thread.stack[thread.depth++] = find(context, CONTEXT);
  return result;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  ENTER(IN_CONTEXT | RELEASES);
  Object *popped = thread.stack[--thread.depth];
  if (context) *context = (CUcontext)popped;
  return result;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  ENTER(IN_CONTEXT);
  *device = current_context()->device;
  return result;
}
