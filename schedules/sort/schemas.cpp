#include "core/error.h"
#include "kernels/reference/sort.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/sort/sort.h"

namespace temper::inline schedules {
namespace {

Shape infer_top_k(Stage& stage) {
  const int64_t axis = settle_axis(stage);
  const int64_t k = stage.attributes.integer("k");
  Shape shape = stage.inputs[0].shape;
  if (k > shape[axis])
    reject("k is {}, but x is {}, whose axis {} has only {}", k, stage.inputs[0].text(), axis, shape[axis]);
  shape[axis] = k;
  stage.outputs[1].shape = shape;
  // sorted=0 allows any order, and the sorted one is the only one that every kernel can agree on.
  stage.attributes.set("sorted", int64_t{1});
  return shape;
}

HardInputs hard_for_top_k(const Stage& stage) {
  std::vector<bool> joined(stage.inputs[0].shape.size());
  joined[axis_of(stage)] = true;
  return {.joined_axes = joined, .least_decides = stage.attributes.integer("largest") == 0};
}

}  // namespace

void add_sort_ops(OpTable& ops) {
  ops.add({.name = "top_k",
           .family = "top_k",
           .summary = "The k largest or smallest elements along one axis, in order, and their positions",
           .example = "16x1000 k=5",
           .inputs = {{"x", "T"}},
           .outputs = {{"y", "T"}, {"indices", "I"}},
           .types = {{"T", numbers()}, {"I", {DType::i64}}},
           .attributes = {{.name = "k", .help = "elements to take from each line", .least = 0},
                          axis_attribute(-1),
                          zero_or_one("largest", 1, "0 takes the smallest"),
                          zero_or_one("sorted", 1, "they are sorted even with 0")},
           .infer = infer_top_k,
           .flops = [](const Stage& stage) { return 2 * static_cast<double>(stage.inputs[0].elements()); },
           .reference = [](const Stage& stage,
                           InputData x) { return reference::top_k_values(top_k_shape(stage), x[0]); },
           .further_reference = [](const Stage& stage, InputData x,
                                   size_t) { return reference::top_k_indices(top_k_shape(stage), x[0]); },
           .hard_inputs = hard_for_top_k,
           .tolerance = {.on_integers = 0}});
}

TopKShape top_k_shape(const Stage& stage) {
  return {split_at(stage.inputs[0].shape, axis_of(stage)), stage.attributes.integer("k"),
          stage.attributes.integer("largest") == 1};
}

}  // namespace temper::inline schedules
