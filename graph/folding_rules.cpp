// The ops that shape arithmetic uses and temper has no schema for. Those that it has, such as Gather, Concat,
// Slice and Where, are folded by their references.
#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "core/error.h"
#include "graph/dimensions.h"
#include "graph/rules.h"

namespace temper::graph {
namespace {

template <class Number>
Outcome literal(Shape shape, DType dtype, const std::vector<Number>& numbers) {
  Outcome outcome =
      giving(std::move(shape), dtype, [numbers] { return Reals(numbers.begin(), numbers.end()); });
  outcome.inputs_read = 0;
  return outcome;
}

const StoredTensor* stored_value(const Site& site) {
  for (const auto& [name, attribute] : site.node->attributes) {
    if (attribute.tensor) return attribute.tensor.get();
  }
  return nullptr;
}

Outcome constant(const Site& site) {
  if (const StoredTensor* value = stored_value(site)) {
    Outcome outcome = giving(value->type.shape, value->type.dtype,
                             [site, value] { return read_numbers(*value, site.model->folder); });
    outcome.stored = value;
    return outcome;
  }
  if (site.has("value_int")) return literal({}, DType::i64, Integers{site.get<int64_t>("value_int")});
  if (site.has("value_float")) return literal({}, DType::f32, Reals{site.get<double>("value_float")});
  if (site.has("value_ints")) {
    const auto numbers = site.get<Integers>("value_ints");
    return literal({std::ssize(numbers)}, DType::i64, numbers);
  }
  if (!site.has("value_floats")) throw Unknown("it holds no numbers");
  const auto numbers = site.get<Reals>("value_floats");
  return literal({std::ssize(numbers)}, DType::f32, numbers);
}

Outcome constant_of_shape(const Site& site) {
  const Shape shape = site.integers(0);
  const StoredTensor* value = stored_value(site);
  if (value != nullptr && std::ranges::count(value->type.shape, 1) != std::ssize(value->type.shape))
    reject("value is {}, but must be one number", value->type.text());
  return giving(shape, value != nullptr ? value->type.dtype : DType::f32, [=] {
    return Reals(product(shape), value != nullptr ? read_numbers(*value, site.model->folder).front() : 0);
  });
}

Outcome shape_of(const Site& site) {
  const Shape& shape = site.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](const char* name, int64_t fallback) {
    const auto axis = site.get<int64_t>(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  return literal({end - start}, DType::i64, Shape(shape.begin() + start, shape.begin() + end));
}

Outcome range(const Site& site) {
  const double start = site.scalar(0);
  const double step = site.scalar(2);
  if (step == 0) reject("delta is 0, but a step must move");
  const auto count =
      static_cast<int64_t>(round_to(DType::i64, std::max(0.0, std::ceil((site.scalar(1) - start) / step))));
  return giving({count}, site.dtype(0), [=] {
    return tabulate(count, [&](int64_t i) { return start + static_cast<double>(i) * step; });
  });
}

// The input's numbers, as if it had the shape `from`, broadcast to `to`.
Reals broadcast_numbers(const Site& site, size_t input, const Shape& from, const Shape& to) {
  const Reals& numbers = site.numbers(input);
  const Shape strides = broadcast_strides(from, to);
  return tabulate(product(to), [&](int64_t i) { return numbers[offset_of(i, to, strides)]; });
}

Outcome expand(const Site& site) {
  const Shape shape = broadcast_shape(site.shape(0), site.integers(1));
  Shape padded = site.shape(0);
  padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  if (padded == shape) return view_as(site, shape);
  return giving(shape, site.dtype(0), [=] { return broadcast_numbers(site, 0, padded, shape); });
}

// Each axis is a pair of axes, and the outer one is broadcast.
Outcome tile(const Site& site) {
  const Integers repeats = site.integers(1);
  if (repeats.size() != site.shape(0).size())
    reject("repeats is {}, but must have a count for each axis of {}", value_text(repeats),
           site.type(0).text());
  Shape shape;
  Shape from;
  Shape to;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    const int64_t size = site.shape(0)[axis];
    shape.push_back(size_product(size, repeats[axis]));
    from.insert(from.end(), {1, size});
    to.insert(to.end(), {repeats[axis], size});
  }
  if (shape == site.shape(0)) return view_as(site, shape);
  return giving(shape, site.dtype(0), [=] { return broadcast_numbers(site, 0, from, to); });
}

Outcome modulo(const Site& site) {
  const Shape shape = broadcast_shape(site.shape(0), site.shape(1));
  return giving(shape, site.dtype(0), [=] {
    const Reals a = broadcast_numbers(site, 0, site.shape(0), shape);
    const Reals b = broadcast_numbers(site, 1, site.shape(1), shape);
    const bool has_sign_of_divisor = site.get<int64_t>("fmod", 0) == 0;
    return tabulate(product(shape), [&](int64_t i) {
      const double rest = std::fmod(a[i], b[i]);
      return has_sign_of_divisor && rest * b[i] < 0 ? rest + b[i] : rest;
    });
  });
}

// Before opset 11 had Range, exporters wrote it as the NonZero of a constant of ones.
Outcome non_zero(const Site& site) {
  const TensorType& x = site.type(0);
  const Reals& numbers = site.numbers(0);
  const int64_t count = std::ssize(numbers) - std::ranges::count(numbers, 0.0);
  return giving({std::ssize(x.shape), count}, DType::i64, [site, x] {
    const Reals& values = site.numbers(0);
    const Shape strides = x.element_strides();
    Reals indices;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t index = i / strides[axis] % x.shape[axis];
        if (values[i] != 0) indices.push_back(static_cast<double>(index));
      }
    }
    return indices;
  });
}

// To or from a dtype that temper's cast does not take.
Outcome other_cast(const Site& site) {
  const std::optional<DType> dtype = dtype_of_code(site.get<int64_t>("to"));
  if (!dtype) return giving(site.shape(0), lacking_dtype);
  return giving(site.shape(0), *dtype, [site] { return site.numbers(0); });
}

}  // namespace

Rules folding_rules() {
  return {
      {"Cast", other_cast},
      {"CastLike", [](const Site& site) { return giving(site.shape(0), site.dtype(1)); }},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Expand", expand},
      {"Mod", modulo},
      {"NonZero", non_zero},
      {"Range", range},
      {"Shape", shape_of},
      {"Size", [](const Site& site) { return literal({}, DType::i64, Integers{site.type(0).elements()}); }},
      {"Tile", tile}};
}

}  // namespace temper::graph
