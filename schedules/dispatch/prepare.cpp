#include "schedules/dispatch/prepare.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "schedules/dispatch/select.h"

namespace temper::inline schedules {
namespace {

// One pass of several.
struct Link {
  Plan plan;
  size_t given_inputs;     // How many of the caller's inputs it takes.
  size_t further_outputs;  // How many of the caller's outputs it writes, besides its result.
  std::optional<size_t> previous;
  int64_t result_offset = 0;  // In the workspace, for all but the last.
};

using InputList = std::array<const void*, max_inputs>;

// Puts a pass's inputs in `list`, taking the caller's from the front of `unused`.
std::span<const void*> gather_inputs(const Link& link, std::span<const void* const>& unused,
                                     const void* result, InputList& list) {
  const std::span inputs(list.data(), link.given_inputs + (link.previous ? 1 : 0));
  size_t taken = 0;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = link.previous == i ? result : unused[taken++];
  unused = unused.subspan(taken);
  return inputs;
}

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

void run_links(const std::vector<Link>& links, int64_t results_bytes, const Call& call) {
  auto* const workspace = static_cast<std::byte*>(call.workspace);
  std::span<const void* const> unused = call.inputs;
  std::span<void* const> unwritten = call.outputs.subspan(1);
  void* result = nullptr;
  for (const Link& link : links) {
    InputList list;
    const std::span<const void*> inputs = gather_inputs(link, unused, result, list);
    result = &link == &links.back() ? call.outputs.front() : workspace + link.result_offset;
    std::array<void*, max_outputs> outputs;
    outputs.front() = result;
    std::ranges::copy(unwritten.first(link.further_outputs), outputs.begin() + 1);
    unwritten = unwritten.subspan(link.further_outputs);
    link.plan.call(
        {inputs, {outputs.data(), 1 + link.further_outputs}, workspace + results_bytes, call.stream});
  }
}

Plan prepare_untuned(const Registry& registry, const Workload& pass, const Target& target,
                     Constants& constants) {
  return prepare_pass(registry, pass, target, untuned_choice(registry, pass, target), constants);
}

}  // namespace

Plan prepare_around(const Registry& registry, const Anchored& anchored, const Target& target,
                    Constants& constants, FunctionRef<Plan(const Workload&, Constants&)> prepare_main) {
  const std::vector<Pass>& passes = anchored.passes;
  std::string_view thread_pool;
  std::vector<Link> links;
  std::span<const void* const> unused = constants.inputs();
  int64_t results_bytes = 0;
  int64_t scratch_bytes = 0;
  for (const Pass& pass : passes) {
    const bool is_main = links.size() == anchored.main;
    Link& link = links.emplace_back(Link{.given_inputs = pass.work.inputs().size() - (pass.previous ? 1 : 0),
                                         .further_outputs = pass.work.outputs().size() - 1,
                                         .previous = pass.previous,
                                         .result_offset = results_bytes});
    InputList list;
    Constants own = constants.sharing_with(gather_inputs(link, unused, nullptr, list));
    link.plan = is_main ? prepare_main(pass.work, own) : prepare_untuned(registry, pass.work, target, own);
    if (is_main) thread_pool = link.plan.thread_pool;
    if (&pass != &passes.back()) results_bytes += round_up(pass.work.output().bytes(), workspace_alignment);
    scratch_bytes = std::max(scratch_bytes, link.plan.workspace_bytes);
  }
  return {.workspace_bytes = results_bytes + scratch_bytes,
          .call = [links = std::move(links),
                   results_bytes](const Call& call) { run_links(links, results_bytes, call); },
          .thread_pool = thread_pool};
}

Plan prepare(const Registry& registry, const Workload& workload, const Target& target,
             const Candidate& candidate, Constants& constants) {
  const auto prepare_main = [&](const Workload& pass, Constants& own) {
    return prepare_pass(registry, pass, target, candidate, own);
  };
  const std::vector<Pass> passes = split_into_passes(workload);
  return passes.size() == 1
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
