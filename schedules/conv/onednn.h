// A convolution through oneDNN's primitive, with its weights packed as that likes and the fused ops as
// post-ops. The extern `onednn.primitive` and the peers both use it.
//
// Its knobs say how the primitive is set up:
//   layout     any (oneDNN chooses), NHWC, NCHW, or 16c, 8c or 4c for blocks of that many channels
//   algorithm  winograd, if it is not the direct one
//   residual   sum, if an added image is put in the output first, and not read by a binary post-op
#pragma once

#include "kernels/shapes/conv.h"
#include "schedules/matmul/onednn.h"

namespace temper::inline schedules {

// Its images and weights as the workload stores them.
OnednnOperands onednn_conv_operands(const onednn::Library& dnnl, const Stage& stage, DType result);
onednn::Window onednn_window(const Stage& stage);

// An image of the convolution as oneDNN computes on it, whatever the workload's layout.
enum class ConvImage : uint8_t { input, output };
onednn::Layout onednn_channels_last(const onednn::Library& dnnl, const Stage& stage, ConvImage which,
                                    DType dtype);

// For an extern: whether the sizes are such as oneDNN is made for.
Obstacle fits_onednn(const Workload& workload, const ConvShape& shape);

// Whether oneDNN can describe the workload's layouts and has post-ops for its fused ops.
bool onednn_takes_conv(const Workload& workload);

// The settings for which that library has code of its own, with none that repeats another. The first is
// oneDNN's own choice.
std::vector<Knobs> onednn_conv_settings(const Workload& workload, const onednn::Library& library,
                                        int threads);

enum class Reorders : uint8_t {
  included,
  // As in a network that keeps oneDNN's layouts from layer to layer. The call takes its images to be in those
  // layouts already, so its time is right and its result is not.
  left_out
};

// Adds the peers `conv` and `conv+reorders`. The first is checked as the second.
void add_onednn_conv_rows(PeerList& list, FunctionRef<Peer(const std::string& name, Reorders)> peer);

Plan prepare_onednn_conv(const Workload& workload, const Knobs& knobs, Reorders reorders,
                         onednn::Sequence sequence, Constants& constants);

}  // namespace temper::inline schedules
