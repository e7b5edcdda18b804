#include "graph/rewrite/transpose_folding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include "schedules/ops/geometry.h"

namespace temper::graph {
namespace {

// Evenly spaced elements. A tensor's elements are nested runs, the outermost first.
struct Run {
  int64_t size;
  int64_t stride;
};
using Runs = std::vector<Run>;

Runs merged(const Runs& runs) {
  Runs longest;
  for (const Run& run : runs) {
    if (longest.empty() || longest.back().stride != run.size * run.stride) longest.push_back({1, 0});
    longest.back() = {longest.back().size * run.size, run.stride};
  }
  return longest;
}

// The runs of each axis, once the tensor has that shape. Nothing if an axis would cut a run unevenly.
std::optional<std::vector<Runs>> runs_by_axis(const Runs& runs, const Shape& shape) {
  Runs rest = merged(runs);
  std::vector<Runs> axes(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t left = shape[axis]; left > 1;) {
      Run& last = rest.back();
      const int64_t taken = std::min(left, last.size);
      if (left % taken != 0 || last.size % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, last.stride});
      left /= taken;
      last = {last.size / taken, last.stride * taken};
      if (last.size == 1) rest.pop_back();
    }
  }
  return axes;
}

// An axis of several runs moves as a whole. PyTorch joins the batch with the heads before it transposes keys.
std::optional<Runs> transposed(const Runs& runs, const Stage& transpose) {
  const auto axes = runs_by_axis(runs, transpose.inputs[0].shape);
  if (!axes) return std::nullopt;
  Runs result;
  for (const int64_t axis : permutation_of(transpose))
    std::ranges::copy((*axes)[axis], std::back_inserter(result));
  return result;
}

// Nothing if the elements along some axis are not evenly spaced.
std::optional<Shape> strides_as(const Runs& runs, const Shape& shape) {
  const auto axes = runs_by_axis(runs, shape);
  if (!axes || std::ranges::any_of(*axes, [](const Runs& own) { return own.size() > 1; }))
    return std::nullopt;
  Shape strides(shape.size());
  int64_t next = 1;  // For an axis of size 1.
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = (*axes)[axis].empty() ? next : (*axes)[axis].front().stride;
    next = strides[axis] * shape[axis];
  }
  return strides;
}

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
  std::optional<Runs> runs = Runs{{links.front().input->type->elements(), 1}};
  for (const Link& link : links) {
    if (runs && link.call->stage.op->view) runs = transposed(*runs, link.call->stage);
  }
  if (!runs) return false;
  Stage stage = product.stage;
  TensorType& type = stage.inputs[operand];
  std::optional<Shape> strides = strides_as(*runs, type.shape);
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
