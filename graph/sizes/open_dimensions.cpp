#include "graph/sizes/open_dimensions.h"

#include <algorithm>

#include "core/error.h"

namespace temper::graph {
namespace {

// No tensor with any elements has a longer axis.
constexpr int64_t largest_open_size = int64_t{1} << 40;

std::optional<int64_t> value_of_sum(const std::string& sum, const Dimensions& known) {
  const std::optional<TensorType> type = declared_type({.dtype = DType::f32, .sizes = Names{sum}}, known);
  return type ? std::optional(type->shape[0]) : std::nullopt;
}

}  // namespace

OpenDimensions::OpenDimensions(const Graph& graph, const Names& dims) {
  for (const Declaration& input : graph.inputs) {
    if (!input.sizes || !input.dtype || input.dtype == unsupported_dtype || input.sizes->size() > max_rank)
      reject("{} is not a tensor of a known shape and of one of temper's dtypes", quote(input.name));
    std::vector<Axis>& axes = axes_.emplace_back();
    for (const std::string& size : *input.sizes) {
      const std::optional<int64_t> number = to_integer(size);
      const size_t place = std::ranges::find(dimensions_, size, &Dimension::name) - dimensions_.begin();
      if (!number && place == dimensions_.size()) dimensions_.push_back({size, inputs_.size(), axes.size()});
      axes.push_back(number ? Axis{.size = *number} : Axis{place});
    }
    inputs_.push_back({input.name, input.dtype, input.sizes});
  }
  read_limits(graph, dims);
}

void OpenDimensions::read_limits(const Graph& graph, const Names& dims) {
  double count = 1;
  const std::vector<Setting> settings = checked_dimension_settings(graph, dims);
  for (const Setting& setting : settings) {
    Limit& limit = limits_[setting.name] = {setting.value};
    if (!is_size_list(setting.value)) continue;
    const Expansion sizes = rejecting_at(
        "--dim " + setting.name, [&] { return Expansion("{" + setting.value + "}", largest_open_size); });
    limit.runs = sizes.runs();
    count *= static_cast<double>(sizes.size());
  }
  if (missing_dimensions(graph, settings).empty()) declared_count_ = count;
}

Shape OpenDimensions::shape_at(size_t input, Sizes sizes) const {
  Shape shape;
  for (const Axis& axis : axes_[input]) shape.push_back(axis.dimension ? sizes[*axis.dimension] : axis.size);
  return shape;
}

Integers OpenDimensions::sizes_of(FunctionRef<std::span<const int64_t>(size_t)> shapes) const {
  const auto text = [&](size_t input) {
    return fmt::format("input {} is {}", quote(inputs_[input].name),
                       shape_text({shapes(input).begin(), shapes(input).end()}));
  };
  Integers sizes(dimensions_.size());
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const std::span<const int64_t> shape = shapes(input);
    const auto fits = [](int64_t size, const Axis& axis) {
      return axis.dimension ? size >= 0 && size <= largest_open_size : size == axis.size;
    };
    if (!std::ranges::equal(shape, axes_[input], fits))
      reject("{}, but must be [{}]", text(input), printable(join(*inputs_[input].sizes)));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<size_t> number = axes_[input][axis].dimension;
      if (!number) continue;
      const Dimension& first = dimensions_[*number];
      if (first.input == input && first.axis == axis) sizes[*number] = shape[axis];
      if (sizes[*number] == shape[axis]) continue;
      reject("{} and {}, so {} would be both {} and {}", text(first.input), text(input), quote(first.name),
             sizes[*number], shape[axis]);
    }
  }
  if (!limits_.empty()) check_limits(sizes);
  return sizes;
}

void OpenDimensions::check_limits(Sizes sizes) const {
  const Dimensions known = named(sizes);
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    const auto limit = limits_.find(dimensions_[i].name);
    if (limit == limits_.end()) continue;
    const auto holds = [&](const Expansion::Run& run) {
      return sizes[i] >= run.first && sizes[i] - run.first < run.count;
    };
    if (limit->second.runs.empty() ? value_of_sum(limit->second.text, known).value_or(sizes[i]) == sizes[i]
                                   : std::ranges::any_of(limit->second.runs, holds))
      continue;
    reject("{}, which is none of the plan's sizes, where {}={}", sizes_text(sizes), printable(limit->first),
           printable(limit->second.text));
  }
}

std::string OpenDimensions::sizes_text(Sizes sizes) const {
  Names texts;
  std::set<Shape> seen;
  for (const Dimension& dimension : dimensions_) {
    const Shape shape = shape_at(dimension.input, sizes);
    if (seen.insert(shape).second)
      texts.push_back(fmt::format("{} is {}", quote(inputs_[dimension.input].name), shape_text(shape)));
  }
  return join(texts);
}

Dimensions OpenDimensions::named(Sizes sizes) const {
  Dimensions known;
  for (size_t i = 0; i < dimensions_.size(); ++i) known[dimensions_[i].name] = sizes[i];
  return known;
}

bool OpenDimensions::is_batch(size_t dimension) const { return dimensions_[dimension].axis == 0; }

// Only its name tells a mask, which covers the past too, from the inputs that have a place for each new
// token.
Integers OpenDimensions::next_token_sizes(Sizes prompt, std::span<const CachePorts> caches) const {
  constexpr int64_t past = 100;
  Integers sizes(prompt.begin(), prompt.end());
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const auto cache = std::ranges::find(caches, input, &CachePorts::past);
    const std::vector<Axis>& axes = axes_[input];
    if (axes.size() < 2) continue;
    const std::optional<size_t> length =
        axes[cache != caches.end() ? cache->axis : axes.size() - 1].dimension;
    if (length)
      sizes[*length] = cache != caches.end()                                   ? past
                       : inputs_[input].name.find("mask") != std::string::npos ? past + 1
                                                                               : 1;
  }
  return sizes;
}

Integers OpenDimensions::typical_sizes(bool largest, int64_t guess,
                                       std::span<const CachePorts> caches) const {
  Dimensions known;
  for (const auto& [name, limit] : limits_) {
    for (const Expansion::Run& run : limit.runs) {
      const int64_t end = largest ? run.first + run.count - 1 : run.first;
      int64_t& size = known.try_emplace(name, end).first->second;
      size = largest ? std::max(size, end) : std::min(size, end);
    }
  }
  const auto guess_for = [&](size_t i) {
    const auto is_past = [&](const CachePorts& cache) {
      return axes_[cache.past][cache.axis].dimension == i;
    };
    return std::ranges::any_of(caches, is_past) ? 0 : is_batch(i) ? 1 : guess;
  };
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    const std::string& name = dimensions_[i].name;
    if (!limits_.contains(name) && !declared_count_) known.try_emplace(name, guess_for(i));
  }
  // Sums may use each other, in any order.
  for (size_t round = 0; round < limits_.size(); ++round) {
    for (const auto& [name, limit] : limits_) {
      if (const auto size = limit.runs.empty() ? value_of_sum(limit.text, known) : std::nullopt)
        known[name] = *size;
    }
  }
  Integers sizes(dimensions_.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = value_of_sum(dimensions_[i].name, known).value_or(guess_for(i));
  return sizes;
}

}  // namespace temper::graph
