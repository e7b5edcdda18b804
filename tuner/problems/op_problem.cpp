#include "tuner/problems/op_problem.h"

#include <algorithm>

#include "core/system/host.h"
#include "device/gpu/gpu.h"
#include "measure/checker/op_fixture.h"
#include "measure/timing/replicas.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/ops/schema_parts.h"

namespace temper::tuner {

OpProblem::OpProblem(const Registry& registry, Workload workload, const Target& target, const Filter& filter)
    : registry_(registry), workload_(std::move(workload)), target_(target), filter_(filter) {}

// For a GPU, whose cache isn't known here, it is a bound.
double OpProblem::replica_count() const {
  constexpr double largest_gpu_cache_bytes = 256 << 20;
  const double cache_bytes =
      target_.gpu ? largest_gpu_cache_bytes : 1024.0 * static_cast<double>(host::cache_kib(3));
  const int64_t count = measure::Replicas::count(tensor_bytes(), cache_bytes, target_.cache);
  return target_.gpu || count > 1 ? static_cast<double>(count) : 0;
}

// A GPU is far faster than a core, but the host still makes the inputs and compares the outputs.
measure::Guess OpProblem::guess() const {
  const double hard_inputs_seconds = 0.02 + std::min(tensor_bytes() / 3e7, 0.3) + tensor_bytes() / 3e8;
  if (!target_.gpu) {
    measure::Guess guess = measure::Problem::guess();
    const double rotated_bytes = replica_count() * tensor_bytes();
    guess.trial_seconds += rotated_bytes / 4e9;
    guess.fresh_seconds += rotated_bytes / 1e9;
    guess.hard_inputs_seconds = hard_inputs_seconds;
    return guess;
  }
  const auto [flops, bytes] = cost();
  const double call_seconds = 2e-6 + flops / 3e13 + bytes / 2e12;
  return {call_seconds, 0.02 + tensor_bytes() / 3e9 + 20 * call_seconds, 0.004 + tensor_bytes() / 1e11,
          hard_inputs_seconds};
}

bool OpProblem::is_users_code(const Candidate& candidate) const {
  return measure::is_from_plugin(registry_, workload_, target_, candidate);
}

bool OpProblem::compiles(const Candidate& candidate) const {
  const BoundStrategy bound_strategy(registry_, workload_, target_, filter_);
  const Implementation* implementation = bound_strategy.implementation(candidate.impl);
  return implementation != nullptr && implementation->compiles;
}

std::vector<gpu::Resources> OpProblem::compile(const Candidate& candidate) const {
  std::vector<gpu::Resources> kernels;
  const Target target =
      !target_.gpu
          ? target_
          : gpu::without_device(target_, [&](const gpu::Resources& used) { kernels.push_back(used); });
  Constants none(std::vector<const void*>(workload_.inputs().size()));
  prepare(registry_, workload_, target, candidate, none);
  return kernels;
}

// Two sets of tensors and the bounds on their outputs; the packed weights in use, and those that are kept.
double OpProblem::memory_bytes() const {
  double weights = 0;
  double between = 0;  // The reference holds the input of each later stage that is not elementwise.
  for (const Stage& stage : workload_.stages) {
    // Weights that are quantised in blocks keep their size in a pack. Others may become f32.
    if (!target_.gpu && has_constant_weights(stage)) {
      const TensorType& w = stage.inputs[1];
      weights += static_cast<double>(stage.attributes.has("block_size") ? w.bytes() + stage.inputs[2].bytes()
                                                                        : float_bytes * w.elements());
    }
    if (stage.previous && !stage.op->steps)
      between += 2 * 12 * static_cast<double>(stage.inputs[*stage.previous].elements());
  }
  const double replicas = replica_count() * ((target_.gpu ? 2 : 1) * tensor_bytes() + 5 * weights);
  return 2 * tensor_bytes() + replicas + between + workload_.output_bytes() + 3 * weights +
         2 * std::min<double>(3 * weights, measure::max_kept_packed_bytes);
}

std::vector<measure::Variant> OpProblem::variants() const {
  std::vector<measure::Variant> variants;
  for (Alternative& alternative : find_alternatives(registry_, workload_, target_, filter_)) {
    if (alternative.obstacle) continue;
    variants.push_back({.name = alternative.name(),
                        .version = alternative.implementation->version,
                        .plevel = alternative.plevel,
                        .is_extern = alternative.implementation->is_extern,
                        .space = std::move(alternative.space),
                        .default_knobs = std::move(alternative.default_knobs)});
  }
  return variants;
}

std::unique_ptr<measure::Fixture> OpProblem::set_up(Device& device, uint64_t seed) const {
  return measure::make_op_fixture(registry_, workload_, target_, device, seed);
}

}  // namespace temper::tuner
