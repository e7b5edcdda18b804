// The ops with no schema that shape arithmetic is made of, each with an evaluator. Those with a schema, such
// as Gather, Concat and Where, are folded by rewrite/constant_folding.cpp.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

LoweredNode literal(Shape shape, DType dtype, Bytes bytes) {
  LoweredNode result = with_output(std::move(shape), dtype, [bytes = std::move(bytes)] { return bytes; });
  result.inputs_read = 0;
  return result;
}

LoweredNode literal(Shape shape, const Integers& numbers) {
  return literal(std::move(shape), DType::i64,
                 tabulate_integers(DType::i64, std::ssize(numbers), [&](int64_t i) { return numbers[i]; }));
}

LoweredNode literal(Shape shape, const Reals& numbers) {
  return literal(std::move(shape), DType::f32,
                 tabulate(DType::f32, std::ssize(numbers), [&](int64_t i) { return numbers[i]; }));
}

const StoredTensor* stored_value(const NodeContext& node) {
  for (const auto& [name, attribute] : node.onnx->attributes) {
    if (attribute.tensor) return attribute.tensor.get();
  }
  return nullptr;
}

LoweredNode constant(const NodeContext& node) {
  if (const StoredTensor* value = stored_value(node)) {
    LoweredNode result =
        with_output(value->type.shape, value->type.dtype, stored_evaluator(*value, node.model->folder));
    result.stored = value;
    return result;
  }
  if (node.has("value_int")) return literal({}, Integers{node.get<int64_t>("value_int")});
  if (node.has("value_float")) return literal({}, Reals{node.get<double>("value_float")});
  if (node.has("value_ints")) {
    const auto numbers = node.get<Integers>("value_ints");
    return literal({std::ssize(numbers)}, numbers);
  }
  if (!node.has("value_floats")) throw CannotInfer("it holds no numbers");
  const auto numbers = node.get<Reals>("value_floats");
  return literal({std::ssize(numbers)}, numbers);
}

LoweredNode constant_of_shape(const NodeContext& node) {
  const Shape shape = node.integers(0);
  const StoredTensor* value = stored_value(node);
  if (value != nullptr && std::ranges::count(value->type.shape, 1) != std::ssize(value->type.shape))
    reject("value is {}, but must be one number", value->type.text());
  return with_output(shape, value != nullptr ? value->type.dtype : DType::f32);
}

LoweredNode shape_of(const NodeContext& node) {
  const Shape& shape = node.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](const char* name, int64_t fallback) {
    const auto axis = node.get<int64_t>(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  return literal({end - start}, Shape(shape.begin() + start, shape.begin() + end));
}

// The difference of the bounds may not fit in an i64, but does in its unsigned twin.
LoweredNode integer_range(const NodeContext& node) {
  const int64_t start = node.integers(0).front();
  const int64_t limit = node.integers(1).front();
  const int64_t step = node.integers(2).front();
  const auto difference = [](int64_t high, int64_t low) {
    return static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  };
  const auto [low, high] = step > 0 ? std::pair(start, limit) : std::pair(limit, start);
  const uint64_t stride = step > 0 ? difference(step, 0) : difference(0, step);
  const auto count = static_cast<int64_t>(
      high <= low ? 0 : std::min<uint64_t>((difference(high, low) - 1) / stride + 1, INT64_MAX));
  return with_output({count}, node.dtype(0), [=] {
    return tabulate_integers(node.dtype(0), count, [&](int64_t i) {
      return static_cast<int64_t>(static_cast<uint64_t>(start) +
                                  static_cast<uint64_t>(i) * static_cast<uint64_t>(step));
    });
  });
}

LoweredNode range(const NodeContext& node) {
  const double start = node.scalar(0);
  const double limit = node.scalar(1);
  const double step = node.scalar(2);
  if (node.dtype(1) != node.dtype(0) || node.dtype(2) != node.dtype(0))
    reject("its inputs must have one dtype");
  if (step == 0) reject("delta is 0, but a step must move");
  if (is_integer(node.dtype(0))) return integer_range(node);
  const auto count =
      static_cast<int64_t>(round_to(DType::i64, std::max(0.0, std::ceil((limit - start) / step))));
  return with_output({count}, node.dtype(0), [=] {
    return tabulate(node.dtype(0), count, [&](int64_t i) { return start + static_cast<double>(i) * step; });
  });
}

// Of floats. That of integers is decomposed into other ops.
LoweredNode modulo(const NodeContext& node) {
  const Shape shape = checked_broadcast(node.shape(0), node.shape(1));
  if (!is_float(node.dtype(0))) return with_output(shape, node.dtype(0));
  return with_output(shape, node.dtype(0), [=] {
    const std::array numbers{node.numbers(0), node.numbers(1)};
    const std::array strides{broadcast_strides(node.shape(0), shape),
                             broadcast_strides(node.shape(1), shape)};
    const bool has_sign_of_divisor = node.get<int64_t>("fmod", 0) == 0;
    return tabulate(node.dtype(0), product(shape), [&](int64_t i) {
      const double divisor = numbers[1][offset_of(i, shape, strides[1])];
      const double rest = std::fmod(numbers[0][offset_of(i, shape, strides[0])], divisor);
      return has_sign_of_divisor && rest * divisor < 0 ? rest + divisor : rest;
    });
  });
}

// Before opset 11 had Range, exporters wrote it as the NonZero of a constant of ones.
LoweredNode non_zero(const NodeContext& node) {
  const TensorType& x = node.type(0);
  const Reals numbers = node.numbers(0);
  const int64_t count = std::ssize(numbers) - std::ranges::count(numbers, 0.0);
  return with_output({std::ssize(x.shape), count}, DType::i64, [node, x] {
    const Reals values = node.numbers(0);
    node.folder->spend(std::ssize(values) * std::ssize(x.shape));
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

}  // namespace

ShapeFunctions constant_ops() {
  return {{"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"Mod", modulo},
          {"NonZero", non_zero},
          {"Range", range},
          {"Shape", shape_of},
          {"Size", [](const NodeContext& node) { return literal({}, Integers{node.type(0).elements()}); }}};
}

}  // namespace temper::graph
