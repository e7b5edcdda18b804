#include "graph/sizes/open_model.h"

#include <algorithm>

#include "core/error.h"
#include "graph/executors/runnable.h"
#include "graph/lower/lower_graph.h"
#include "graph/sizes/network_fitting.h"
#include "graph/sizes/size_inputs.h"

namespace temper::graph {
namespace {

// How far each dimension goes in the sample that moves them all. Each is over twice the last, so that the
// terms of a product such as (a - b) * a don't cancel there, and pass for a sum.
constexpr std::array<int64_t, 6> joint_steps{2, 5, 11, 23, 47, 97};

}  // namespace

OpenModel::OpenModel(const OpTable& ops, const std::shared_ptr<const Model>& model, OpenDimensions dimensions,
                     DeviceKind device)
    : model_(model),
      dimensions_(std::move(dimensions)),
      caches_(find_caches(model->graph)),
      lowering_(ops),
      shared_{ops, device, true, ConstantPool(model)} {
  check_ports(model->graph);
  for (const Declaration& output : model->graph.outputs)
    outputs_.push_back(
        {output.name, output.dtype == unsupported_dtype ? std::nullopt : output.dtype, output.sizes});
  // So that any can be replaced, before a call has needed it.
  for (const StoredTensor& stored : model->graph.initializers) {
    if (stored.type.dtype == unsupported_dtype) continue;
    check_size(stored.type);
    shared_.pool.stored({.name = stored.name, .type = stored.type, .stored = &stored});
  }
}

std::unique_ptr<LoweredGraph> OpenModel::lower_at(Sizes sizes) const {
  return lower_nodes(*model_, dimensions_.named(sizes), lowering_, GraphInputs::are_data);
}

// Each dimension is moved up, or else down. One that the model lets go neither way is left out.
OpenModel::Lowerings OpenModel::sample(const SizeRelations& relations,
                                       std::span<const size_t> movable) const {
  Lowerings made;
  made.graphs.push_back(lower_at(made.samples.points.emplace_back(relations.after({}, {}))));
  const auto add = [&](std::span<const size_t> moved, std::span<const int64_t> steps) {
    Integers point = relations.after(moved, steps);
    if (std::ranges::any_of(moved, [&](size_t dimension) { return point[dimension] <= 1; })) return false;
    try {
      std::unique_ptr<LoweredGraph> graph = lower_at(point);
      if (!have_same_operations(*made.graphs.front(), *graph)) return false;
      made.graphs.push_back(std::move(graph));
    } catch (const InputError&) {
      return false;
    }
    made.samples.points.push_back(std::move(point));
    return true;
  };
  Integers steps;
  for (const size_t dimension : movable) {
    for (const int64_t step : {1, -1}) {
      if (!add({&dimension, 1}, {&step, 1})) continue;
      made.samples.moved.push_back(dimension);
      steps.push_back(step * joint_steps.at(steps.size()));
      break;
    }
  }
  if (steps.empty() || add(made.samples.moved, steps)) return made;
  for (int64_t& step : steps) step = -step;
  if (add(made.samples.moved, steps)) return made;
  return sample(relations, std::span(made.samples.moved).subspan(1));
}

SizedNetwork OpenModel::fit(Lowerings& lowerings, FunctionRef<void(NetworkVariant&)> finish) {
  FormulaFitter fitter(lowerings.samples);
  SizeInputs sizes;
  if (lowerings.graphs.size() > 1) sizes = make_sizes_inputs(lowerings.graphs, fitter);
  std::vector<NetworkVariant> variants;
  shared_.workloads.clear();
  for (std::unique_ptr<LoweredGraph>& graph : lowerings.graphs) {
    rewrite_graph(*graph, lowering_.ops());
    try {
      check_runnable(*graph, lowering_);
    } catch (const InputError& error) {
      throw CannotRun(error.what());
    }
    finish(variants.emplace_back(build_variant(*graph, shared_)));
    graph.reset();
  }
  SizedNetwork network = fit_network(variants, sizes.tensors, caches_, fitter, lowering_.ops());
  network.guards.assign(sizes.guards.begin(), sizes.guards.end());
  return network;
}

SizedNetwork OpenModel::network_at(Sizes sizes, FunctionRef<void(NetworkVariant&)> finish) {
  if (model_->open_file) model_->open_file->read(0, {});  // Rejects a file that has changed.
  const SizeRelations relations(sizes, never_fit_);
  std::vector<size_t> movable = relations.movable();
  while (true) {
    Lowerings lowerings = sample(relations, movable);
    const std::vector<size_t>& moved = lowerings.samples.moved;
    Unfit unfit{~Moves{0}};
    try {
      SizedNetwork network = fit(lowerings, finish);
      const std::vector<SizeGuard> own = relations.guards(moved);
      network.guards.insert(network.guards.begin(), own.begin(), own.end());
      return network;
    } catch (const Unfit& found) {
      if (moved.empty()) fail("temper can't give this model's caches room");
      unfit = found;
    } catch (const InputError&) {
      // It may be another sample's fault.
      if (moved.empty()) throw;
    }
    movable.clear();
    for (size_t i = 0; i < moved.size(); ++i) {
      if ((unfit.moves >> i & 1) == 0) {
        movable.push_back(moved[i]);
      } else if (unfit.at_any_size && !dimensions_.is_batch(moved[i])) {
        never_fit_.insert(moved[i]);
      }
    }
    if (movable.size() == moved.size()) movable.clear();
  }
}

}  // namespace temper::graph
