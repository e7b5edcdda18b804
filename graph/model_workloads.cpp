#include "graph/model_workloads.h"

#include <set>

#include "core/error.h"
#include "graph/lower/lower_graph.h"
#include "graph/rewrite/fusion.h"
#include "schedules/ops/suite.h"

namespace temper::graph {
namespace {

class CallCounter {
 public:
  void add(LoweredGraph& lowered) {
    std::set<const Operation*> firsts;
    for (const FusionGroup& group : fuse(lowered)) {
      firsts.insert(group.first);
      const auto [place, is_new] = calls_.try_emplace(group.workload.key(), result_.calls.size());
      if (is_new) result_.calls.push_back({group.workload, group.first->node.name, 0});
      ++result_.calls[place->second].count;
    }
    if (std::ssize(result_.calls) > max_suite_workloads)
      reject("the model gives more workloads than the limit of {}", max_suite_workloads);

    NodeTally& nodes = result_.nodes;
    for (const Operation& operation : lowered.operations) {
      if (!operation.is_counted) continue;
      ++nodes.total;
      if (operation.status == NodeStatus::run) ++(firsts.contains(&operation) ? nodes.run : nodes.fused);
      if (operation.status == NodeStatus::replaced) ++nodes.fused;
      if (operation.status == NodeStatus::view) ++nodes.views;
      if (operation.status == NodeStatus::folded) ++nodes.folded;
      if (operation.status != NodeStatus::unsupported) continue;
      const auto [place, is_new] =
          left_out_.try_emplace({operation.node.op, operation.reason}, result_.left_out.size());
      if (is_new) result_.left_out.push_back({operation.node.op, operation.reason, 0});
      ++result_.left_out[place->second].count;
    }
  }

  ModelCalls take() { return std::move(result_); }

 private:
  ModelCalls result_;
  std::map<std::string, size_t> calls_;
  std::map<std::pair<std::string, std::string>, size_t> left_out_;
};

}  // namespace

ModelCalls calls_of_model(const OpTable& ops, const Path& model, const Names& dims) {
  const Model read = read_model(model);
  Names notes;
  const auto combinations =
      rejecting_at(model.string(), [&] { return bind_dimensions(read.graph, dims, notes); });
  const NodeLowering lowering(ops);
  // Most older ops mean the same, but an error may come from one that doesn't.
  const std::string file =
      model.string() + (read.opset < 9 ? fmt::format(" (opset {}, read as opset 9)", read.opset) : "");
  CallCounter counter;
  for (const Dimensions& dimensions : combinations) {
    rejecting_at(file + (dimensions.empty() ? "" : ", at " + dimensions_text(dimensions)), [&] {
      const auto lowered = lower_graph(read, dimensions, lowering, GraphInputs::may_be_weights);
      check_lowering_cost(*lowered, combinations.size());
      counter.add(*lowered);
    });
  }
  ModelCalls result = counter.take();
  result.notes = std::move(notes);
  return result;
}

}  // namespace temper::graph
