// Gives values to a model's symbolic dimensions, such as `batch`, from the user's --dim settings.
#pragma once

#include <set>

#include "core/option.h"
#include "graph/onnx/model.h"

namespace temper::graph {

constexpr int64_t max_dimension_combinations = 4096;

using Dimensions = std::map<std::string, int64_t>;

// Each of `settings` is NAME=1,2,4..8 or NAME=a+2*b. Gives every combination of the lists. Notes a name
// that nothing uses, and rejects, naming them all, the dimensions of the inputs that still lack a value.
std::vector<Dimensions> bind_dimensions(const Graph& graph, const Names& settings, Names& notes);

struct PickedDimensions {
  std::vector<Dimensions> combinations;
  bool has_picks = false;                   // Otherwise every range was taken whole.
  std::set<Dimensions::value_type> listed;  // The sizes that were given alone, and not in a range.
};

// The same for tuning, which takes only some of the sizes in long ranges (graph/onnx/size_ladder.h).
PickedDimensions pick_dimensions(const Graph& graph, const Names& settings, Names& notes);

// The same settings, where some dimensions may have none. Rejects a name that nothing uses.
std::vector<Setting> checked_dimension_settings(const Graph& graph, const Names& settings);
Names missing_dimensions(const Graph& graph, std::span<const Setting> settings);
bool is_size_list(const std::string& value);  // Otherwise it is a sum.

// Nothing if the declaration lacks a dtype, a shape, or the value of a dimension.
std::optional<TensorType> declared_type(const Declaration& declared, const Dimensions& dimensions);

// "batch=1, length=128"
std::string dimensions_text(const Dimensions& dimensions);

// Arithmetic on sizes, which rejects an overflow.
int64_t size_sum(int64_t left, int64_t right);
int64_t size_product(int64_t left, int64_t right);

}  // namespace temper::graph
