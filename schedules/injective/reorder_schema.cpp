// reorder: the same image in another layout. It is a strided copy, so the kernels of transpose run it.
#include <algorithm>

#include "core/error.h"
#include "core/tensor/layout.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

TensorLayout out_layout(const Stage& stage) {
  return find_layout(stage.attributes.word("out_layout")).value();
}

Image reordered(const Stage& stage) {
  Image image = image_of(stage.inputs[0]);
  const int64_t channels = image.channels();
  const int64_t block = stage.attributes.integer("block");
  const TensorLayout layout = out_layout(stage);
  if ((layout == TensorLayout::channel_blocks) != (block > 0))
    reject("out_layout=NCHWc needs a block above 0, and no other layout takes one");
  image.block = layout == TensorLayout::channels_last ? channels : std::max<int64_t>(block, 1);
  image.blocks = layout == TensorLayout::channels_last ? 1 : channels / image.block;
  if (image.channels() != channels)
    reject("block is {}, but must divide the {} channels: no kernel pads the last block", block, channels);
  return image;
}

Shape infer_reorder(Stage& stage) {
  check_image(stage.inputs[0]);
  const Image to = reordered(stage);
  const int64_t from = image_of(stage.inputs[0]).block;
  if (to.channels() > 0 && std::max(from, to.block) % std::min(from, to.block) != 0)
    reject("block is {} but x has blocks of {}; one must divide the other", to.block, from);
  stage.output().layout = out_layout(stage);
  return to.shape_in(out_layout(stage));
}

}  // namespace

void add_reorder_op(OpTable& ops) {
  ops.add(movement_schema(
      "reorder", "The image x in another layout", "1x64x56x56 out_layout=NHWC",
      {layout_attribute(),
       choice("out_layout", layout_names(), "the order of y's axes"),
       {.name = "block", .fallback = int64_t{0}, .help = "channels in a block of y, for NCHWc", .least = 0}},
      infer_reorder));
}

// The channels are cut into the larger blocks, and those into the smaller ones, so that each axis of the view
// has one stride in the input.
ViewShape reorder_view(const Stage& stage) {
  if (stage.inputs[0].elements() == 0) return {{0}, {1}};
  const Image from = image_of(stage.inputs[0]);
  const Image to = reordered(stage);
  const int64_t pixels = product(from.pixels);
  const int64_t large = std::max(from.block, to.block);
  const int64_t small = std::min(from.block, to.block);
  const int64_t outer = from.batch * from.channels() / large;
  const Shape sizes = to.block == large ? Shape{outer, pixels, large / small, small}
                                        : Shape{outer, large / small, pixels, small};
  const Shape strides = to.block == large ? Shape{large * pixels, small, small * pixels, 1}
                                          : Shape{large * pixels, small, large, 1};
  ViewShape view{{outer}, {strides[0]}};
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    view.output.push_back(sizes[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

}  // namespace temper::inline schedules
