// CUTLASS's Hopper kernel for out = x @ w.T / 10,000, from int8 to bfloat16. All three matrices are
// dense rows. build_cutlass.py compiles it once for each tile, cluster and schedule.

#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <type_traits>

namespace {

using cute::Int;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

using Output = cutlass::bfloat16_t;
using Tile = cute::Shape<Int<TILE_ROWS>, Int<TILE_COLUMNS>, Int<TILE_DEPTH>>;
using Cluster = cute::Shape<Int<CLUSTER_ROWS>, Int<1>, Int<1>>;

constexpr float kScale = 1e-4f;

// TMA moves rows that are aligned to 16 bytes.
template <class Element>
constexpr int kAlignment = 16 / sizeof(Element);

using LoadSchedule = std::conditional_t<PINGPONG, cutlass::gemm::KernelTmaWarpSpecializedPingpong,
                                        cutlass::gemm::KernelTmaWarpSpecializedCooperative>;
using StoreSchedule = std::conditional_t<PINGPONG, cutlass::epilogue::TmaWarpSpecialized,
                                         cutlass::epilogue::TmaWarpSpecializedCooperative>;

using Store = cutlass::epilogue::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, int32_t,
    float, void, RowMajor, kAlignment<Output>, Output, RowMajor, kAlignment<Output>,
    StoreSchedule>::CollectiveOp;

// As many stages as fit beside the epilogue's buffers.
using Stages = cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Store::SharedStorage)>;
using Multiply = cutlass::gemm::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, int8_t, RowMajor, kAlignment<int8_t>, int8_t, ColumnMajor,
    kAlignment<int8_t>, int32_t, Tile, Cluster, Stages, LoadSchedule>::CollectiveOp;

using Kernel =
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Multiply, Store>;
using Product = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

}  // namespace

// Enqueues the product, and returns CUTLASS's status, which is 0 for success.
extern "C" int gemm(const int8_t *x, const int8_t *w, Output *out, int m, int n, int k,
                    cudaStream_t stream) {
  Product::Arguments arguments{};
  arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = {m, n, k, 1};
  arguments.mainloop.ptr_A = x;
  arguments.mainloop.ptr_B = w;
  arguments.epilogue.ptr_D = out;
  arguments.epilogue.thread.alpha = kScale;
  cute::get<0>(arguments.mainloop.dA) = k;
  cute::get<0>(arguments.mainloop.dB) = k;
  cute::get<0>(arguments.epilogue.dD) = n;
  arguments.hw_info.sm_count = cutlass::KernelHardwareInfo::query_device_multiprocessor_count();

  cutlass::Status status = Product::can_implement(arguments);
  if (status == cutlass::Status::kSuccess) status = Product().run(arguments, nullptr, stream);
  return static_cast<int>(status);
}
