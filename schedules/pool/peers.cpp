// What the pooling kernels are compared with: oneDNN.
#include <algorithm>

#include "core/tensor/layout.h"
#include "schedules/peers/onednn.h"
#include "schedules/pool/pool.h"

namespace temper::inline schedules {

void add_onednn_pooling(PeerList& list, const PoolShape& shape) {
  // Each block of channels is as a channels-last image of its own.
  const Image image = image_of(list.workload.anchor().inputs[0]);
  const bool channels_last = list.workload.anchor().inputs[0].layout != TensorLayout::plain;
  Shape from =
      channels_last ? Shape{image.batch * image.blocks, image.block} : Shape{image.batch, image.blocks};
  Shape to = from;
  onednn::Window window;
  for (const PoolAxis& axis : std::span(shape.axes).last(image.pixels.size())) {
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
