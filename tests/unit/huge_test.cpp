// Tensors past 2^31 elements. These need 5 GB and a minute, so they run only with
// --gtest_also_run_disabled_tests.
#include "core/memory.h"
#include "schedules/dispatch/prepare.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

constexpr int64_t huge_rows = (1 << 21) + 3;
constexpr int64_t huge_elements = huge_rows * 1024;

// The huge input is all zeros, which cost no memory until they are written, but for a 7 in its last element.
// Every other input is all ones. Only the output's last element, and the one before it, are compared.
void expect_last_two(const std::string& pattern, double before_last, double last) {
  const Workload work = workload(replace_all(pattern, "R", std::to_string(huge_rows)));
  for (const std::string& name : runnable_targets()) {
    if (name == "sixteen") continue;
    const Target target = target_named(name, 2);
    const auto device = open_device(target);
    std::vector<std::unique_ptr<Buffer>> buffers;
    std::vector<const void*> inputs;
    for (const TensorType& type : work.inputs()) {
      std::byte* const data =
          buffers.emplace_back(device->allocate(type.bytes(), Placement::aligned))->host();
      const bool is_huge = type.elements() >= huge_elements;
      for (int64_t i = is_huge ? type.elements() - 1 : 0; i < type.elements(); ++i)
        write_element(data, type.dtype, i, is_huge ? 7 : 1);
      inputs.push_back(data);
    }
    const TensorType& type = work.output();
    const HostMemory output(type.bytes());
    void* const address = output.data();
    for (const Contender& contender :
         find_contenders(registry(), work, target, {.exclude = {name == "generic" ? "" : "generic"}})) {
      if (contender.obstacle) continue;
      Constants constants(inputs);
      const Plan plan =
          prepare(registry(), work, target, {contender.name(), contender.default_knobs}, constants);
      const HostMemory workspace(plan.workspace_bytes);
      for (const int back : {1, 2}) write_element(address, type.dtype, type.elements() - back, 99);
      plan.call({inputs, {&address, 1}, workspace.data()});
      EXPECT_NEAR(read_element(address, type.dtype, type.elements() - 2), before_last, 0.01)
          << work.text() << " on " << contender.name();
      EXPECT_NEAR(read_element(address, type.dtype, type.elements() - 1), last, 0.01)
          << work.text() << " on " << contender.name();
    }
  }
}

TEST(DISABLED_Huge, Products) {
  expect_last_two("dense Rx1024 2x1024", 7, 7);
  expect_last_two("dense 1x1024 Rx1024 weights=dynamic", 0, 7);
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
