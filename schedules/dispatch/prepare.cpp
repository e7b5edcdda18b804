#include "schedules/dispatch/prepare.h"

#include <algorithm>

#include "schedules/dispatch/select.h"
#include "schedules/dispatch/sequence/sequence.h"

namespace temper::inline schedules {
namespace {

Plan prepare_pass(const Registry& registry, const Workload& pass, const Target& target,
                  const Candidate& candidate, Constants& constants) {
  const Filter no_filter;
  const std::optional<Alternative> alternative =
      BoundStrategy(registry, pass, target, no_filter).alternative(candidate.impl);
  if (!alternative) reject("{} is no implementation of {}", quote(candidate.impl), pass.text());
  if (const auto obstacle =
          alternative->obstacle ? alternative->obstacle : alternative->space.violation(candidate.knobs))
    reject("{}: {}", candidate.impl, *obstacle);
  return alternative->implementation->prepare(pass, target, candidate.knobs, constants);
}

Plan prepare_untuned(const Registry& registry, const Workload& pass, const Target& target,
                     Constants& constants) {
  return prepare_pass(registry, pass, target, untuned_choice(registry, pass, target), constants);
}

}  // namespace

Plan prepare_around(const Registry& registry, const Anchored& anchored, const Target& target,
                    Constants& constants, FunctionRef<Plan(const Workload&, Constants&)> prepare_main) {
  const std::span<const void* const> given = constants.identities();
  std::vector<Slot> slots(given.size());
  for (size_t i = 0; i < slots.size(); ++i) slots[i] = {Slot::Kind::input, i};
  struct Passes {
    std::vector<NetworkNode> nodes;
    std::vector<Plan> plans;
  };
  const auto passes = std::make_shared<Passes>(
      Passes{chain_nodes(anchored.passes, slots), std::vector<Plan>(anchored.passes.size())});
  std::vector<const Plan*> plans(passes->plans.size());
  for (size_t i = 0; i < plans.size(); ++i) {
    const NetworkNode& node = passes->nodes[i];
    std::vector<const void*> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), [&](Slot slot) {
      return slot.kind == Slot::Kind::input ? given[slot.index] : nullptr;
    });
    Constants own = constants.sharing_with(inputs);
    passes->plans[i] = i == anchored.main ? prepare_main(*node.pass, own)
                                          : prepare_untuned(registry, *node.pass, target, own);
    plans[i] = &passes->plans[i];
  }
  const PlanSequence sequence(passes->nodes, std::move(plans), {});
  return {.workspace_bytes = sequence.workspace_bytes(),
          .call = [passes, sequence](const Call& call) { sequence.run(call); },
          .thread_pool = passes->plans[anchored.main].thread_pool};
}

bool joins_passes(const Registry& registry, const Workload& chain, const Target& target,
                  const Candidate& candidate) {
  const Filter no_filter;
  const BoundStrategy strategy(registry, chain, target, no_filter);
  const Implementation* implementation = strategy.implementation(candidate.impl);
  return implementation != nullptr && implementation->joins_passes();
}

Plan prepare(const Registry& registry, const Workload& workload, const Target& target,
             const Candidate& candidate, Constants& constants) {
  const auto prepare_main = [&](const Workload& pass, Constants& own) {
    return prepare_pass(registry, pass, target, candidate, own);
  };
  const std::vector<Pass> passes = split_into_passes(workload);
  return passes.size() == 1 || joins_passes(registry, workload, target, candidate)
             ? prepare_main(workload, constants)
             : prepare_around(registry, {passes, main_pass(passes)}, target, constants, prepare_main);
}

Plan prepare_apart(const Registry& registry, const Workload& workload, const Target& target,
                   Constants& constants) {
  return prepare_around(
      registry, {split_into_passes(workload, false)}, target, constants,
      [&](const Workload& pass, Constants& own) { return prepare_untuned(registry, pass, target, own); });
}

}  // namespace temper::inline schedules
