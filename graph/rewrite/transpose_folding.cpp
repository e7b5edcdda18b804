#include "graph/rewrite/transpose_folding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "graph/rewrite/strided_view.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {
namespace {

const char* transpose_flag(size_t operand) { return operand == 0 ? "transpose_a" : "transpose_b"; }

}  // namespace

bool swaps_last_axes(const Stage& stage) {
  const size_t rank = stage.output().shape.size();
  if (stage.op->name != "transpose" || rank < 2) return false;
  AxisOrder swapped = plain_order(rank);
  std::swap(swapped[rank - 1], swapped[rank - 2]);
  return permutation_of(stage) == swapped;
}

std::optional<TransposeFolder::Link> TransposeFolder::link_to(const TensorInfo* tensor) const {
  const auto producer = producers_.find(tensor->storage());
  if (producer == producers_.end() || tensor->is_constant || !lowered_.has_one_reader(tensor))
    return std::nullopt;
  const OpCall& call = *producer->second;
  const std::string& op = call.stage.op->name;
  if (op == "transpose") return Link{&call, call.inputs[0], producer->first};
  if (op != "mul" && op != "div") return std::nullopt;
  const size_t place = op == "mul" && call.inputs[0]->is_constant ? 0 : 1;
  if (call.inputs[place]->type->elements() != 1 || !call.inputs[place]->is_constant) return std::nullopt;
  return Link{&call, call.inputs[1 - place], producer->first};
}

// Of any product, and of constants too, which other nodes may share.
void TransposeFolder::absorb_swap(OpCall& product, size_t operand) {
  const TensorInfo* input = product.inputs[operand];
  if (!producers_.contains(input) || !(input->is_constant || lowered_.has_one_reader(input))) return;
  const OpCall& transpose = *producers_.at(input);
  Stage& stage = product.stage;
  if (!swaps_last_axes(transpose.stage) || transpose.stage.output() != stage.inputs[operand]) return;
  stage.attributes.set(transpose_flag(operand), !stage.attributes.flag(transpose_flag(operand)));
  stage.inputs[operand] = transpose.stage.inputs[0];
  product.inputs[operand] = transpose.inputs[0];
  absorbed_.insert(input);
}

// The first link is a transpose, and the last gives the operand.
bool TransposeFolder::absorb_links(OpCall& product, size_t operand, std::span<const Link> links) {
  std::optional<StridedView> view = StridedView::whole(links.front().input->type->elements());
  for (const Link& link : links) {
    if (view && link.call->stage.op->view) view = view->moved_by(link.call->stage);
  }
  if (!view) return false;
  Stage stage = product.stage;
  TensorType& type = stage.inputs[operand];
  std::optional<Shape> strides = view->strides_as(type.shape);
  if (!strides || (strides->back() != 1 && strides->end()[-2] != 1) || std::ranges::max(*strides) > INT32_MAX)
    return false;
  if (strides->back() != 1) {
    std::swap(strides->back(), strides->end()[-2]);
    std::swap(type.shape.back(), type.shape.end()[-2]);
    stage.attributes.set(transpose_flag(operand), !stage.attributes.flag(transpose_flag(operand)));
  }
  stage.attributes.set(stage.operand(operand).name + "_strides", *strides);

  double alpha = stage.attributes.real("alpha");
  try {
    for (const Link& link : links) {
      const OpCall& call = *link.call;
      if (call.stage.op->view) continue;
      const double number =
          lowered_.folder.numbers(*call.inputs[call.inputs[0] == link.input ? 1 : 0]).front();
      alpha = call.stage.op->name == "mul" ? alpha * number : alpha / number;
    }
  } catch (const CannotInfer&) {
    return false;
  }
  // A factor far from 1 may be what keeps the sums within the range of f32.
  if (!is_float(type.dtype) ? alpha != 1 : !(std::abs(std::log2(std::abs(alpha))) <= 10)) return false;
  if (alpha != stage.attributes.real("alpha"))
    stage.attributes.set("alpha", std::stod(fmt::format("{}", static_cast<float>(alpha))));

  // Inferring again turns the attributes into the inputs' strides.
  for (TensorType& input : stage.inputs) input.strides.clear();
  stage.op->infer(stage);
  product.stage = std::move(stage);
  product.inputs[operand] = links.front().input;
  for (const Link& link : links) absorbed_.insert(link.output);
  return true;
}

void TransposeFolder::absorb_into(OpCall& call) {
  constexpr size_t most_links = 8;
  for (size_t operand = 0; operand < 2 && call.stage.attributes.has("transpose_a"); ++operand) {
    std::vector<Link> links;
    const bool takes_views =
        call.stage.op->name == "batch_matmul" && call.stage.inputs[operand].elements() > 0;
    for (const TensorInfo* next = call.inputs[operand]; takes_views && links.size() < most_links;
         next = links.front().input) {
      const std::optional<Link> link = link_to(next);
      if (!link) break;
      links.insert(links.begin(), *link);
    }
    // As far back as will do.
    bool is_done = false;
    for (std::span rest(links); !rest.empty() && !is_done; rest = rest.subspan(1))
      is_done = rest.front().call->stage.op->view && absorb_links(call, operand, rest);
    if (!is_done) absorb_swap(call, operand);
  }
}

}  // namespace temper::graph
