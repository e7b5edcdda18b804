#include "schedules/network/executable.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "device/device_memory.h"
#include "device/gpu/gpu.h"

namespace temper::inline schedules {
namespace {

std::strong_ordering compare_shapes(const NetworkVariant& variant, Executable::Shapes shapes) {
  for (size_t i = 0; i < variant.inputs.size(); ++i) {
    const Shape& own = variant.inputs[i].shape;
    const std::span<const int64_t> other = shapes(i);
    const auto order =
        std::lexicographical_compare_three_way(own.begin(), own.end(), other.begin(), other.end());
    if (std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

Target runnable(Target target) {
  check_runs_here(target);
  return target;
}

}  // namespace

Executable::Executable(const Registry& registry, const Target& target, Network network, const Choose& choose,
                       const ExecutableOptions& options)
    : target_(runnable(target)),
      driver_(target.gpu ? target.gpu->driver() : nullptr),
      fixes_weights_(options.fixes_weights),
      network_(std::move(network)),
      weights_(registry, target, std::exchange(network_.constants, {})),
      kernels_(registry, target, network_, weights_, choose, options.is_for_export) {
  sort_variants();
  for (size_t variant = 0; variant < network_.variants.size(); ++variant) {
    const Arena& arena =
        arenas_.emplace_back(plan_arena(network_.variants[variant].nodes, options.alignment));
    for (size_t node = 0; node < network_.variants[variant].nodes.size(); ++node)
      workspace_bytes_ =
          std::max(workspace_bytes_, arena.bytes + kernels_.at(variant, node).plan.workspace_bytes);
  }
  if (fixes_weights_) release_originals();
}

void Executable::sort_variants() {
  const std::vector<NetworkVariant>& variants = network_.variants;
  const auto order = [&](size_t left, size_t right) {
    return compare_shapes(variants[left],
                          [&](size_t i) { return std::span(variants[right].inputs[i].shape); });
  };
  by_shapes_.resize(variants.size());
  std::iota(by_shapes_.begin(), by_shapes_.end(), 0);
  std::ranges::sort(by_shapes_, [&](size_t left, size_t right) { return std::is_lt(order(left, right)); });
  const auto twin = std::ranges::adjacent_find(
      by_shapes_, [&](size_t left, size_t right) { return std::is_eq(order(left, right)); });
  if (twin != by_shapes_.end()) {
    reject("the shapes of the inputs don't tell {} from {}", quote(variants[twin[0]].sizes),
           quote(variants[twin[1]].sizes));
  }
}

void Executable::release_originals() {
  std::vector<bool> is_read(weights_.constants().size());
  for (size_t variant = 0; variant < network_.variants.size(); ++variant) {
    for (size_t node = 0; node < network_.variants[variant].nodes.size(); ++node) {
      for (size_t i = 0; const Slot& slot : network_.variants[variant].nodes[node].inputs) {
        const bool is_packed = kernels_.at(variant, node).plan.pack.part_for(i++) != nullptr;
        if (slot.kind == Slot::Kind::constant && !is_packed) is_read[slot.index] = true;
      }
    }
  }
  for (size_t constant = 0; constant < is_read.size(); ++constant) {
    if (!is_read[constant]) weights_.release(constant);
  }
}

std::optional<size_t> Executable::find_variant(Shapes shapes) const {
  const auto order = [&](size_t variant) { return compare_shapes(network_.variants[variant], shapes); };
  const auto found =
      std::ranges::partition_point(by_shapes_, [&](size_t variant) { return std::is_lt(order(variant)); });
  return found != by_shapes_.end() && std::is_eq(order(*found)) ? std::optional(*found) : std::nullopt;
}

void Executable::run(size_t variant, const Call& call) const {
  if (driver_) gpu::report_bad_index(*driver_);
  for (size_t node = 0; node < network_.variants[variant].nodes.size(); ++node) run_node(variant, node, call);
}

void Executable::run_node(size_t variant, size_t node, const Call& call) const {
  const Arena& arena = arenas_[variant];
  auto* const workspace = static_cast<std::byte*>(call.workspace);
  const auto written = [&](Slot slot) {
    return slot.kind == Slot::Kind::output ? call.outputs[slot.index] : workspace + arena.offsets[slot.index];
  };
  const NetworkNode& own = network_.variants[variant].nodes[node];
  std::array<const void*, max_inputs> list;
  const std::span inputs(list.data(), own.inputs.size());
  std::ranges::transform(own.inputs, inputs.begin(), [&](Slot slot) -> const void* {
    if (slot.kind == Slot::Kind::input) return call.inputs[slot.index];
    return slot.kind == Slot::Kind::constant ? weights_.data(slot.index) : written(slot);
  });
  if (!target_.gpu) check_values(own, inputs);
  std::array<void*, max_outputs> output_list;
  const std::span outputs(output_list.data(), own.outputs.size());
  std::ranges::transform(own.outputs, outputs.begin(), written);
  kernels_.at(variant, node).plan.call({inputs, outputs, workspace + arena.bytes, call.stream});
}

void Executable::synchronize(Stream stream) const {
  if (!driver_) return;
  driver_->wait_for(stream);
  gpu::report_bad_index(*driver_);
}

const TensorType& Executable::weight_type(std::string_view name) const {
  if (fixes_weights_) reject("the weights are fixed; only a model without link-params can have one replaced");
  return weights_.constants()[weights_.replaceable(name)].type;
}

void Executable::replace_weight(std::string_view name, const void* data) {
  weight_type(name);
  wait_for_device(target_);
  if (driver_)
    gpu::report_bad_index(*driver_);  // Or the copy would, with the weight replaced but not packed.
  kernels_.pack_again(weights_.replace(weights_.replaceable(name), data), weights_);
}

}  // namespace temper::inline schedules
