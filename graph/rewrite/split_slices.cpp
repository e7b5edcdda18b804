#include "graph/rewrite/split_slices.h"

#include "schedules/ops/schema_parts.h"

namespace temper::graph {

std::vector<OpCall> slices_of(const OpCall& split, const OpTable& ops) {
  const std::shared_ptr<const OpSchema> slice = ops.find("slice");
  const int64_t axis = axis_of(split.stage);
  std::vector<OpCall> slices;
  slices.reserve(split.stage.outputs.size());
  int64_t start = 0;
  for (const TensorType& part : split.stage.outputs) {
    const int64_t end = start + part.shape[axis];
    const std::vector<Setting> bounds{
        {"starts", std::to_string(start)}, {"ends", std::to_string(end)}, {"axes", std::to_string(axis)}};
    slices.push_back({infer_stage(slice, split.stage.inputs, bounds), split.inputs});
    start = end;
  }
  return slices;
}

}  // namespace temper::graph
