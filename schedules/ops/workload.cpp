#include "schedules/ops/workload.h"

#include <algorithm>
#include <numeric>

namespace temper {
namespace {

std::string stage_text(const Stage& stage, bool order_inputs) {
  std::vector<size_t> order(stage.inputs.size());
  std::iota(order.begin(), order.end(), 0);
  if (order_inputs && stage.op->commutative) {
    // The previous result first, then the larger inputs.
    std::ranges::sort(order, std::greater<>(), [&](size_t i) {
      const TensorType& input = stage.inputs[i];
      return std::tuple(stage.previous == i, input.elements(), input.text());
    });
  }

  std::string text = stage.op->name;
  for (const size_t i : order) {
    if (stage.previous != i) {
      text += " " + stage.inputs[i].text();
    } else if (i != order.front()) {
      text += " _";
    }
  }
  for (const auto& [name, value] : stage.attributes) {
    if (std::ranges::find(stage.op->attributes, name, &Option::name)->fallback != value) {
      text += " " + name + "=" + value_text(value);
    }
  }
  return text;
}

std::string chain_text(const Workload& workload, bool order_inputs) {
  Names stages;
  for (const Stage& stage : workload.stages) stages.push_back(stage_text(stage, order_inputs));
  return join(stages, " then ");
}

}  // namespace

const Stage& Workload::anchor() const {
  const auto found =
      std::ranges::find_if(stages, [](const Stage& stage) { return !stage.op->steps && !stage.op->view; });
  return found != stages.end() ? *found : stages.front();
}

std::vector<TensorType> Workload::inputs() const {
  std::vector<TensorType> types;
  for (const Stage& stage : stages) {
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
      if (stage.previous != i) types.push_back(stage.inputs[i]);
    }
  }
  return types;
}

std::string Workload::text() const { return chain_text(*this, false); }

std::string Workload::key() const { return chain_text(*this, true); }

Cost Workload::cost() const {
  Cost cost{.bytes = static_cast<double>(output().bytes())};
  for (const Stage& stage : stages) cost.flops += stage.op->flops(stage);
  for (const TensorType& input : inputs())
    cost.bytes += static_cast<double>(input.elements() * size_of(input.dtype));
  return cost;
}

}  // namespace temper
