#include "kernels/cpu/quantized/dynamic_quantize.h"

#include <algorithm>
#include <cmath>

namespace temper::cpu {
namespace {

ValueRange span_of_both(ValueRange a, ValueRange b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most)};
}

}  // namespace

ScaleFinder::ScaleFinder(Sharing sharing, Workspace& workspace, const Microkernels& microkernels)
    : sharing_(sharing),
      table_(&microkernels.of<QuantizedMicrokernels>()),
      ranges_(workspace, 1, sharing.threads) {}

DynamicScale ScaleFinder::operator()(const Tensors& tensors, int64_t count) const {
  for (int64_t slot = 0; slot < sharing_.threads; ++slot) *ranges_.in(tensors, slot) = {};
  for_byte_parts(sharing_, count, [&](int64_t first, int64_t length, int64_t slot) {
    ValueRange& range = *ranges_.in(tensors, slot);
    range =
        span_of_both(range, table_->range_of(static_cast<const float*>(tensors.inputs[0]) + first, length));
  });
  ValueRange range;
  for (int64_t slot = 0; slot < sharing_.threads; ++slot)
    range = span_of_both(range, *ranges_.in(tensors, slot));
  if (range.most == range.least) return {};
  const float scale = (range.most - range.least) / UINT8_MAX;
  const float zero_point = std::nearbyint(-range.least / scale);
  return {scale, zero_point > 0 ? std::min(zero_point, float{UINT8_MAX}) : 0};
}

DynamicQuantize::DynamicQuantize(int64_t count, Sharing sharing, const Microkernels& microkernels)
    : count_(count),
      sharing_(sharing),
      table_(&microkernels.of<QuantizedMicrokernels>()),
      find_scale_(sharing, workspace_, microkernels) {}

void DynamicQuantize::operator()(const Tensors& tensors) const {
  const int64_t count = tensors.extent(0, count_);
  const DynamicScale found = find_scale_(tensors, count);
  for_byte_parts(sharing_, count, [&](int64_t first, int64_t length, int64_t /*slot*/) {
    table_->quantize(static_cast<const float*>(tensors.inputs[0]) + first, length, found,
                     static_cast<uint8_t*>(tensors.y) + first);
  });
  *static_cast<float*>(tensors.further_outputs[0]) = found.scale;
  *static_cast<uint8_t*>(tensors.further_outputs[1]) = static_cast<uint8_t>(found.zero_point);
}

}  // namespace temper::cpu
