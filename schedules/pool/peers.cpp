// What the pooling kernels are compared with: oneDNN.
#include <algorithm>

#include "schedules/peers/onednn.h"
#include "schedules/pool/pool.h"

namespace temper::inline schedules {

void add_onednn_pooling(PeerList& list, const PoolShape& shape) {
  const Stage& stage = list.workload.anchor();
  const Shape& stored = stage.inputs[0].shape;
  const bool channels_last = stage.attributes.word("layout") == "NHWC";
  Shape from{stored[0], channels_last ? stored.back() : stored[1]};
  Shape to = from;
  onednn::Window window;
  for (const PoolAxis& axis : std::span(shape.axes).last(stored.size() - 2)) {
    from.push_back(axis.input);
    to.push_back(axis.output);
    window.strides.push_back(axis.stride);
    window.kernel.push_back(axis.kernel);
    window.dilations.push_back(axis.dilation - 1);
    window.before.push_back(axis.pad_before);
    const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
    window.after.push_back(std::max(axis.pad_after, reach - axis.pad_before - axis.input));
    // oneDNN has no ceil_mode, and would count the padding that stands in for it.
    if (shape.count_padding && window.after.back() != axis.pad_after) return;
  }
  using enum onednn::Pooling;
  const auto kind = !shape.average ? max : (shape.count_padding ? average_with_padding : average);
  add_onednn_peer(
      list, "pooling",
      [=](onednn::Sequence& sequence, const Knobs& knobs) {
        add_on_image(sequence, knobs, from, to, channels_last,
                     [&](const onednn::Layout& x, const onednn::Layout& y) {
                       return onednn::pooling(kind, x, y, window);
                     });
      },
      layout_settings(from, channels_last));
}

void add_pool_peers(PeerList& list) {
  if (list.workload.stages.size() == 1 && suits_onednn(list))
    add_onednn_pooling(list, pool_shape(list.workload.anchor()));
}

}  // namespace temper::inline schedules
