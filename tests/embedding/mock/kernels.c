// Loading kernels, and checking their launches against the card's limits.
#include <string.h>

#include "state.h"

enum { FATBIN_ALIGNMENT = 8, DEFAULT_SHARED_BYTES = 48 << 10, MOST_THREADS = 1024 };
static const uint32_t FATBIN_MAGIC = 0xBA55ED50;

static int most_shared_bytes(const MockCard *card) {
  const int capability = card->capability;
  if (capability < 80) return 64 << 10;
  if (capability == 80) return 163 << 10;
  return capability == 90 || capability == 100 ? 227 << 10 : 99 << 10;
}

static int ptx_version(const MockCard *card) {
  return card->ptx_version ? card->ptx_version : card->capability;
}

// Clusters and overlapped launches need both the card and code that was compiled for it.
static void require_hopper(void) {
  REQUIRE(ptx_version(current_card()) >= 90, "clusters and overlapped launches need sm_90");
}

static unsigned largest_cluster(const Object *function) {
  return function->function.large_clusters ? 16 : 8;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
  ENTER(BLOCKS);
  REQUIRE((uintptr_t)code % FATBIN_ALIGNMENT == 0, "the fatbin is not aligned");
  REQUIRE(*(const uint32_t *)code == FATBIN_MAGIC, "the image is not a fatbin");
  REQUIRE((!jit_count || (jit_options && jit_values)) && (!count || (options && values)),
          "a list of options is null");
  *library = (CUlibrary)create(LIBRARY);
  return result;
}

Object *kernel_named(Object *library, const char *name) {
  EACH_LIVE(known, KERNEL) {
    if (known->kernel.library == library && strcmp(known->kernel.name, name) == 0) return known;
  }
  Object *made = create(KERNEL);
  made->kernel.library = library;
  made->kernel.name = strdup(name);
  return made;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  ENTER(BLOCKS);
  *kernel = (CUkernel)kernel_named(find(library, LIBRARY), name);
  return result;
}

// A context has one function for each kernel, so all plans share its attributes.
Object *function_of(Object *kernel) {
  const Object *context = current_context();
  EACH_LIVE(known, FUNCTION) {
    if (known->function.kernel == kernel && known->context == context) return known;
  }
  Object *made = create(FUNCTION);
  made->function.kernel = kernel;
  made->function.most_shared_bytes = DEFAULT_SHARED_BYTES;
  return made;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  ENTER(IN_CONTEXT | BLOCKS);
  *function = (CUfunction)function_of(find(kernel, KERNEL));
  return result;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  ENTER(IN_CONTEXT);
  find_own(function, FUNCTION);
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION, "the mock does not know this attribute");
  *value = ptx_version(current_card());
  return result;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER(IN_CONTEXT | BLOCKS);
  Object *changed = find_own(function, FUNCTION);
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    REQUIRE(value <= most_shared_bytes(current_card()), "the card has less shared memory");
    changed->function.most_shared_bytes = value;
  } else if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    require_hopper();
    changed->function.large_clusters = value;
  } else {
    misuse("the mock does not know this attribute");
  }
  return result;
}

static void check_shape(const CUlaunchConfig *config, const Object *function) {
  const uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
  REQUIRE(threads >= 1 && threads <= MOST_THREADS && config->blockDimZ <= 64,
          "the block is invalid");
  REQUIRE(config->gridDimX - 1 < INT32_MAX && config->gridDimY - 1 < UINT16_MAX &&
              config->gridDimZ - 1 < UINT16_MAX,
          "the grid is invalid");
  REQUIRE(config->sharedMemBytes <= (unsigned)function->function.most_shared_bytes,
          "the function is not allowed so much shared memory");
}

CUresult cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function,
                                            const CUlaunchConfig *config) {
  ENTER(IN_CONTEXT);
  const Object *asked = find_own(function, FUNCTION);
  require_hopper();
  check_shape(config, asked);
  *size = (int)largest_cluster(asked);
  return result;
}

static void check_attribute(const CUlaunchAttribute *attribute, const CUlaunchConfig *config,
                            const Object *function) {
  if (attribute->id == CU_LAUNCH_ATTRIBUTE_IGNORE) return;
  require_hopper();
  if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    const unsigned x = attribute->value.clusterDim.x, y = attribute->value.clusterDim.y,
                   z = attribute->value.clusterDim.z;
    REQUIRE((uint64_t)x * y * z - 1 < largest_cluster(function), "the cluster's size is invalid");
    REQUIRE(config->gridDimX % x == 0 && config->gridDimY % y == 0 && config->gridDimZ % z == 0,
            "the cluster does not divide the grid");
    mock_counts.cluster_launches++;
  } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
    mock_counts.overlapped_launches++;
  } else {
    misuse("the mock does not know this attribute");
  }
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *tile, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  ENTER(IN_CONTEXT);
  require_hopper();
  const unsigned element_bytes = type == CU_TENSOR_MAP_DATA_TYPE_UINT8 ? 1 : 2;
  REQUIRE((element_bytes == 1 || type == CU_TENSOR_MAP_DATA_TYPE_UINT16) &&
              interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
              swizzle == CU_TENSOR_MAP_SWIZZLE_128B && fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE &&
              promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
          "the mock does not know this kind of map");
  REQUIRE((uintptr_t)map % 64 == 0, "the map is not aligned");
  REQUIRE(address && (uintptr_t)address % 16 == 0, "the tensor is not aligned");
  REQUIRE(rank - 1 < 5 && tile[0] * element_bytes <= 128 && tile[0] * element_bytes % 16 == 0,
          "the rank or the tile's width is invalid");
  for (unsigned axis = 0; axis < rank; axis++) {
    REQUIRE(sizes[axis] - 1 < 1ull << 32 && tile[axis] - 1 < 256 && steps[axis] - 1 < 8,
            "a size is invalid");
    REQUIRE(axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < 1ull << 40),
            "a stride is invalid");
  }
  memset(map, 0, sizeof *map);
  return result;
}

void launch(const CUlaunchConfig *config, const Object *function, const void *params,
            size_t params_bytes) {
  check_shape(config, function);
  for (unsigned i = 0; i < config->numAttrs; i++)
    check_attribute(&config->attrs[i], config, function);
  const Work work = {.kernel = function->function.kernel->kernel.name,
                     .blocks = config->gridDimX,
                     .threads = config->blockDimX,
                     .shared_bytes = config->sharedMemBytes,
                     .from = params,
                     .bytes = params_bytes};
  mock_counts.captured_launches += submit(work, config->hStream);
  add_work(config->hStream);
  if (mock_kernel) mock_kernel(params, config->hStream);
  mock_counts.launches++;
  mock_counts.microseconds += mock_machine.launch_microseconds;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
  ENTER(IN_CONTEXT);
  REQUIRE(arguments && arguments[0] && !extra, "the arguments are missing");
  launch(config, find_own(function, FUNCTION), arguments[0], 0);
  return result;
}
