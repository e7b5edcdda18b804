// The workloads that one run of an ONNX model calls, and what became of each of its nodes. Every count is
// summed over the combinations of the dimensions' values, but see onnx_picked.h.
#include <set>

#include "graph/lower/lower_graph.h"
#include "graph/rewrite/fusion.h"
#include "import/onnx_picked.h"
#include "import/readers.h"
#include "schedules/ops/suite.h"

namespace temper::importer {
namespace {

using graph::NodeStatus;

class ModelCounter {
 public:
  void add_calls(std::span<const graph::FusionGroup> groups) {
    for (const graph::FusionGroup& group : groups) {
      const auto [place, is_new] = calls_.try_emplace(group.workload.key(), imported_.calls.size());
      if (is_new) imported_.calls.push_back({group.workload.text(), group.first->node.name});
      ++imported_.calls[place->second].count;
    }
    if (std::ssize(imported_.calls) > max_suite_workloads)
      reject("the model gives more workloads than the limit of {}", max_suite_workloads);
  }

  void add_nodes(const graph::LoweredGraph& lowered, std::span<const graph::FusionGroup> groups) {
    std::set<const graph::Operation*> firsts;
    for (const graph::FusionGroup& group : groups) firsts.insert(group.first);
    for (const graph::Operation& operation : lowered.operations) {
      if (!operation.is_counted) continue;
      ++total_nodes_;
      const bool is_fused = operation.status == NodeStatus::run && !firsts.contains(&operation);
      ++nodes_[is_fused ? NodeStatus::replaced : operation.status];
      if (operation.status != NodeStatus::unsupported) continue;
      const auto [place, is_new] =
          left_out_.try_emplace({operation.node.op, operation.reason}, imported_.left_out.size());
      if (is_new) imported_.left_out.push_back({operation.node.op, operation.reason});
      ++imported_.left_out[place->second].count;
    }
  }

  Imported finish(Names notes) && {
    imported_.notes = std::move(notes);
    imported_.notes.push_back(
        fmt::format("{}: {} starting a call, {} fused into one, {} constant, {} moving no data",
                    counted(total_nodes_, "node"), nodes_[NodeStatus::run], nodes_[NodeStatus::replaced],
                    nodes_[NodeStatus::folded], nodes_[NodeStatus::view]));
    return std::move(imported_);
  }

 private:
  Imported imported_{.format = "an ONNX model", .is_model = true};
  std::map<std::string, size_t> calls_;
  std::map<std::pair<std::string, std::string>, size_t> left_out_;
  int64_t total_nodes_ = 0;
  std::map<NodeStatus, int64_t> nodes_;
};

}  // namespace

Imported read_onnx_model(const OpTable& ops, const Path& path, const Names& dims, DeviceKind device,
                         DimRanges ranges) {
  const graph::Model model = graph::read_model(path);
  Names notes;
  const graph::PickedDimensions sizes = rejecting_at(path.string(), [&] {
    return ranges == DimRanges::picked ? pick_dimensions(model.graph, dims, notes)
                                       : graph::PickedDimensions{bind_dimensions(model.graph, dims, notes)};
  });
  const graph::NodeLowering lowering(ops);
  // Most older ops mean the same, but an error may come from one that doesn't.
  const std::string file =
      path.string() + (model.opset < 9 ? fmt::format(" (opset {}, read as opset 9)", model.opset) : "");
  ModelCounter counter;
  PickedCalls picked;
  const auto add_run = [&](const graph::Dimensions& dimensions) {
    const auto lowered = lower_graph(model, dimensions, lowering, graph::GraphInputs::may_be_weights);
    // Few of the sizes that are picked are as large as the largest.
    check_lowering_cost(*lowered, sizes.has_picks ? 1 : sizes.combinations.size());
    const std::vector<graph::FusionGroup> groups = fuse(*lowered, ops, device);
    counter.add_nodes(*lowered, groups);
    if (!sizes.has_picks) return counter.add_calls(groups);
    graph::Dimensions listed = dimensions;
    std::erase_if(listed, [&](const auto& size) { return !sizes.listed.contains(size); });
    picked.add_run(groups, listed);
  };

  // A limit on a sum, such as on past + length, may rule out some of what was picked from two ranges.
  Names refusals;
  for (const graph::Dimensions& dimensions : sizes.combinations) {
    try {
      rejecting_at(file + (dimensions.empty() ? "" : ", at " + graph::dimensions_text(dimensions)),
                   [&] { add_run(dimensions); });
    } catch (const InputError& error) {
      if (!sizes.has_picks) throw;
      refusals.emplace_back(error.what());
    }
  }
  if (refusals.size() == sizes.combinations.size()) reject("{}", refusals.front());
  if (!refusals.empty()) {
    notes.push_back(fmt::format("it can't run at {} of those {} combinations; the first is {}",
                                refusals.size(), sizes.combinations.size(), refusals.front()));
  }
  Imported imported = std::move(counter).finish(std::move(notes));
  if (sizes.has_picks) imported.calls = std::move(picked).finish();
  return imported;
}

}  // namespace temper::importer
