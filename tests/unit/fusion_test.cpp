#include "schedules/ops/fusion.h"

#include "core/system/memory.h"
#include "measure/checker/test_inputs.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

Plan default_plan(const Workload& work, const Target& target, Constants& constants) {
  return prepare(registry(), work, target, select(registry(), work, target, {}, {}, {}).chosen, constants);
}

TEST(Fusion, ChainsTakeAsFewPassesAsTheirOpsAllow) {
  const std::map<std::string, std::string> cases{
      {"dense 4x8 6x8 then add 6 then relu", "3"},
      {"max_pool 1x2x4 kernel_shape=2 then relu", "2"},
      {"mul 4x8 8 then exp then reduce_sum axes=1 then log", "4"},
      {"transpose 4x8 then cast to=f16", "2"},
      {"less 4 4 then where 4 4", "2"},
      {"relu 4x8 then dense 6x8 then gelu", "1 2"},
      {"relu 8 then add 4x8", "1 1"},
      {"softmax 4x8 then reduce_max", "1 1"},
      {"add 4x8 8 then transpose then slice starts=1 ends=5 then relu then reduce_sum axes=1", "5"},
      {"relu 512x12x64 then transpose perm=1,0,2", "2"},
      {"relu 1024x1024 then transpose", "1 1"},
      {"dense 4x8 6x8 then transpose", "1 1"},
      {"add 8:i32 8:i32 then relu", "1 1"},
      {"dense 4x8:i8 6x8:i8 then cast to=f32 then mul 6", "3"}};
  for (const auto& [text, expected] : cases) {
    Names sizes;
    for (const Pass& pass : split_into_passes(workload(text)))
      sizes.push_back(std::to_string(pass.work.stages.size()));
    EXPECT_EQ(join(sizes, " "), expected) << text;
  }
}

TEST(Fusion, AFusedChainNeverHoldsAWholeIntermediate) {
  for (const char* text : {"dense 2048x16 2048x16 weights=dynamic then add 2048x2048 then relu",
                           "mul 2048x2048 2048x2048 then reduce_sum axes=1",
                           "add 2048x2048:f16 2048:f16 then tanh then mul scalar:f16",
                           "max_pool 1x4x1024x1024 kernel_shape=2,2 then relu"}) {
    Constants none({});
    EXPECT_LT(default_plan(workload(text), parse_target("", 2), none).workspace_bytes, 1 << 20) << text;
  }
}

TEST(Plans, GiveTheSameBitsOnEveryCall) {
  const Target target = parse_target("", 4);
  const auto device = open_device(target);
  for (const char* text : {"reduce_sum 300000", "dense 64x700 300x700 then gelu",
                           "reduce_l2 900x300:f16 axes=0", "softmax 99x999"}) {
    const Workload work = workload(text);
    const TestBuffers buffers(*device, work, patterns_of(work, Pattern::Kind::random, 0), Placement::aligned,
                              1);
    Constants constants(buffers.input_addresses());
    const Plan plan = default_plan(work, target, constants);
    const HostMemory workspace(plan.workspace_bytes);
    std::vector<std::vector<char>> outputs(10, std::vector<char>(work.output().bytes()));
    for (std::vector<char>& output : outputs) {
      void* const address = output.data();
      plan.call({buffers.input_addresses(), {&address, 1}, workspace.data()});
      EXPECT_TRUE(output == outputs.front()) << text;
    }
  }
}

TEST(Plans, OfElementwiseOpsWorkInPlace) {
  const Workload work = workload("add 5000 5000 then relu then mul 5000");
  std::vector<float> x(5000, 3);
  const std::vector<const void*> inputs(3, x.data());
  Constants constants(inputs);
  void* const output = x.data();
  default_plan(work, parse_target("", 2), constants).call({inputs, {&output, 1}});
  EXPECT_THAT(x, ::testing::Each(18));
}

}  // namespace
}  // namespace temper::testing
