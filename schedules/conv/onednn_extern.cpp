// oneDNN's convolution as an implementation that select may choose.
#include "schedules/conv/conv.h"
#include "schedules/conv/onednn.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

Plan prepare_onednn_extern(const Workload& workload, const Target& target, const Knobs& knobs,
                           Constants& constants) {
  return prepare_with_own_tail(workload, target, [&](const Workload& conv) {
    return prepare_onednn_conv(conv, knobs, Reorders::included, sequence_for(onednn::library(), knobs),
                               constants);
  });
}

}  // namespace

Obstacle fits_onednn(const Workload& workload, const ConvShape& shape) {
  // oneDNN's kernels keep offsets in bytes in 32 bits.
  constexpr double most_bytes = 0x1p31;
  if (workload.tensor_bytes() >= most_bytes) return "needs tensors of under 2 GB";
  if (shape.transposed) return "does not take the transpose";
  for (const PoolAxis& axis : shape.axes) {
    if (window_extent(axis) > axis.input || axis.stride > axis.input ||
        std::max(axis.pad_before, axis.pad_after) >= window_extent(axis))
      return "needs windows and strides no larger than the image, and pads smaller than a window";
  }
  return std::nullopt;
}

Obstacle suits_onednn_conv(const Workload& workload, const Target& /*target*/) {
  const ConvShape shape = conv_shape(workload.anchor());
  if (Obstacle obstacle = suits_onednn_extern(workload, shape.group_inputs())) return obstacle;
  if (Obstacle obstacle = fits_onednn(workload, shape)) return obstacle;
  if (!onednn_takes_conv(Workload{{workload.anchor()}})) return "needs blocks of 4, 8 or 16 channels";
  return std::nullopt;
}

Implementation onednn_conv() {
  return {.name = onednn_primitive_name,
          .summary = "a primitive with prepacked weights, on oneDNN's own threads",
          .is_extern = true,
          .library = [] { return onednn::library().file_name(); },
          .space =
              [](const Workload&, const Target& target) {
                return Space{
                    .knobs = {thread_counts(target),
                              {"layout", {"any", "NHWC"}, "what it computes in; any lets oneDNN choose"}}};
              },
          .default_knobs =
              [](const Workload& workload, const Target& target) {
                return Knobs{{threads_knob, shared_defaults(workload, target, 80).at(threads_knob)},
                             {"layout", "any"}};
              },
          .prepare = prepare_onednn_extern};
}

}  // namespace temper::inline schedules
