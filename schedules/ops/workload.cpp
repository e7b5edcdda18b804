#include "schedules/ops/workload.h"

#include <algorithm>
#include <numeric>

namespace temper::inline schedules {
namespace {

// An input's layout is among the attributes, and how it is quantised follows from the shape of its scales.
std::string stage_text(const Stage& stage, bool order_inputs) {
  std::vector<size_t> order(stage.inputs.size());
  std::iota(order.begin(), order.end(), 0);
  if (order_inputs && stage.op->commutative) {
    // The previous result first, then the larger inputs.
    std::ranges::sort(order, std::greater<>(), [&](size_t i) {
      const TensorType& input = stage.inputs[i];
      return std::tuple(stage.previous == i, input.elements(), input.stored().text());
    });
  }

  std::string text = stage.op->name;
  for (const size_t i : order) {
    if (stage.previous != i) {
      text += " " + stage.inputs[i].stored().text();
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
      if (stage.previous != i) types.push_back(stage.inputs[i].stored());
    }
  }
  return types;
}

std::vector<TensorType> Workload::outputs() const {
  std::vector<TensorType> types{output()};
  for (const Stage& stage : stages) types.insert(types.end(), stage.outputs.begin() + 1, stage.outputs.end());
  return types;
}

std::string Workload::text() const { return chain_text(*this, false); }

std::string Workload::key() const { return chain_text(*this, true); }

// From the last stage back, since an elementwise op or a view works out only what the next stage reads of it.
Cost Workload::cost() const {
  Cost cost{.bytes = output_bytes()};
  int64_t needed = output().elements();
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    const auto is_empty = [](const TensorType& type) { return type.elements() == 0; };
    if (needed == 0 && std::all_of(stage->outputs.begin() + 1, stage->outputs.end(), is_empty)) continue;
    const OpSchema& op = *stage->op;
    const bool is_lazy = op.steps || op.view;
    const int64_t results = needed;
    cost.flops +=
        op.flops(*stage) *
        (is_lazy ? static_cast<double>(results) / static_cast<double>(stage->output().elements()) : 1);
    for (size_t i = 0; i < stage->inputs.size(); ++i) {
      const TensorType& input = stage->inputs[i];
      int64_t read = input.elements();
      if (is_lazy || op.elements_read) read = std::min(read, is_lazy ? results : op.elements_read(*stage, i));
      if (stage->previous == i) {
        needed = read;
      } else {
        cost.bytes += static_cast<double>(TensorType{{read}, input.dtype}.bytes());
      }
    }
  }
  return cost;
}

double Workload::output_bytes() const {
  auto bytes = static_cast<double>(output().bytes());
  for (const Stage& stage : stages) {
    for (const TensorType& further : std::span(stage.outputs).subspan(1))
      bytes += static_cast<double>(further.bytes());
  }
  return bytes;
}

double Workload::tensor_bytes() const {
  double bytes = output_bytes();
  for (const TensorType& input : inputs())
    bytes += static_cast<double>(TensorType{input.shape, input.dtype}.bytes());
  return bytes;
}

}  // namespace temper::inline schedules
