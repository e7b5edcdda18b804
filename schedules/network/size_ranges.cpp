#include "schedules/network/size_ranges.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace temper::inline schedules {
namespace {

// The least size of the doubling that holds `size`: 1, 2, 3 to 4, 5 to 8, 9 to 16, ... Rules for knobs
// mostly change just past such round numbers.
int64_t wide_start(int64_t size) {
  return size <= 2 ? size : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size - 1))) + 1;
}

// The same, of the half of a doubling: 17 to 24, 25 to 32, ... Fewer rows than that fill only a register tile
// or two, so each count has its own best.
int64_t narrow_start(int64_t size) {
  if (size <= 16) return size;
  const int64_t width = (wide_start(size) - 1) / 2;
  return (size - 1) / width * width + 1;
}

// As near as the ends of a doubling are.
bool is_near_extent(int64_t smaller, int64_t prepared) { return smaller > prepared / 2; }

// Whether the two are the same, or else one axis alone is longer, by `span`. All that is worked out from
// such shapes, between the two, is then linear in the size.
bool grows_by(const TensorType& least, const TensorType& largest, int64_t span) {
  if (least == largest) return true;
  if (least.shape.size() != largest.shape.size() || bits_of(least.dtype) < 8) return false;
  const auto axis = std::ranges::mismatch(least.shape, largest.shape).in1 - least.shape.begin();
  if (axis == std::ssize(least.shape)) return false;
  TensorType grown = least;
  grown.shape[axis] += span;
  return grown == largest;
}

bool grows_by(const NetworkNode& least, const NetworkNode& largest, int64_t span) {
  const auto type_grows = [&](const TensorType& from, const TensorType& to) {
    return grows_by(from, to, span);
  };
  const auto stage_grows = [&](const Stage& from, const Stage& to) {
    return std::ranges::equal(from.inputs, to.inputs, type_grows) &&
           std::ranges::equal(from.outputs, to.outputs, type_grows);
  };
  return least.inputs == largest.inputs && least.outputs == largest.outputs &&
         least.tuned_as->stages.size() == largest.tuned_as->stages.size() &&
         std::ranges::equal(least.pass->stages, largest.pass->stages, stage_grows);
}

std::vector<size_t> varying_axes(std::span<const TensorType> least, std::span<const TensorType> largest) {
  std::vector<size_t> axes(least.size());
  for (size_t i = 0; i < axes.size(); ++i)
    axes[i] = std::ranges::mismatch(least[i].shape, largest[i].shape).in1 - least[i].shape.begin();
  return axes;
}

// It places a workload within a range, in whatever order its commutative inputs are.
int64_t sum_of_sizes(const Workload& workload) {
  int64_t sum = 0;
  for (const TensorType& input : workload.inputs())
    sum = std::accumulate(input.shape.begin(), input.shape.end(), sum);
  return sum;
}

}  // namespace

RangePlanner::RangePlanner(const Registry& registry, Target target, Filter filter, const Table& table)
    : registry_(registry),
      target_(std::move(target)),
      filter_(std::move(filter)),
      table_(table),
      conditions_(conditions_of(target_)) {}

Selection RangePlanner::choose(const Workload& workload) const {
  const auto found = selected_.find(&workload);
  return found != selected_.end() ? found->second.selection
                                  : select(registry_, workload, target_, filter_, table_, conditions_);
}

const Selection& RangePlanner::selection_for(const NetworkNode& node) {
  auto found = selected_.find(node.tuned_as.get());
  if (found == selected_.end())
    found = selected_.emplace(node.tuned_as.get(), Selected{node.tuned_as, choose(*node.tuned_as)}).first;
  return found->second.selection;
}

std::optional<SharedExtents> RangePlanner::extents_of(const NetworkNode& larger, const NetworkNode& smaller) {
  const BoundStrategy strategy(registry_, *larger.pass, target_, filter_);
  return shared_extents(*strategy.implementation(selection_for(larger).chosen.impl), *larger.pass,
                        *smaller.pass);
}

Network RangePlanner::network_over(const Expansion& sizes, FunctionRef<Workload(int64_t)> workload_at,
                                   std::vector<NetworkConstant> constants) {
  const WorkloadWiring wiring(workload_at(0), std::move(constants), sizes.size() > 1);
  Network network = wiring.network();
  for (const Expansion::Run& run : sizes.runs())
    add_run(run, [&](int64_t index) { return wiring.variant_of(workload_at(index)); }, network.variants);
  return network;
}

