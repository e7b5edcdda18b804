#include "schedules/dispatch/prepare.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "schedules/dispatch/select.h"

namespace temper {
namespace {

struct Pass {
  Plan plan;
  size_t given_inputs;  // How many of the caller's inputs it takes.
  std::optional<size_t> previous;
  std::optional<int64_t> result_offset;  // In the workspace. Without one, the result goes in the output.
};

Plan prepare_stage(const Registry& registry, const Stage& stage, const Target& target,
                   const Candidate& candidate, Constants& constants) {
  const Workload alone{{stage}};
  const auto contenders = find_contenders(registry, alone, target, {.only = {candidate.impl}});
  const Contender& contender = *std::ranges::find(contenders, candidate.impl, &Contender::name);
  if (const auto violation = contender.space.violation(candidate.knobs))
    reject("{}: {}", candidate.impl, *violation);
  return contender.implementation->prepare(alone, target, candidate.knobs, constants);
}

void run_passes(const std::vector<Pass>& passes, int64_t results_bytes, const Call& call) {
  auto* const workspace = static_cast<std::byte*>(call.workspace);
  std::span<const void* const> unused = call.inputs;
  void* result = nullptr;
  for (const Pass& pass : passes) {
    std::span<const void* const> inputs = unused.first(pass.given_inputs);
    unused = unused.subspan(pass.given_inputs);
    std::array<const void*, 2> pair{};
    if (pass.previous) {
      pair.fill(inputs.empty() ? nullptr : inputs.front());
      pair.at(*pass.previous) = result;
      inputs = std::span(pair).first(pass.given_inputs + 1);
    }
    result = pass.result_offset ? workspace + *pass.result_offset : call.outputs.front();
    pass.plan.call({inputs, {&result, 1}, workspace + results_bytes, call.stream});
  }
}

}  // namespace

Plan prepare(const Registry& registry, const Workload& workload, const Target& target,
             const Candidate& candidate, Constants& constants) {
  if (workload.stages.size() == 1)
    return prepare_stage(registry, workload.head(), target, candidate, constants);

  // Elementwise passes work in place, so a result needs room of its own only if a later stage broadcasts it.
  std::vector<Pass> passes;
  int64_t results_bytes = 0;
  int64_t scratch_bytes = 0;
  for (const Stage& stage : workload.stages) {
    const Candidate chosen =
        stage.previous ? select(registry, {{stage}}, target, {.no_extern = true}, {}, {}).chosen : candidate;
    Pass pass{.plan = prepare_stage(registry, stage, target, chosen, constants),
              .given_inputs = stage.inputs.size() - (stage.previous ? 1 : 0),
              .previous = stage.previous};
    if (stage.output.bytes() != workload.output().bytes()) {
      pass.result_offset = results_bytes;
      results_bytes += round_up(stage.output.bytes(), cache_line_bytes);
    }
    scratch_bytes = std::max(scratch_bytes, pass.plan.workspace_bytes);
    passes.push_back(std::move(pass));
  }
  return {.workspace_bytes = results_bytes + scratch_bytes,
          .call = [passes = std::move(passes), results_bytes](const Call& call) {
            run_passes(passes, results_bytes, call);
          }};
}

}  // namespace temper
