// Tensors past 2^31 elements, on the GPU if there is one. These need 5 GB and a minute, so they run only with
// --gtest_also_run_disabled_tests.
#include "core/tensor/element.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

constexpr int64_t huge_rows = (1 << 21) + 3;
constexpr int64_t huge_elements = huge_rows * 1024;

// The huge input is all zeros, which cost no memory until they are written, but for a 7 in its last element.
// Every other input is all ones. Only the output's last element, and the one before it, are compared.
void expect_last_two(const std::string& pattern, double before_last, double last) {
  const Workload work = workload(replace_all(pattern, "R", std::to_string(huge_rows)));
  for (const std::string& name : real_gpus().empty() ? runnable_targets() : real_gpus()) {
    if (name == "sixteen") continue;
    const Target target = target_named(name, 2);
    const auto device = open_device(target);
    // A driver's copy takes the host's addresses too.
    const auto copy = [&](void* to, const void* from, int64_t bytes) {
      device->run_once([&](Stream) { device->copy(to, from, bytes); });
    };
    const auto last_of = [](Buffer& buffer, const TensorType& type, int64_t count) {
      return static_cast<std::byte*>(buffer.address()) + type.bytes() - count * size_of(type.dtype);
    };
    std::vector<std::unique_ptr<Buffer>> buffers;
    std::vector<const void*> inputs;
    for (const TensorType& type : work.inputs()) {
      Buffer& buffer = *buffers.emplace_back(device->allocate(type.bytes(), Placement::aligned));
      const int64_t count = type.elements() >= huge_elements ? 1 : type.elements();
      std::vector<std::byte> given(count * size_of(type.dtype));
      for (int64_t i = 0; i < count; ++i)
        write_element(given.data(), type.dtype, i, count < type.elements() ? 7 : 1);
      if (target.gpu) buffer.fill(0);
      copy(last_of(buffer, type, count), given.data(), std::ssize(given));
      inputs.push_back(buffer.address());
    }
    const TensorType& type = work.output();
    for (const Alternative& alternative :
         find_alternatives(registry(), work, target, {.exclude = {name == "generic" ? "" : "generic"}})) {
      if (alternative.obstacle) continue;
      std::array<int64_t, 2> got{};
      copy(got.data(), last_of(*call_once(*device, work, target, alternative, inputs), type, 2),
           2 * size_of(type.dtype));
      EXPECT_NEAR(read_element(got.data(), type.dtype, 0), before_last, 0.01)
          << work.text() << " on " << alternative.name();
      EXPECT_NEAR(read_element(got.data(), type.dtype, 1), last, 0.01)
          << work.text() << " on " << alternative.name();
    }
  }
}

TEST(DISABLED_Huge, Products) {
  expect_last_two("dense Rx1024 2x1024", 7, 7);
  expect_last_two("dense 1x1024 Rx1024 weights=dynamic", 0, 7);
  expect_last_two("dense Rx1024:f16 8x1024:f16", 7, 7);
}

TEST(DISABLED_Huge, Reductions) {
  expect_last_two("reduce_sum Rx1024 axes=1", 0, 7);
  expect_last_two("reduce_max Rx1024:f16 axes=0", 0, 7);
  expect_last_two("arg_max Rx1024 axis=1", 0, 1023);
  expect_last_two("max_pool 1x1xRx1024 kernel_shape=1,32 strides=1,32", 0, 7);
  expect_last_two("softmax Rx1024 then cast to=f16", 0, 0.517);
}

TEST(DISABLED_Huge, Injective) {
  expect_last_two("add Rx1024 1024 then cast to=bf16", 1, 8);
  expect_last_two("slice Rx1024 starts=-2 ends=1024 axes=1", 0, 7);
  expect_last_two("transpose Rx2x512:i8 perm=1,0,2", 0, 7);
}

}  // namespace
}  // namespace temper::testing
