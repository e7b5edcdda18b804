#include "measure/checker/op/standards.h"

#include <algorithm>

#include "schedules/dispatch/alternatives.h"
#include "schedules/ops/fusion.h"
#include "schedules/peers/peers.h"
#include "schedules/quantized/peers.h"

namespace temper::measure {
namespace {

// As in `prepare`, the candidate runs the main pass, and the others run what they would with no table.
std::vector<OwnReference> own_references(const Registry& registry, const Workload& workload,
                                         const Target& target, const std::string& name) {
  std::vector<OwnReference> references(workload.stages.size());
  const bool is_apart = name == apart_peer;
  if (is_peer_name(name) && !is_apart) {
    references.front() = quantized_peer_reference(workload);
    return references;
  }
  const std::vector<Pass> passes = split_into_passes(workload, !is_apart);
  const Filter untuned{.no_extern = true};
  for (size_t i = 0, first_stage = 0; i < passes.size(); first_stage += passes[i++].work.stages.size()) {
    const Workload& pass = passes[i].work;
    const BoundStrategy strategy(registry, pass, target, untuned);
    const Implementation* const implementation =
        !is_apart && i == main_pass(passes) ? strategy.implementation(name) : strategy.leader();
    if (implementation != nullptr)
      references[first_stage + (&pass.anchor() - pass.stages.data())] = implementation->own_reference;
  }
  return references;
}

}  // namespace

Standard Standards::of(const Registry& registry, const Workload& workload, const Target& target,
                       const std::string& name) {
  const auto [found, is_new] =
      by_references_.try_emplace(own_references(registry, workload, target, name), workload);
  auto& [references, standard] = *found;
  for (size_t i = 0; is_new && i < references.size(); ++i) {
    if (references[i] == nullptr) continue;
    const auto schema = std::make_shared<OpSchema>(*standard.stages[i].op);
    schema->reference = references[i];
    schema->tolerance.on_integers.reset();
    standard.stages[i].op = schema;
  }
  return &standard;
}

std::vector<Standard> Standards::all(const Registry& registry, const Workload& workload,
                                     const Target& target) {
  std::vector<Standard> standards{of(registry, workload, target, "")};
  const std::vector<Pass> passes = split_into_passes(workload);
  const Workload& pass = passes[main_pass(passes)].work;
  const Strategy strategy = registry.strategy(pass.anchor().op->family)(target);
  for (const Strategy::Member& member : strategy.members()) {
    if (member.implementation->own_reference == nullptr ||
        (member.condition && member.condition(pass, target)))
      continue;
    const Standard standard = of(registry, workload, target, member.implementation->name);
    if (std::ranges::count(standards, standard) == 0) standards.push_back(standard);
  }
  return standards;
}

}  // namespace temper::measure
