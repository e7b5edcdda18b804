#include "graph/rewrite/chains.h"

#include <algorithm>

#include "graph/rewrite/product_operands.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/notation.h"

namespace temper::graph {
namespace {

// `operand` broadcasts to `from`. Gives the shape in which it broadcasts to `to` instead, where that is
// `from` reshaped. Nothing if an axis of `to` would be only partly repeated.
std::optional<Shape> reshaped_operand(const Shape& operand, const Shape& from, const Shape& to) {
  if (from == to) return operand;
  const Shape strides = broadcast_strides(operand, from);
  // Runs of neighbouring axes that are all repeated or all not, the innermost last.
  std::vector<std::pair<int64_t, bool>> runs;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (runs.empty() || runs.back().second != (strides[axis] == 0)) runs.emplace_back(1, strides[axis] == 0);
    runs.back().first *= from[axis];
  }
  Shape shape(to.size(), 1);
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    auto& [rest, is_repeated] = runs.back();
    if (rest % to[axis] != 0) return std::nullopt;
    if (!is_repeated) shape[axis] = to[axis];
    rest /= to[axis];
    if (rest == 1) runs.pop_back();
  }
  shape.erase(shape.begin(), std::ranges::find_if(shape, [](int64_t size) { return size != 1; }));
  return shape;
}

// The launch as the next stage of a chain, whose result is its input number `place`.
std::optional<Launch> as_next_stage(Launch launch, size_t place, const TensorType& result) {
  Stage& stage = launch.stage;
  if (stage.op->commutative) {
    std::swap(stage.inputs[0], stage.inputs[place]);
    std::swap(launch.inputs[0], launch.inputs[place]);
    place = 0;
  }
  stage.previous = place;
  launch.inputs.erase(launch.inputs.begin() + static_cast<ptrdiff_t>(place));
  if (stage.op->view && stage.inputs[0] == result) return launch;
  if (!stage.op->steps || stage.output.elements() != result.elements()) return std::nullopt;
  for (TensorType& input : stage.inputs) {
    const auto shape = reshaped_operand(input.shape, stage.output.shape, result.shape);
    if (!shape) return std::nullopt;
    input.shape = *shape;
  }
  stage.inputs[place].shape = stage.output.shape = result.shape;
  return launch;
}

bool is_bias_of(const Workload& workload, const Stage& next) {
  const Stage& last = workload.stages.back();
  if (last.op->name != "dense" || last.inputs.size() != 2 || next.op->name != "add") return false;
  const Shape& shape = next.inputs[1].shape;
  return !shape.empty() && shape.back() == product(shape) && shape.back() == last.output.shape.back();
}

bool extend(Chain& chain, const Launch& launch, size_t place) {
  const std::optional<Launch> next = as_next_stage(launch, place, chain.workload.output());
  if (!next) return false;
  Workload longer = chain.workload;
  if (is_bias_of(longer, next->stage)) {
    const TensorType& bias = next->stage.inputs[1];
    longer.stages.back().inputs.push_back({{bias.elements()}, bias.dtype});
  } else {
    longer.stages.push_back(next->stage);
  }
  if (longer.stages.size() > max_stages || longer.inputs().size() >= max_inputs ||
      split_into_passes(longer).size() > 1)
    return false;
  chain.workload = std::move(longer);
  chain.inputs.insert(chain.inputs.end(), next->inputs.begin(), next->inputs.end());
  return true;
}

class ChainMaker {
 public:
  explicit ChainMaker(Trace& trace) : trace_(trace), operands_(trace) {}

  std::vector<Chain> chains() {
    std::vector<Piece> pieces;
    for (const Operation& operation : trace_.operations) {
      for (size_t i = 0; i < operation.launches.size(); ++i) {
        Piece piece{operation.launches[i], operation.outputs[i], &operation};
        operands_.note(operation.launches[i], piece.output);
        if (operation.role != Role::run || piece.launch.stage.output.elements() == 0) continue;
        operands_.absorb_into(piece.launch);
        pieces.push_back(std::move(piece));
      }
    }
    for (const Piece& piece : pieces) {
      if (!operands_.is_absorbed(piece.output)) add(piece);
    }
    std::vector<Chain> chains;
    for (std::optional<Chain>& chain : chains_) {
      if (chain) chains.push_back(std::move(*chain));
    }
    return chains;
  }

 private:
  struct Piece {
    Launch launch;
    const Tensor* output;
    const Operation* operation;
  };

  bool has_one_reader(const Tensor* tensor) const { return trace_.reads.at(tensor->storage()) == 1; }

  // Of the chains that give its inputs, it joins the latest that will have it. That chain moves to its place
  // in the order, where all the inputs are ready.
  void add(const Piece& piece) {
    const Launch& launch = piece.launch;
    std::map<size_t, size_t, std::greater<>> places;
    for (size_t place = 0; place < launch.inputs.size(); ++place) {
      const Tensor* input = launch.inputs[place]->storage();
      if (ends_.contains(input) && has_one_reader(input)) places[ends_.at(input)] = place;
    }
    std::optional<Chain> chain;
    for (const auto& [index, place] : places) {
      if (!chain && extend(*chains_[index], launch, place)) chain.swap(chains_[index]);
    }
    if (!chain) chain = {.workload = {{launch.stage}}, .inputs = launch.inputs, .first = piece.operation};
    chain->output = piece.output;
    ends_[piece.output] = chains_.size();
    chains_.push_back(std::move(chain));
  }

  const Trace& trace_;
  ProductOperands operands_;
  std::vector<std::optional<Chain>> chains_;
  std::map<const Tensor*, size_t> ends_;  // The chain that gives each tensor.
};

}  // namespace

std::vector<Chain> chains_of(Trace& trace) { return ChainMaker(trace).chains(); }

}  // namespace temper::graph
