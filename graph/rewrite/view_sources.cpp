#include "graph/rewrite/view_sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

constexpr size_t most_view_links = 12;

// A call on the way back from a tensor.
struct ViewLink {
  const OpCall* call;
  const TensorInfo* input;
  const TensorInfo* output;
  std::optional<int64_t> position;  // Of a gather of one index, which is how PyTorch writes `qkv[0]`.
};

// Unlike GraphEditor::producer, it finds the slices of a split too.
const OpCall* running_call(const GraphEditor& editor, const TensorInfo* result) {
  const Operation* const operation = editor.operation_of(result);
  if (operation == nullptr || operation->status != NodeStatus::run) return nullptr;
  const size_t number = std::ranges::find(operation->outputs, result) - operation->outputs.begin();
  return number < operation->calls.size() ? &operation->calls[number] : nullptr;
}

std::optional<int64_t> gathered_position(const GraphEditor& editor, const OpCall& call) {
  if (call.stage.op->name != "gather" || call.stage.inputs[1].elements() != 1) return std::nullopt;
  const std::optional<Reals> index = editor.numbers(call.inputs[1]);
  const auto size = static_cast<double>(call.stage.inputs[0].shape[axis_of(call.stage)]);
  if (!index || index->front() < -size || index->front() >= size) return std::nullopt;
  return static_cast<int64_t>(index->front() < 0 ? index->front() + size : index->front());
}

std::optional<ViewLink> view_link_to(const GraphEditor& editor, const TensorInfo* tensor, Scalings scalings) {
  const TensorInfo* const result = tensor->storage();
  const OpCall* const call = running_call(editor, result);
  const bool is_whole = tensor->type->elements() == result->type->elements();
  if (call == nullptr || !is_whole) return std::nullopt;
  if (call->stage.op->view) return ViewLink{call, call->inputs[0], result};
  if (const std::optional<size_t> input = scaled_input(*call); input && scalings == Scalings::follow)
    return ViewLink{call, call->inputs[*input], result};
  if (const std::optional<int64_t> position = gathered_position(editor, *call))
    return ViewLink{call, call->inputs[0], result, position};
  return std::nullopt;
}

// The links are in the order in which they run.
std::optional<ViewSource> source_before(std::span<const ViewLink> links) {
  const TensorInfo* const first = links.front().input;
  ViewSource source{first, StridedView::whole(first->type->elements())};
  for (const ViewLink& link : links) {
    const Stage& stage = link.call->stage;
    source.copies.push_back(link.output);
    if (stage.op->steps) {
      source.scalings.push_back(link.call);
      continue;
    }
    const std::optional<StridedView> next =
        link.position ? source.view.at(stage.inputs[0].shape, axis_of(stage), *link.position)
                      : source.view.moved_by(stage);
    if (!next) return std::nullopt;
    source.view = *next;
  }
  return source;
}

}  // namespace

std::vector<ViewSource> view_sources(const GraphEditor& editor, const TensorInfo* tensor, Scalings scalings) {
  std::vector<ViewSource> sources{{tensor, StridedView::whole(tensor->type->elements())}};
  std::vector<ViewLink> links;
  for (const TensorInfo* next = tensor; links.size() < most_view_links; next = links.front().input) {
    const std::optional<ViewLink> link = view_link_to(editor, next, scalings);
    if (!link || link->input->is_constant) break;
    links.insert(links.begin(), *link);
    if (std::optional<ViewSource> source = source_before(links)) sources.push_back(std::move(*source));
  }
  return sources;
}

std::optional<size_t> scaled_input(const OpCall& call) {
  const std::string& op = call.stage.op->name;
  if ((op != "mul" && op != "div") || !is_float(call.stage.output().dtype)) return std::nullopt;
  const size_t place = op == "mul" && call.inputs[0]->is_constant ? 0 : 1;
  if (!call.inputs[place]->is_constant || call.stage.inputs[place].elements() != 1) return std::nullopt;
  return 1 - place;
}

std::optional<double> factor_of(const GraphEditor& editor, std::span<const OpCall* const> scalings) {
  double factor = 1;
  for (const OpCall* call : scalings) {
    const std::optional<Reals> number = editor.numbers(call->inputs[scaled_input(*call) == 0 ? 1 : 0]);
    if (!number) return std::nullopt;
    factor = call->stage.op->name == "mul" ? factor * number->front() : factor / number->front();
  }
  return factor;
}

std::optional<double> movable_factor(double factor) {
  if (!(std::abs(std::log2(std::abs(factor))) <= 10)) return std::nullopt;
  // The shortest text that gives the same f32.
  return std::stod(fmt::format("{}", static_cast<float>(factor)));
}

}  // namespace temper::graph
