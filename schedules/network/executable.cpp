#include "schedules/network/executable.h"

#include <algorithm>
#include <numeric>

#include "device/device_memory.h"
#include "device/gpu/gpu.h"
#include "schedules/network/joining.h"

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

// Where in the variant's range its inputs have these shapes, if anywhere.
std::optional<int64_t> place_in_range(const NetworkVariant& variant, Executable::Shapes shapes) {
  int64_t below = 0;
  for (size_t i = 0; below == 0 && i < variant.range.input_axes.size(); ++i) {
    const size_t axis = variant.range.input_axes[i];
    const Shape& largest = variant.inputs[i].shape;
    if (axis >= std::min(largest.size(), shapes(i).size())) continue;
    if (shapes(i)[axis] > largest[axis] || shapes(i)[axis] <= largest[axis] - variant.range.count)
      return std::nullopt;
    below = largest[axis] - shapes(i)[axis];
  }
  for (size_t i = 0; i < variant.inputs.size(); ++i) {
    if (!std::ranges::equal(variant.input(i, below).shape(), shapes(i))) return std::nullopt;
  }
  return below;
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
      network_(with_passes_joined(std::move(network), registry, target, choose)),
      weights_(registry, target, std::exchange(network_.constants, {}), options.fixes_weights),
      kernels_(registry, target, network_, weights_, choose, options.is_for_export) {
  sort_variants();
  sequences_.reserve(network_.variants.size());
  for (const NetworkVariant& variant : network_.variants) {
    std::vector<const Plan*> plans(variant.nodes.size());
    for (size_t node = 0; node < plans.size(); ++node)
      plans[node] = &kernels_.at(sequences_.size(), node).plan;
    sequences_.emplace_back(variant.nodes, std::move(plans),
                            SequenceOptions{weights_.all(), !target_.gpu, options.alignment});
    workspace_bytes_ = std::max(workspace_bytes_, sequences_.back().workspace_bytes());
  }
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
  has_ranges_ = network_.size_count() > std::ssize(variants);
  // If two ranges overlap, the largest size of one is in the other.
  for (size_t place = 0; place < by_shapes_.size(); ++place) {
    const NetworkVariant& own = variants[by_shapes_[place]];
    const auto twin = find_among(std::span(by_shapes_).subspan(place + 1),
                                 [&](size_t i) { return std::span(own.inputs[i].shape); });
    if (!twin) continue;
    reject("the shapes of the inputs don't tell {} from {}{}", quote(own.sizes),
           twin->below == 0 ? "" : "one of the sizes below ", quote(variants[twin->variant].sizes));
  }
}

std::optional<NetworkSize> Executable::find_size(Shapes shapes) const {
  const auto first = std::ranges::partition_point(by_shapes_, [&](size_t variant) {
    return std::is_lt(compare_shapes(network_.variants[variant], shapes));
  });
  return find_among({first, by_shapes_.end()}, shapes);
}

// None of them is smaller than the shapes, so it is the first, unless ranges interleave: those of
// {1..512}x{64,128} do.
std::optional<NetworkSize> Executable::find_among(std::span<const size_t> sorted, Shapes shapes) const {
  for (const size_t variant : sorted) {
    const NetworkVariant& own = network_.variants[variant];
    if (variant != sorted.front() && own.range.count == 1) continue;
    if (const std::optional<int64_t> below = place_in_range(own, shapes)) return NetworkSize{variant, *below};
    if (!has_ranges_) break;
  }
  return std::nullopt;
}

void Executable::run(size_t variant, const Call& call, int64_t below) const {
  if (driver_) gpu::report_bad_index(*driver_);
  sequences_[variant].run(call, below);
}

void Executable::synchronize(Stream stream) const {
  if (!driver_) return;
  driver_->wait_for(stream);
  gpu::report_bad_index(*driver_);
}

const TensorType& Executable::weight_type(std::string_view name) const {
  return weights_.constants()[weights_.replaceable(name)].type;
}

void Executable::replace_weight(std::string_view name, const void* data) {
  weight_type(name);
  wait_for_device(target_);
  if (driver_)
    gpu::report_bad_index(*driver_);  // Or the copy would, with the weight replaced but not packed.
  const size_t constant = weights_.replaceable(name);
  const std::vector<bool> changes = weights_.dependents(constant);
  kernels_.load_unchanged(changes, weights_);
  weights_.replace(constant, data);
  kernels_.pack_again(changes, weights_);
  weights_.release_unheld();
}

}  // namespace temper::inline schedules
