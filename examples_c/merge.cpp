// One decode step from C++, twice: over a whole KV cache, and over its two halves, whose results
// are then merged. raddle.hpp owns the handles and the memory, and errors are exceptions.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <raddle.hpp>
#include <random>

namespace {

constexpr int64_t kHeads = 8, kKvHeads = 2, kHeadDim = 64, kKeys = 1000;

raddle::Context open_device() {
  try {
    return raddle::Context(RADDLE_BACKEND_CUDA);
  } catch (const raddle::Error &no_gpu) {
    raddle::Context cpu(RADDLE_BACKEND_CPU);
    std::printf("using the CPU: %s\n", no_gpu.what());
    return cpu;
  }
}

// Pinned memory is in reach of both the host and the device.
raddle::Tensor floats(const raddle::Context &context, const std::vector<int64_t> &shape) {
  return {context, RADDLE_MEMORY_PINNED, RADDLE_DTYPE_FLOAT32, shape};
}

// Positions `first` up to `last`, exclusive, of each sequence. Nothing is copied.
raddle_tensor slice(const raddle::Tensor &cache, int64_t first, int64_t last) {
  raddle_tensor part = cache.view();
  part.data = cache.data<float>() + first * part.strides[1];
  part.shape[1] = last - first;
  return part;
}

struct Result {
  explicit Result(const raddle::Context &context)
      : out(floats(context, {1, 1, kHeads, kHeadDim})), lse(floats(context, {1, kHeads, 1})) {}
  raddle::Tensor out, lse;
};

void run() {
  const raddle::Context context = open_device();
  std::printf("device: %s\n", context.info().name);
  const auto q = floats(context, {1, 1, kHeads, kHeadDim});
  const auto k = floats(context, {1, kKeys, kKvHeads, kHeadDim});
  const auto v = floats(context, {1, kKeys, kKvHeads, kHeadDim});
  std::mt19937 engine;
  std::normal_distribution<float> normal;
  for (const raddle::Tensor *tensor : {&q, &k, &v}) {
    std::generate_n(tensor->data<float>(), tensor->size(), [&] { return normal(engine); });
  }

  const auto attend = [&](int64_t first, int64_t last) {
    Result result(context);
    auto args = raddle::sized<raddle_attention_args>();
    args.q = q.view();
    args.k = slice(k, first, last);
    args.v = slice(v, first, last);
    args.out = result.out.view();
    args.lse = result.lse.view();
    raddle::attend(context, nullptr, args);
    return result;
  };
  const Result whole = attend(0, kKeys), merged(context);
  const Result older = attend(0, kKeys / 2), newer = attend(kKeys / 2, kKeys);

  const raddle_tensor outs[] = {older.out.view(), newer.out.view()};
  const raddle_tensor lses[] = {older.lse.view(), newer.lse.view()};
  auto args = raddle::sized<raddle_merger_args>();
  args.parts = 2;
  args.outs = outs;
  args.lses = lses;
  args.out = merged.out.view();
  raddle::merge(context, nullptr, args);

  const float *expected = whole.out.data<float>();
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-5f; };
  if (!std::equal(expected, expected + whole.out.size(), merged.out.data<float>(), close)) {
    throw std::runtime_error("the merged halves differ from the whole");
  }
  std::puts("the merged halves match the whole, within 1e-5");
}

}  // namespace

int main() {
  try {
    run();
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