// From the largest size down. If a range's ends can't share plans, its largest size stands alone and the next
// is tried.
void RangePlanner::add_run(const Expansion::Run& run, FunctionRef<NetworkVariant(int64_t)> variant_at,
                           std::vector<NetworkVariant>& variants) {
  const auto at_size = [&](int64_t size) { return variant_at(run.index + (size - run.first) * run.stride); };
  const ptrdiff_t first = std::ssize(variants);
  std::map<int64_t, NetworkVariant> lower_ends;
  const auto lower_end = [&](int64_t size) -> const NetworkVariant& {
    const auto [place, is_new] = lower_ends.try_emplace(size);
    if (is_new) place->second = at_size(size);
    return place->second;
  };
  const auto is_same_choice = [&](const NetworkNode& one, const NetworkNode& other) {
    return selection_for(one).chosen == selection_for(other).chosen;
  };
  for (int64_t left = run.count; left > 0; left -= variants.back().range.count) {
    const int64_t size = run.first + (left - 1);
    NetworkVariant& largest = variants.emplace_back(at_size(size));
    const int64_t wide = size - std::max(run.first, wide_start(size));
    int64_t span = size - std::max(run.first, narrow_start(size));
    if (wide > span && std::ranges::equal(largest.nodes, lower_end(size - wide).nodes, is_same_choice))
      span = wide;
    while (span > 0) {
      const int64_t allowed = untuned_span(largest, lower_end(size - span), span);
      if (allowed == span) extend_down(largest, lower_end(size - span), span);
      span = allowed == span ? 0 : allowed;
    }
  }
  std::reverse(variants.begin() + first, variants.end());
}

// How far below `largest` a range may reach, up to `span`, and leave out every size that has its own entry.
int64_t RangePlanner::untuned_span(const NetworkVariant& largest, const NetworkVariant& least,
                                   int64_t span) const {
  if (least.nodes.size() != largest.nodes.size()) return 0;
  int64_t allowed = span;
  for (size_t node = 0; node < largest.nodes.size() && !table_.is_empty(); ++node) {
    const Workload& low = *least.nodes[node].tuned_as;
    const Workload& high = *largest.nodes[node].tuned_as;
    const auto entries = table_.between(conditions_, low.key(), high.key());
    if (!entries) return 0;
    const int64_t top = sum_of_sizes(high);
    const int64_t step = std::max<int64_t>((top - sum_of_sizes(low)) / span, 1);
    for (const TableEntry* entry : *entries) {
      const int64_t below = entry->parsed ? (top - sum_of_sizes(*entry->parsed)) / step : 0;
      if (below > 0) allowed = std::min(allowed, below - 1);
    }
  }
  return allowed;
}

// Makes `largest` stand for the sizes down to `least` too, if its plans can serve them.
void RangePlanner::extend_down(NetworkVariant& largest, const NetworkVariant& least, int64_t span) {
  if (least.inputs == largest.inputs) return;
  std::vector<std::vector<Extent>> extents(largest.nodes.size());
  for (size_t node = 0; node < extents.size(); ++node) {
    if (!grows_by(least.nodes[node], largest.nodes[node], span)) return;
    const std::optional<SharedExtents> ends = extents_of(largest.nodes[node], least.nodes[node]);
    if (!ends && least.nodes[node].pass->text() == largest.nodes[node].pass->text()) continue;
    if (!ends) return;
    extents[node].resize(ends->prepared.size());
    std::ranges::transform(ends->prepared, ends->smaller, extents[node].begin(),
                           [&](int64_t most, int64_t less) { return Extent{most, (most - less) / span}; });
  }
  for (size_t node = 0; node < extents.size(); ++node) largest.nodes[node].extents = std::move(extents[node]);
  largest.range = {.count = span + 1,
                   .input_axes = varying_axes(least.inputs, largest.inputs),
                   .output_axes = varying_axes(least.outputs, largest.outputs)};
}

void RangePlanner::share_plans(Network& network) {
  struct Share {
    std::shared_ptr<const Workload> pass;
    std::vector<Extent> extents;
  };
  const auto share_of = [&](const NetworkNode& node, const NetworkNode* larger) -> Share {
    if (larger == nullptr || selection_for(node).chosen != selection_for(*larger).chosen ||
        selection_for(node).source() != selection_for(*larger).source())
      return {node.pass};
    const std::optional<SharedExtents> ends = extents_of(*larger, node);
    if (!ends || !std::ranges::equal(ends->smaller, ends->prepared, is_near_extent)) return {node.pass};
    Share share{larger->pass, std::vector<Extent>(ends->smaller.size())};
    std::ranges::transform(ends->smaller, share.extents.begin(),
                           [](int64_t extent) { return Extent{extent}; });
    return share;
  };
  std::unordered_map<std::shared_ptr<const Workload>, Share> shares;  // A model's layers repeat their passes.
  std::span<const NetworkNode> larger;
  for (auto variant = network.variants.rbegin(); variant != network.variants.rend(); ++variant) {
    for (size_t i = 0; i < variant->nodes.size(); ++i) {
      NetworkNode& node = variant->nodes[i];
      ensure(node.pass == node.tuned_as, "a model's nodes are tuned as themselves");
      const auto [share, is_new] = shares.try_emplace(node.pass);
      if (is_new) share->second = share_of(node, i < larger.size() ? &larger[i] : nullptr);
      node.pass = node.tuned_as = share->second.pass;
      node.extents = share->second.extents;
    }
    larger = variant->nodes;
  }
}

}  // namespace temper::inline schedules
