#include "graph/sizes/network_fitting.h"

#include <algorithm>

#include "core/error.h"
#include "graph/sizes/early_checks.h"

namespace temper::graph {
namespace {

bool is_same_thing(const TensorType& left, const TensorType& right) { return left == right; }
bool is_same_thing(const Workload& left, const Workload& right) {
  return std::ranges::equal(left.stages, right.stages, [](const Stage& one, const Stage& other) {
    return one.op == other.op && one.inputs == other.inputs && one.outputs == other.outputs &&
           one.previous == other.previous && one.attributes.text() == other.attributes.text();
  });
}

// Of the samples that differ from the first.
Moves moves_where(size_t samples, const FormulaFitter& fitter, FunctionRef<bool(size_t)> differs) {
  Integers flags(samples);
  for (size_t i = 1; i < samples; ++i) flags[i] = differs(i) ? 1 : 0;
  return fitter.moves_in(flags);
}

void require_alike(size_t samples, const FormulaFitter& fitter, FunctionRef<bool(size_t)> differs) {
  if (const Moves moves = moves_where(samples, fitter, differs); moves != 0) throw Unfit{moves};
}

template <class Thing>
Sized<Thing> fit_numbers(const std::vector<const Thing*>& things, FormulaFitter& fitter) {
  std::vector<Integers> numbers(things.size());
  for (size_t i = 0; i < things.size(); ++i) {
    Thing copy = *things[i];
    for_each_number(copy, [&](int64_t& number) { numbers[i].push_back(number); });
  }
  require_alike(things.size(), fitter, [&](size_t i) { return numbers[i].size() != numbers[0].size(); });
  Sized<Thing> sized{*things[0]};
  Integers values(things.size());
  for (size_t place = 0; place < numbers[0].size(); ++place) {
    std::ranges::transform(numbers, values.begin(), [&](const Integers& own) { return own[place]; });
    if (SizeFormula formula = fitter.fit_or_throw(values); formula.varies())
      sized.formulas.emplace_back(place, std::move(formula));
  }
  require_alike(things.size(), fitter,
                [&](size_t i) { return !is_same_thing(sized.at(fitter.samples().points[i]), *things[i]); });
  return sized;
}

uint32_t axes_that_differ(const TensorType& left, const TensorType& right) {
  uint32_t axes = 0;
  for (size_t axis = 0; axis < left.shape.size(); ++axis) {
    if (left.shape[axis] != right.shape[axis] ||
        (!left.strides.empty() && left.strides[axis] != right.strides[axis]))
      axes |= 1U << axis;
  }
  return axes;
}

Sized<Workload> fit_pass(const std::vector<const Workload*>& passes, FormulaFitter& fitter) {
  Sized<Workload> sized = fit_numbers(passes, fitter);
  if (sized.formulas.empty()) return sized;
  const Moves moves =
      moves_where(passes.size(), fitter, [&](size_t i) { return !is_same_thing(*passes[i], *passes[0]); });
  try {
    if (!is_same_thing(checked_pass(sized, fitter.samples().points.front()), *passes[0])) throw Unfit{moves};
  } catch (const InputError&) {
    throw Unfit{moves};
  }
  for (size_t i = 0; i < sized.sample.stages.size(); ++i) {
    Stage& stage = sized.sample.stages[i];
    stage.varying_axes.resize(stage.inputs.size() + stage.outputs.size());
    for (const Workload* other : passes) {
      auto axes = stage.varying_axes.begin();
      for (const auto types : {&Stage::inputs, &Stage::outputs}) {
        for (size_t j = 0; j < (stage.*types).size(); ++j)
          *axes++ |= axes_that_differ((stage.*types)[j], (other->stages[i].*types)[j]);
      }
    }
  }
  return sized;
}

// Leaves out the size tensors that no node reads.
void keep_those_read(SizedVariant& variant) {
  const size_t given = variant.inputs.size();
  std::map<size_t, size_t> places;
  const auto for_each_read = [&](FunctionRef<void(size_t&)> visit) {
    for (SizedNode& node : variant.nodes) {
      for (Slot& slot : node.inputs) {
        if (slot.kind == Slot::Kind::input && slot.index >= given) visit(slot.index);
      }
    }
  };
  for_each_read([&](size_t& input) { places[input] = 0; });
  const size_t first_position = std::exchange(variant.first_position, 0);
  const std::vector<SizeTensor> all = std::exchange(variant.size_tensors, {});
  for (auto& [input, place] : places) {
    place = given + variant.size_tensors.size();
    variant.size_tensors.push_back(all[input - given]);
    if (input - given < first_position) ++variant.first_position;
  }
  for_each_read([&](size_t& input) { input = places.at(input); });
}

SizedVariant fit_variant(std::span<const NetworkVariant> samples, size_t inputs,
                         std::vector<SizeTensor> size_tensors, FormulaFitter& fitter) {
  const NetworkVariant& first = samples.front();
  require_alike(samples.size(), fitter, [&](size_t i) {
    return !std::ranges::equal(
        first.nodes, samples[i].nodes, [](const NetworkNode& one, const NetworkNode& other) {
          return std::ranges::equal(one.inputs, other.inputs, is_same_tensor) && one.outputs == other.outputs;
        });
  });
  const auto each = [&](auto part) {
    std::vector<decltype(part(first))> parts(samples.size());
    std::ranges::transform(samples, parts.begin(), part);
    return parts;
  };
  SizedVariant variant{.size_tensors = std::move(size_tensors),
                       .first_position = first.inputs.size() - inputs};
  const auto place_of = [&](const std::vector<const TensorType*>& types) {
    Sized<TensorType> type = fit_numbers(types, fitter);
    const size_t place = std::ranges::find(variant.port_types, type) - variant.port_types.begin();
    if (place == variant.port_types.size()) variant.port_types.push_back(std::move(type));
    return place;
  };
  for (size_t i = 0; i < inputs; ++i)
    variant.inputs.push_back(place_of(each([&](const NetworkVariant& own) { return &own.inputs[i]; })));
  for (size_t i = 0; i < first.outputs.size(); ++i)
    variant.outputs.push_back(place_of(each([&](const NetworkVariant& own) { return &own.outputs[i]; })));
  std::map<std::vector<const Workload*>, size_t> numbers;
  for (size_t i = 0; i < first.nodes.size(); ++i) {
    const NetworkNode& node = first.nodes[i];
    const auto [pass, is_new] = numbers.try_emplace(
        each([&](const NetworkVariant& own) { return own.nodes[i].pass.get(); }), variant.passes.size());
    if (is_new) variant.passes.push_back({fit_pass(pass->first, fitter)});
    if (is_new && node.tuned_as != node.pass) {
      variant.passes.back().tuned_as =
          fit_pass(each([&](const NetworkVariant& own) { return own.nodes[i].tuned_as.get(); }), fitter);
    }
    const bool copies_past = node.inputs[0] == node.outputs[0] && node.inputs[1].kind == Slot::Kind::input;
    std::vector<SizeFormula> offsets(node.inputs.size());
    for (size_t input = 0; input < offsets.size(); ++input) {
      offsets[input] = fitter.fit_or_throw(
          each([&](const NetworkVariant& own) { return own.nodes[i].inputs[input].offset_bytes; }));
    }
    if (std::ranges::count(offsets, SizeFormula{}) == std::ssize(offsets)) offsets.clear();
    variant.nodes.push_back(
        {node.name, pass->second, node.inputs, node.outputs, std::move(offsets), copies_past});
  }
  keep_those_read(variant);
  check_before_writing(variant);
  return variant;
}

// The same points with the capacities after their sizes, and one more for each capacity. Gives, for each, the
// number of the point that it was made from.
std::vector<size_t> add_capacities(SamplePoints& samples, size_t count, int64_t longest) {
  const size_t dimensions = samples.points.front().size();
  std::vector<size_t> sources(1 + samples.moved.size());
  for (size_t i = 0; i < sources.size(); ++i) sources[i] = i;
  const size_t last = samples.points.size() - 1;
  for (Integers& point : samples.points) {
    for (size_t i = 0; i < count; ++i) point.push_back(longest + 7 * static_cast<int64_t>(i + 1));
  }
  Integers all_moved = samples.points.back();
  samples.points.resize(sources.size());
  for (size_t i = dimensions; i < dimensions + count; ++i) {
    samples.moved.push_back(i);
    ++samples.points.emplace_back(Integers(samples.points.front()))[i];
    sources.push_back(0);
    all_moved[i] += 3;
  }
  samples.points.push_back(std::move(all_moved));
  sources.push_back(last);
  return sources;
}

void fit_variants_with_room(SizedNetwork& network, std::span<const NetworkVariant> samples,
                            std::vector<SizeTensor> size_tensors, std::span<const CachePorts> caches,
                            FormulaFitter& fitter, const OpTable& ops) {
  const size_t inputs = samples.front().inputs.size() - size_tensors.size();
  std::map<std::pair<Integers, Integers>, size_t> groups;  // By the lengths of the pasts and of the presents.
  int64_t longest = 0;
  for (const CachePorts& cache : caches) {
    std::pair<Integers, Integers> lengths;
    for (const NetworkVariant& sample : samples) {
      lengths.first.push_back(sample.inputs[cache.past].shape[cache.axis]);
      lengths.second.push_back(sample.outputs[cache.present].shape[cache.axis]);
      longest = std::max({longest, lengths.first.back(), lengths.second.back()});
    }
    const auto [group, is_new] = groups.try_emplace(lengths, groups.size());
    network.cache_groups.push_back(group->second);
    if (!is_new) continue;
    size_tensors.push_back({.numbers = {{0}}});
    size_tensors.push_back({.numbers = {fitter.fit_or_throw(lengths.first)}});
  }
  SamplePoints points = fitter.samples();
  const size_t dimensions = points.points.front().size();
  const std::vector<size_t> sources = add_capacities(points, 2 * groups.size(), longest);
  FormulaFitter with_capacities(points, fitter.known_sums());
  for (const CacheUse use : {CacheUse::copied, CacheUse::in_place}) {
    std::vector<NetworkVariant> roomy;
    for (size_t i = 0; i < sources.size(); ++i) {
      std::vector<CacheLayout> layouts;
      for (const CachePorts& cache : caches) {
        const size_t own = 2 * network.cache_groups[layouts.size()];
        layouts.push_back({cache, points.points[i][dimensions + own], points.points[i][dimensions + own + 1],
                           samples.front().inputs.size() + own});
      }
      roomy.push_back(with_room(samples[sources[i]], layouts, use, ops));
    }
    network.variants.push_back(fit_variant(roomy, inputs, size_tensors, with_capacities));
  }
}

}  // namespace

SizedNetwork fit_network(std::span<const NetworkVariant> samples, std::span<const SizeTensor> size_tensors,
                         std::span<const CachePorts> caches, FormulaFitter& fitter, const OpTable& ops) {
  const std::vector<SizeTensor> tensors(size_tensors.begin(), size_tensors.end());
  SizedNetwork network;
  network.variants.push_back(
      fit_variant(samples, samples.front().inputs.size() - tensors.size(), tensors, fitter));
  if (!caches.empty()) fit_variants_with_room(network, samples, tensors, caches, fitter, ops);
  return network;
}

}  // namespace temper::graph
