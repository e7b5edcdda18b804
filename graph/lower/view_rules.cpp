// The ops that move no data.
#include <algorithm>

#include "core/error.h"
#include "graph/lower/rules.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

Outcome reshape(const Site& site) {
  const TensorType& x = site.type(0);
  const Integers asked = site.list("shape", 1);
  const auto refuse = [&] { reject("{} can't be given the shape [{}]", x.text(), value_text(asked)); };
  Shape shape = asked;
  int64_t known = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && site.get<int64_t>("allowzero", 0) == 0) {
      if (axis >= x.shape.size()) refuse();
      shape[axis] = x.shape[axis];
    }
    if (shape[axis] < -1) refuse();
    if (shape[axis] != -1) known = size_product(known, shape[axis]);
  }
  const auto open = std::ranges::count(shape, -1);
  if (open == 0 ? known != x.elements() : open > 1 || known == 0 || x.elements() % known != 0) refuse();
  if (open == 1) *std::ranges::find(shape, -1) = x.elements() / known;
  return view_as(site, shape);
}

Outcome flatten(const Site& site) {
  const std::span sizes(site.shape(0));
  const int64_t axis = site.get<int64_t>("axis", 1) == std::ssize(sizes) ? std::ssize(sizes) : site.axis(1);
  return view_as(site, {product(sizes.first(axis)), product(sizes.subspan(axis))});
}

Outcome squeeze(const Site& site) {
  const Integers given = site.list("axes", 1);
  Shape shape = site.shape(0);
  for (const int64_t axis : axes_or_all(given, site.type(0))) {
    if (site.shape(0)[axis] == 1) {
      shape[axis] = -1;
    } else if (!given.empty()) {
      reject("axis {} of {} can't be squeezed, as its size is not 1", axis, site.type(0).text());
    }
  }
  std::erase(shape, -1);
  return view_as(site, shape);
}

Outcome unsqueeze(const Site& site) {
  const Integers axes = site.list("axes", 1);
  const int64_t rank = std::ssize(site.shape(0)) + std::ssize(axes);
  if (rank > static_cast<int64_t>(max_rank)) throw Unknown(fmt::format("it gives over {} axes", max_rank));
  Shape shape(rank, -1);
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank || std::exchange(shape[axis < 0 ? axis + rank : axis], 1) == 1)
      reject("axes is {}, but must be different axes of the output, which has {}", value_text(axes), rank);
  }
  for (const int64_t size : site.shape(0)) *std::ranges::find(shape, -1) = size;
  return view_as(site, shape);
}

Outcome dropout(const Site& site) {
  const bool is_training = site.has(2) && (!site.tensor(2).is_constant || site.scalar(2) != 0);
  Outcome outcome = is_training ? same_type(site) : view_as(site, site.shape(0));
  outcome.is_random = is_training;
  if (is_training) outcome.obstacle = "its training_mode must be a constant false";
  outcome.outputs.push_back({site.shape(0), site.opset < 10 ? site.dtype(0) : DType::boolean});
  return outcome;
}

}  // namespace

Rules view_rules() {
  return {{"Dropout", dropout},
          {"Flatten", flatten},
          {"Identity", [](const Site& site) { return view_as(site, site.shape(0)); }},
          {"Reshape", reshape},
          {"Squeeze", squeeze},
          {"Unsqueeze", unsqueeze}};
}

}  // namespace temper::graph
