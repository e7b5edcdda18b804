#include "graph/rewrite/view_folding.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/rewrite/channels_last.h"
#include "graph/rewrite/view_sources.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// One way for a call to get an input.
struct InPlaceRead {
  size_t input;
  ViewSource source;
  TensorType type;  // With its strides.
};

// The view with only one of the neighbouring heads that repeat each other. `shape` gets their number.
StridedView distinct_heads(const StridedView& view, Shape& shape) {
  std::optional<std::vector<StridedRuns>> axes = view.runs_by_axis(shape);
  if (!axes || (*axes)[1].empty() || (*axes)[1].back().stride != 0) return view;
  shape[1] /= (*axes)[1].back().size;
  (*axes)[1].pop_back();
  StridedRuns runs;
  for (const StridedRuns& own : *axes) runs.insert(runs.end(), own.begin(), own.end());
  return StridedView(runs, view.offset());
}

// A concat along the length of [batch, heads, length, size].
bool extends_a_cache(const Stage& stage) {
  return stage.op->name == "concat" && stage.inputs.size() == 2 && stage.output().shape.size() == 4 &&
         axis_of(stage) == 2 && is_float(stage.output().dtype);
}

double scale_of_attention(const Stage& stage) {
  return stage.attributes.at("scale") == Value("")
             ? 1 / std::sqrt(static_cast<double>(stage.inputs[0].shape[3]))
             : stage.attributes.real("scale");
}

class ViewFolder {
 public:
  ViewFolder(LoweredGraph& lowered, const OpTable& ops) : lowered_(lowered), editor_(lowered, ops) {}

  bool fold() {
    return editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      if (operation.status != NodeStatus::run || operation.calls.size() != 1) return;
      const Stage& stage = operation.calls.front().stage;
      const std::string op = stage.op->name;
      if (op == "transpose") return fold_into_result(operation.calls.front());
      if (op == "append" || extends_a_cache(stage)) return fold_input(operation, 1);
      if (op == "rotary_embedding" || op == "attention") fold_input(operation, 0);
      if (op != "attention") return;
      fold_keys_and_values(operation);
      attentions_[operation.outputs[0]] = &operation.calls.front();
    });
  }

 private:
  // The earliest source first. The last is what the call reads now.
  std::vector<InPlaceRead> reads_of(const OpCall& call, size_t input) const {
    const TensorType& seen = call.stage.inputs[input];
    const TensorInfo* const tensor = call.inputs[input];
    if (seen.elements() == 0 || !seen.strides.empty() || bits_of(seen.dtype) < 8)
      return {{input, {tensor, StridedView::whole(1)}, seen}};
    const bool is_attention = call.stage.op->name == "attention";
    std::vector<ViewSource> sources =
        view_sources(editor_, tensor, is_attention && input < 2 ? Scalings::follow : Scalings::stop);
    std::vector<InPlaceRead> reads;
    for (ViewSource& source : std::views::reverse(sources)) {
      // On a GPU, a tensor must start on a multiple of 16 bytes.
      if ((source.tensor->offset + source.view.offset()) * bits_of(seen.dtype) % 128 != 0) continue;
      TensorType type = seen;
      if (is_attention && input > 0) source.view = distinct_heads(source.view, type.shape);
      const std::optional<Shape> strides = source.view.strides_as(type.shape);
      if (!strides || strides->back() != 1 || std::ranges::min(*strides) < 1) continue;
      if (*strides != type.element_strides()) type.strides = *strides;
      reads.push_back({input, std::move(source), std::move(type)});
    }
    return reads;
  }

  // Nothing if the op does not take its inputs so.
  std::optional<Stage> stage_reading(const Stage& stage, std::span<const InPlaceRead> reads) const {
    std::vector<TensorType> inputs = stage.inputs;
    std::vector<const OpCall*> scalings;
    Values changes;
    for (const InPlaceRead& read : reads) {
      inputs[read.input] = read.type;
      scalings.insert(scalings.end(), read.source.scalings.begin(), read.source.scalings.end());
      if (read.type.strides.empty()) continue;
      const std::string name = stage.operand(read.input).name + "_strides";
      if (!stage.attributes.has(name)) return std::nullopt;
      changes.set(name, read.type.strides);
    }
    for (TensorType& type : inputs) type.strides.clear();  // The attributes give them again.
    if (!scalings.empty()) {
      const std::optional<double> factor = factor_of(editor_, scalings);
      const std::optional<double> scale = movable_factor(factor.value_or(0) * scale_of_attention(stage));
      if (!scale) return std::nullopt;
      changes.set("scale", *scale);
    }
    return changed_stage(stage, std::move(inputs), changes);
  }

  const TensorInfo* tensor_of(const InPlaceRead& read) {
    const TensorInfo* const whole = read.source.tensor;
    if (read.type.elements() == whole->type->elements()) return whole;
    return &lowered_.tensors.emplace_back(TensorInfo{.name = whole->name,
                                                     .type = read.type,
                                                     .viewed = whole->storage(),
                                                     .offset = whole->offset + read.source.view.offset()});
  }

  // Says whether the call now reads its inputs so.
  bool read_in_place(Operation& operation, std::span<const InPlaceRead> reads) {
    if (std::ranges::all_of(reads, [](const InPlaceRead& read) { return read.source.copies.empty(); }))
      return true;
    OpCall& call = operation.calls.front();
    std::optional<Stage> stage = stage_reading(call.stage, reads);
    if (!stage) return false;
    call.stage = std::move(*stage);
    for (const InPlaceRead& read : reads) {
      if (!read.source.copies.empty()) call.inputs[read.input] = tensor_of(read);
      for (const TensorInfo* copy : read.source.copies) editor_.bypass(copy);
    }
    operation.inputs = call.inputs;
    return true;
  }

  void fold_input(Operation& operation, size_t input) {
    for (const InPlaceRead& read : reads_of(operation.calls.front(), input)) {
      if (read_in_place(operation, {&read, 1})) return;
    }
  }

  // They must keep equally many heads.
  void fold_keys_and_values(Operation& operation) {
    const std::vector<InPlaceRead> values = reads_of(operation.calls.front(), 2);
    for (const InPlaceRead& k : reads_of(operation.calls.front(), 1)) {
      for (const InPlaceRead& v : values) {
        if (k.type.shape[1] == v.type.shape[1] && read_in_place(operation, std::array{k, v})) return;
      }
    }
  }

  void fold_into_result(const OpCall& transpose) {
    const TensorInfo* const y = transpose.inputs[0]->storage();
    const auto attention = attentions_.find(y);
    if (attention == attentions_.end() || !editor_.has_one_reader(y)) return;
    Stage& stage = attention->second->stage;
    const Shape& shape = stage.output().shape;
    const Shape strides = stage.output().element_strides();
    const StridedView by_query(
        {{shape[0], strides[0]}, {shape[2], strides[2]}, {shape[1], strides[1]}, {shape[3], 1}});
    if (stage.attributes.integer("transpose_y") == 1 ||
        StridedView::whole(product(shape)).moved_by(transpose.stage) != by_query)
      return;
    stage.attributes.set("transpose_y", int64_t{1});
    std::swap(stage.output().shape[1], stage.output().shape[2]);
    editor_.replace_by_view(y);
  }

  LoweredGraph& lowered_;
  GraphEditor editor_;
  std::unordered_map<const TensorInfo*, OpCall*> attentions_;  // By their results.
};

}  // namespace

bool fold_views(LoweredGraph& lowered, const OpTable& ops) { return ViewFolder(lowered, ops).fold(); }

}  // namespace temper::graph
