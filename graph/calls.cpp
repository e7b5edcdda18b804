#include "graph/calls.h"

#include <set>

#include "core/error.h"
#include "graph/rewrite/chains.h"
#include "schedules/ops/suite.h"

namespace temper::graph {
namespace {

class CallCounter {
 public:
  void add(graph::Trace& trace) {
    std::set<const graph::Operation*> firsts;
    for (const graph::Chain& chain : graph::chains_of(trace)) {
      firsts.insert(chain.first);
      const auto [place, is_new] = calls_.try_emplace(chain.workload.key(), result_.calls.size());
      if (is_new) result_.calls.push_back({chain.workload, chain.first->node.name, 0});
      ++result_.calls[place->second].count;
    }
    if (std::ssize(result_.calls) > max_suite_workloads)
      reject("the model gives more workloads than the limit of {}", max_suite_workloads);

    NodeTally& nodes = result_.nodes;
    for (const graph::Operation& operation : trace.operations) {
      if (!operation.is_counted) continue;
      ++nodes.total;
      if (operation.role == graph::Role::run) ++(firsts.contains(&operation) ? nodes.run : nodes.fused);
      if (operation.role == graph::Role::replaced) ++nodes.fused;
      if (operation.role == graph::Role::view) ++nodes.views;
      if (operation.role == graph::Role::folded) ++nodes.folded;
      if (operation.role != graph::Role::left_out) continue;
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
  const graph::Model read = graph::read_model(model);
  Names notes;
  const auto combinations =
      rejecting_at(model.string(), [&] { return graph::bind_dimensions(read.graph, dims, notes); });
  const graph::Lowering lowering(ops);
  // Most older ops mean the same, but an error may come from one that doesn't.
  const std::string file =
      model.string() + (read.opset < 9 ? fmt::format(" (opset {}, read as opset 9)", read.opset) : "");
  CallCounter counter;
  for (const graph::Dimensions& dimensions : combinations) {
    rejecting_at(file + (dimensions.empty() ? "" : ", at " + graph::dimensions_text(dimensions)), [&] {
      graph::Trace trace(read, dimensions, lowering, graph::Inputs::may_be_weights);
      graph::check_traced_nodes(trace, combinations.size());
      counter.add(trace);
    });
  }
  ModelCalls result = counter.take();
  result.notes = std::move(notes);
  return result;
}

}  // namespace temper::graph
