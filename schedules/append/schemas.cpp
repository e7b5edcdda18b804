#include "core/error.h"
#include "kernels/reference/append.h"
#include "schedules/append/append.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

int64_t rows_in(const TensorType& matrices) { return matrices.shape.end()[-2]; }
bool is_circular(const Stage& stage) { return stage.attributes.word("mode") == "circular"; }

Shape infer_append(Stage& stage) {
  const TensorType& cache = stage.inputs[0];
  const TensorType& added = stage.inputs[1];
  const TensorType& positions = stage.inputs[2];
  if (cache.shape.size() < 3)
    reject("cache is {}, but must have at least 3 axes: batch, rows and size", cache.text());
  Shape filled = added.shape;
  if (filled.size() == cache.shape.size() && rows_in(added) <= rows_in(cache))
    filled.end()[-2] = rows_in(cache);
  if (filled != cache.shape) {
    reject(
        "cache is {} but new is {}; their sizes must match, except that new may be shorter along the last "
        "axis but one",
        cache.text(), added.text());
  }
  if (positions.shape != Shape{1} && positions.shape != Shape{cache.shape[0]}) {
    reject("positions is {}, but must be a list of one, or of one for each of the batch's {} entries",
           positions.text(), cache.shape[0]);
  }
  if (stage.inputs.size() > 3 && (stage.inputs[3].shape != Shape{1} || is_circular(stage)))
    reject("end is {}, but must be a list of one, with mode=linear", stage.inputs[3].text());
  settle_strides(stage, 1);
  return cache.shape;
}

void check_positions(const Stage& stage, InputData inputs) {
  if (stage.previous == 2 || stage.inputs[0].shape[0] == 0) return;
  const int64_t capacity = rows_in(stage.inputs[0]);
  const int64_t rows = rows_in(stage.inputs[1]);
  const int64_t last = greatest_position(capacity, rows, is_circular(stage));
  for (int64_t i = 0; i < stage.inputs[2].shape[0]; ++i) {
    const double position = inputs[2][i];
    if (position < 0) reject("position number {} is {}, but must not be negative", i, position);
    if (position > static_cast<double>(last)) {
      reject("position number {} is {}, but must be from 0 to {}, for {} to fit in a cache of {}", i,
             position, last, counted(rows, "new row"), capacity);
    }
  }
}

TestInputs append_test_inputs(const Stage& stage, size_t input) {
  if (input < 2) return {};
  const int64_t capacity = rows_in(stage.inputs[0]);
  const int64_t most = input == 3           ? capacity + 1
                       : is_circular(stage) ? 3 * capacity
                                            : capacity - rows_in(stage.inputs[1]);
  return {.least = 0, .most = std::min<int64_t>(most, INT32_MAX), .with_zero = true, .are_indices = true};
}

}  // namespace

void add_append_ops(OpTable& ops) {
  ops.add({.name = "append",
           .family = "append",
           .summary =
               "cache, with the rows of new written from each batch entry's position on, along the last "
               "axis but one, and then zeros up to the row end",
           .example = "1x3x256x64 1x3x4x64 1:i64",
           .inputs = {{"cache", "T"}, {"new", "T"}, {"positions", "I"}, {"end", "I", Arity::optional}},
           .outputs = {{"y", "T"}},
           .types = {{"T", all_dtypes()}, {"I", {DType::i64, DType::i32}}},
           .attributes = {choice("mode", {"linear", "circular"}, "circular wraps around the cache's end"),
                          integer_list("new_strides", Integers{}, "in elements, if new is a view", 1)},
           .infer = infer_append,
           .flops = [](const Stage& stage) { return static_cast<double>(stage.output().elements()); },
           .reference = [](const Stage& stage,
                           InputData inputs) { return reference::append(append_shape(stage), inputs); },
           .fuses_nothing = [](const Stage&) { return true; },
           .check_values = check_positions,
           .test_inputs = append_test_inputs,
           .tolerance = {.on_integers = 0}});
}

AppendShape append_shape(const Stage& stage) {
  const TensorType& added = stage.inputs[1];
  Shape strides = added.element_strides();
  strides.pop_back();
  return {.matrices = {added.shape.begin(), added.shape.end() - 2},
          .new_strides = std::move(strides),
          .capacity = rows_in(stage.inputs[0]),
          .rows = rows_in(added),
          .size = added.shape.back(),
          .shares_position = stage.inputs[2].shape[0] == 1,
          .circular = is_circular(stage),
          .has_end = stage.inputs.size() > 3};
}

}  // namespace temper::inline schedules
