// The ops that shape arithmetic uses and temper has no schema for. Those that it has, such as Gather, Concat,
// Slice and Where, are folded in formulas.cpp.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/lower/rules.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

Outcome literal(Shape shape, DType dtype, Bytes bytes) {
  Outcome outcome = giving(std::move(shape), dtype, [bytes = std::move(bytes)] { return bytes; });
  outcome.inputs_read = 0;
  return outcome;
}

Outcome literal(Shape shape, const Integers& numbers) {
  return literal(std::move(shape), DType::i64,
                 tabulate_integers(DType::i64, std::ssize(numbers), [&](int64_t i) { return numbers[i]; }));
}

Outcome literal(Shape shape, const Reals& numbers) {
  return literal(std::move(shape), DType::f32,
                 tabulate(DType::f32, std::ssize(numbers), [&](int64_t i) { return numbers[i]; }));
}

const StoredTensor* stored_value(const Site& site) {
  for (const auto& [name, attribute] : site.node->attributes) {
    if (attribute.tensor) return attribute.tensor.get();
  }
  return nullptr;
}

Outcome constant(const Site& site) {
  if (const StoredTensor* value = stored_value(site)) {
    Outcome outcome = giving(value->type.shape, value->type.dtype, reading(*value, site.model->folder));
    outcome.stored = value;
    return outcome;
  }
  if (site.has("value_int")) return literal({}, Integers{site.get<int64_t>("value_int")});
  if (site.has("value_float")) return literal({}, Reals{site.get<double>("value_float")});
  if (site.has("value_ints")) {
    const auto numbers = site.get<Integers>("value_ints");
    return literal({std::ssize(numbers)}, numbers);
  }
  if (!site.has("value_floats")) throw Unknown("it holds no numbers");
  const auto numbers = site.get<Reals>("value_floats");
  return literal({std::ssize(numbers)}, numbers);
}

Outcome constant_of_shape(const Site& site) {
  const Shape shape = site.integers(0);
  const StoredTensor* value = stored_value(site);
  if (value != nullptr && std::ranges::count(value->type.shape, 1) != std::ssize(value->type.shape))
    reject("value is {}, but must be one number", value->type.text());
  return giving(shape, value != nullptr ? value->type.dtype : DType::f32);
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
  return literal({end - start}, Shape(shape.begin() + start, shape.begin() + end));
}

// The difference of the bounds may not fit in an i64, but does in its unsigned twin.
Outcome integer_range(const Site& site) {
  const int64_t start = site.integers(0).front();
  const int64_t limit = site.integers(1).front();
  const int64_t step = site.integers(2).front();
  const auto difference = [](int64_t high, int64_t low) {
    return static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  };
  const auto [low, high] = step > 0 ? std::pair(start, limit) : std::pair(limit, start);
  const uint64_t stride = step > 0 ? difference(step, 0) : difference(0, step);
  const auto count = static_cast<int64_t>(
      high <= low ? 0 : std::min<uint64_t>((difference(high, low) - 1) / stride + 1, INT64_MAX));
  return giving({count}, site.dtype(0), [=] {
    return tabulate_integers(site.dtype(0), count, [&](int64_t i) {
      return static_cast<int64_t>(static_cast<uint64_t>(start) +
                                  static_cast<uint64_t>(i) * static_cast<uint64_t>(step));
    });
  });
}

Outcome range(const Site& site) {
  const double start = site.scalar(0);
  const double limit = site.scalar(1);
  const double step = site.scalar(2);
  if (site.dtype(1) != site.dtype(0) || site.dtype(2) != site.dtype(0))
    reject("its inputs must have one dtype");
  if (step == 0) reject("delta is 0, but a step must move");
  if (is_integer(site.dtype(0))) return integer_range(site);
  const auto count =
      static_cast<int64_t>(round_to(DType::i64, std::max(0.0, std::ceil((limit - start) / step))));
  return giving({count}, site.dtype(0), [=] {
    return tabulate(site.dtype(0), count, [&](int64_t i) { return start + static_cast<double>(i) * step; });
  });
}

// The schema of expand takes all but the forms that change nothing, and sizes past 32 bits.
Outcome expand(const Site& site) {
  const Shape shape = broadcast_shape(site.shape(0), site.integers(1));
  Shape padded = site.shape(0);
  padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  return padded == shape ? view_as(site, shape) : giving(shape, site.dtype(0));
}

Outcome tile(const Site& site) {
  const Shape shape = tiled_shape(site);
  return shape == site.shape(0) ? view_as(site, shape) : giving(shape, site.dtype(0));
}

// Of floats. That of integers is spelt out in other ops.
Outcome modulo(const Site& site) {
  const Shape shape = broadcast_shape(site.shape(0), site.shape(1));
  if (!is_float(site.dtype(0))) return giving(shape, site.dtype(0));
  return giving(shape, site.dtype(0), [=] {
    const std::array numbers{site.numbers(0), site.numbers(1)};
    const std::array strides{broadcast_strides(site.shape(0), shape),
                             broadcast_strides(site.shape(1), shape)};
    const bool has_sign_of_divisor = site.get<int64_t>("fmod", 0) == 0;
    return tabulate(site.dtype(0), product(shape), [&](int64_t i) {
      const double divisor = numbers[1][offset_of(i, shape, strides[1])];
      const double rest = std::fmod(numbers[0][offset_of(i, shape, strides[0])], divisor);
      return has_sign_of_divisor && rest * divisor < 0 ? rest + divisor : rest;
    });
  });
}

// Before opset 11 had Range, exporters wrote it as the NonZero of a constant of ones.
Outcome non_zero(const Site& site) {
  const TensorType& x = site.type(0);
  const Reals numbers = site.numbers(0);
  const int64_t count = std::ssize(numbers) - std::ranges::count(numbers, 0.0);
  return giving({std::ssize(x.shape), count}, DType::i64, [site, x] {
    const Reals values = site.numbers(0);
    site.folder->spend(std::ssize(values) * std::ssize(x.shape));
    const Shape strides = x.element_strides();
    Integers indices;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t index = i / strides[axis] % x.shape[axis];
        if (values[i] != 0) indices.push_back(index);
      }
    }
    return tabulate_integers(DType::i64, std::ssize(indices), [&](int64_t i) { return indices[i]; });
  });
}

// To or from a dtype that temper's cast does not take.
Outcome other_cast(const Site& site) {
  const std::optional<DType> dtype = site.has(1) ? site.dtype(1) : dtype_of_code(site.get<int64_t>("to"));
  if (!dtype) return giving(site.shape(0), lacking_dtype);
  Outcome outcome = giving(site.shape(0), *dtype, [site, dtype] {
    const Reals numbers = site.numbers(0);
    return tabulate(*dtype, std::ssize(numbers), [&](int64_t i) { return numbers[i]; });
  });
  // The second input of CastLike may be of any dtype that temper lacks, and not just f64.
  if (site.has(1) && *dtype == lacking_dtype) outcome.formulas.clear();
  outcome.inputs_read = 1;
  return outcome;
}

}  // namespace

Rules folding_rules() {
  return {{"Cast", other_cast},
          {"CastLike", other_cast},
          {"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"Expand", expand},
          {"Mod", modulo},
          {"NonZero", non_zero},
          {"Range", range},
          {"Shape", shape_of},
          {"Size", [](const Site& site) { return literal({}, Integers{site.type(0).elements()}); }},
          {"Tile", tile}};
}

}  // namespace temper::graph
