// What the elementwise kernels are compared with: oneDNN and Eigen.
#include <algorithm>

#include "schedules/injective/injective.h"
#include "schedules/ops/fusion.h"
#include "schedules/peers/onednn.h"

namespace temper::inline schedules {
namespace {

// The first step is the primitive, and the others are its post-ops.
void add_onednn_elementwise(PeerList& list) {
  const Stage& stage = list.workload.anchor();
  const Program program = fusion_of(list.workload).after;
  Step first = program.steps.front();
  const bool is_binary = onednn::has_binary(first.function);
  const auto is_whole = [&](int input) { return program.inputs[input].elements() == product(program.shape); };
  if (is_binary && stage.op->commutative && !is_whole(first.arguments.front()))
    std::ranges::reverse(first.arguments);
  const bool is_known = is_binary || onednn::has_unary(first.function);
  if (!is_known || !is_whole(first.arguments.front()) || !OnednnTail::exists(program, 1)) return;
  add_onednn_peer(list, is_binary ? "binary" : "eltwise", [=](onednn::Sequence& sequence, const Knobs&) {
    const auto tail = OnednnTail::of(
        program, 1, [&](const TensorType& type) { return sequence.library().plain(type.shape); });
    const auto layout = [&](int input) { return sequence.library().plain(shape_in(program, input)); };
    const onednn::Layout x = layout(first.arguments.front());
    const onednn::Primitive primitive =
        is_binary ? onednn::binary(first.function, x, layout(first.arguments.back()), tail->ops)
                  : onednn::unary(unary_post_op(first), x, tail->ops);
    std::map<int, onednn::Place> places{{onednn::source, onednn::Place::input(first.arguments.front())}};
    if (is_binary) places[onednn::second_source] = onednn::Place::input(first.arguments.back());
    tail->add_places(primitive, places);
    add_direct(sequence, primitive, places);
  });
}

}  // namespace

void add_injective_peers(PeerList& list) {
  if (list.workload.anchor().op->steps && suits_onednn(list)) add_onednn_elementwise(list);
  add_eigen_peer(list, cpu_injective, {"tanh", "gelu", "exp", "sigmoid"});
}

}  // namespace temper::inline schedules
