#include <gmock/gmock.h>

#include <random>

#include "schedules/builtin.h"
#include "schedules/network/executable.h"
#include "schedules/ops/notation.h"

namespace temper {
namespace {

class Networks : public ::testing::Test {
 protected:
  Networks() { add_builtins(registry); }

  NetworkNode node_of(int64_t floats, std::vector<Slot> inputs, size_t number) const {
    const auto pass =
        std::make_shared<const Workload>(parse_workload(registry.ops(), fmt::format("relu {}", floats)));
    return {.pass = pass, .inputs = std::move(inputs), .outputs = {{Slot::Kind::result, number}}};
  }

  Registry registry;
};

TEST_F(Networks, AChainOfResultsTakesTwoPlaces) {
  std::vector<NetworkNode> nodes{node_of(64, {}, 0)};
  for (size_t i = 1; i < 10; ++i) nodes.push_back(node_of(64, nodes.back().outputs, i));
  EXPECT_EQ(plan_arena(nodes, 64).bytes, 2 * 256);
}

TEST_F(Networks, NoResultIsOverwrittenBeforeItsLastReaderIsDone) {
  std::mt19937 random(1);
  std::vector<NetworkNode> nodes{node_of(10, {}, 0)};
  for (size_t i = 1; i < 300; ++i) {
    const auto earlier = [&](size_t reach) {
      return nodes[i - 1 - random() % std::min(i, reach)].outputs.front();
    };
    nodes.push_back(node_of(static_cast<int64_t>(random() % 200), {earlier(3), earlier(30)}, i));
  }
  const Arena arena = plan_arena(nodes, 64);
  std::vector<size_t> owner(arena.bytes);
  const auto bytes_of = [&](size_t i) {
    return std::span(owner).subspan(arena.offsets[i], nodes[i].pass->output().bytes());
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    ASSERT_EQ(arena.offsets[i] % 64, 0);
    std::ranges::fill(bytes_of(i), i);
    for (const Slot& input : nodes[i].inputs)
      ASSERT_EQ(std::ranges::count(bytes_of(input.index), input.index), bytes_of(input.index).size());
  }
}

// Each length asks for another width of panel, and the first is the one that was tuned.
TEST_F(Networks, AWeightIsPackedAtMostTwiceAndTunedLengthsChooseHow) {
  std::vector<Workload> lengths;
  for (int rows = 1; rows <= 4; ++rows)
    lengths.push_back(parse_workload(registry.ops(), fmt::format("dense {}x8 48x8", rows)));
  const auto ones = [](const Target&, std::byte* to) {
    std::fill_n(reinterpret_cast<float*>(to), 48 * 8, 1);
  };
  const Target target = parse_target("generic", 1);
  const TableEntry entry;
  const auto choose = [&](const Workload& workload) {
    const int64_t rows = workload.output().shape[0];
    Selection selection{untuned_choice(registry, workload, target), rows == 1 ? &entry : nullptr};
    selection.chosen.knobs.set_all({{"mr", 1}, {"nr", 4 * rows}});
    return selection;
  };
  const Executable executable(registry, target, network_of(lengths, {{.name = "w", .load = ones}}), choose,
                              {.fixes_weights = true});

  EXPECT_EQ(executable.kernels().packed_bytes(), 2 * 48 * 8 * float_bytes);
  EXPECT_EQ(executable.weights().bytes(), 0);
  const HostMemory workspace(executable.workspace_bytes());
  const std::vector<float> x(4 * 8, 2);
  Integers widths;
  for (size_t variant = 0; variant < 4; ++variant) {
    widths.push_back(executable.kernels().at(variant, 0).candidate.knobs.integer("nr"));
    std::vector<float> y(48 * (variant + 1));
    executable.run(variant,
                   {std::array<const void*, 1>{x.data()}, std::array<void*, 1>{y.data()}, workspace.data()});
    EXPECT_THAT(y, ::testing::Each(16));
  }
  EXPECT_THAT(widths, ::testing::ElementsAre(4, 4, 16, 16));
}

}  // namespace
}  // namespace temper
