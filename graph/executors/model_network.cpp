#include "graph/executors/model_network.h"

#include <algorithm>

#include "core/error.h"
#include "graph/executors/network_builder.h"
#include "graph/executors/runnable.h"
#include "graph/lower/lower_graph.h"

namespace temper::graph {
namespace {

// Only those that vary.
std::string sizes_text(Dimensions own, std::span<const Dimensions> all) {
  std::erase_if(own, [&](const auto& dimension) {
    return std::ranges::all_of(
        all, [&](const Dimensions& other) { return other.at(dimension.first) == dimension.second; });
  });
  return dimensions_text(own);
}

}  // namespace

Network network_of(const OpTable& ops, const std::shared_ptr<const Model>& model, const Names& dims,
                   DeviceKind device, Names& notes) {
  std::vector<Dimensions> combinations = bind_dimensions(model->graph, dims, notes);
  std::ranges::sort(combinations);
  combinations.erase(std::ranges::unique(combinations).begin(), combinations.end());
  const NodeLowering lowering(ops);
  SharedParts shared{ops, device, combinations.size() > 1, ConstantPool(model)};
  Network network{.inputs = names_of(model->graph.inputs), .outputs = names_of(model->graph.outputs)};
  check_ports(model->graph);
  for (const Dimensions& dimensions : combinations) {
    const auto add = [&] {
      const auto lowered = lower_graph(*model, dimensions, lowering, GraphInputs::are_data);
      check_lowering_cost(*lowered, combinations.size());
      check_runnable(*lowered, lowering);
      network.variants.push_back(build_variant(*lowered, shared));
    };
    dimensions.empty() ? add() : rejecting_at("at " + dimensions_text(dimensions), add);
    network.variants.back().sizes = sizes_text(dimensions, combinations);
  }
  network.constants = std::move(shared.pool).take();
  return network;
}

}  // namespace temper::graph
