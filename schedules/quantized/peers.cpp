#include "schedules/quantized/peers.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/quantized.h"
#include "schedules/quantized/onednn.h"
#include "schedules/quantized/schemas.h"

namespace temper::inline schedules {
namespace {

// In steps of the quantised result. f32's errors at 255 are some 60 times smaller.
constexpr double near_a_tie = 0x1p-10;

reference::Reference unquantized_reference(const Stage& stage, InputData inputs) {
  QuantizedProduct product = quantized_product(Workload{{stage}});
  product.y = DType::f32;
  return stage.op->family == "quantized_conv"
             ? reference::quantized_conv(quantized_conv_shape(stage), product, inputs)
             : reference::quantized_matmul(quantized_dense_shape(stage), product, inputs);
}

// The zero point's share of the sum and an integer bias are scaled apart from the rest, and may cancel it.
reference::Reference peer_reference_in_f32(const Stage& stage, InputData inputs) {
  constexpr double largest_term = 255 * 128;
  const QuantizedInputs at = quantized_product(Workload{{stage}}).inputs;
  double w_scale = 0;
  for (int64_t i = 0; i < stage.inputs[at.w_scale].elements(); ++i)
    w_scale = std::max(w_scale, std::abs(inputs[at.w_scale][i]));
  const double terms = stage.op->flops(stage) / 2 / static_cast<double>(stage.output().elements());
  const double cancelled = largest_term * std::sqrt(terms) * std::abs(inputs[at.x_scale][0]) * w_scale;
  return [exact = unquantized_reference(stage, inputs), cancelled](int64_t index) {
    const reference::Expected expected = exact(index);
    return reference::Expected{expected.value, expected.scale + cancelled};
  };
}

// A later step that quantises again has near ties too, which a small error here lets it round either way.
template <bool IsFollowed>
reference::Reference peer_reference_in_bytes(const Stage& stage, InputData inputs) {
  const QuantizedInputs at = quantized_product(Workload{{stage}}).inputs;
  return [real = unquantized_reference(stage, inputs), y_scale = inputs[at.y_scale][0],
          zero_point = inputs[at.y_zero_point][0], dtype = stage.output().dtype](int64_t index) {
    const double steps = real(index).value / y_scale;
    const bool is_near_tie = std::abs(steps - std::floor(steps) - 0.5) < near_a_tie;
    return reference::Expected{.value = round_to(dtype, std::nearbyint(steps) + zero_point),
                               .jump = is_near_tie ? 1 : (IsFollowed ? near_a_tie : 0)};
  };
}

}  // namespace

OwnReference quantized_peer_reference(const Workload& workload) {
  const Stage& first = workload.stages.front();
  if (first.op->name != "quantized_dense" && first.op->name != "quantized_conv") return nullptr;
  if (first.output().dtype == DType::f32) return peer_reference_in_f32;
  return workload.stages.size() > 1 ? peer_reference_in_bytes<true> : peer_reference_in_bytes<false>;
}

Family with_quantized_libraries(Family family) {
  if (family.name == "dynamic_quantize_linear") return family;
  family.add_peers = add_quantized_onednn_peers;
  family.strategies.at("x86").when(suits_onednn_bytes).add(onednn_bytes(), {.plevel = 8});
  return family;
}

}  // namespace temper::inline schedules
