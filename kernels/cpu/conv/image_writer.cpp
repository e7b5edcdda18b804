#include "kernels/cpu/conv/image_writer.h"

#include <algorithm>

namespace temper::cpu {

ImageWriter::ImageWriter(const Conv& conv, const Microkernels& microkernels, Finishing finishing)
    : pixels_(conv.shape.output_pixels()),
      channels_(conv.shape.y),
      in_place_(channels_.are_last() && conv.fusion.after.output == DType::f32),
      rest_(rest_of(conv.fusion.after, finishing), microkernels),
      table_(&microkernels.of<ConvMicrokernels>()) {}

// The microkernels write bf16 only if that leaves nothing to do.
Program ImageWriter::rest_of(const Program& after, Finishing finishing) {
  if (finishing == Finishing::nothing) return after;
  if (finishing == Finishing::in_f32_or_bf16 && channels_.are_last() && after.output == DType::bf16) {
    in_place_ = true;
    Program rest = without_epilogue(after, DType::bf16);
    rest.output = DType::f32;
    in_place_ = is_bf16_ = rest.steps.empty();
    if (is_bf16_) return rest;
  }
  return without_epilogue(after, DType::f32);
}

Program ImageWriter::without_epilogue(Program after, DType stored) {
  residual_ = -1;
  epilogue_ = {};
  std::vector<Step>& steps = after.steps;
  const auto starts_with = [&](Function function) {
    return !steps.empty() && steps.front().function == function &&
           steps.front().arguments[0] == running_value;
  };
  if (in_place_ && starts_with(Function::add) && steps.front().arguments[1] != running_value) {
    const TensorType& other = after.inputs[steps.front().arguments[1]];
    if (other.dtype == stored && other.elements() == product(after.shape)) {
      residual_ = steps.front().arguments[1];
      steps.erase(steps.begin());
    }
  }
  if (starts_with(Function::relu)) {
    epilogue_.low = 0;
    steps.erase(steps.begin());
  } else if (starts_with(Function::clip)) {
    epilogue_.low = static_cast<float>(steps.front().alpha);
    epilogue_.high = static_cast<float>(steps.front().beta);
    steps.erase(steps.begin());
  }
  return after;
}

RunPlace ImageWriter::place(const Tensors& tensors, const float* bias, const PixelRun& run,
                            float* scratch) const {
  RunPlace place{scratch, run.channels, epilogue_, is_bf16_};
  if (bias != nullptr) place.epilogue.bias = bias + run.channel;
  if (!in_place_) return place;
  const int64_t at = (run.image * pixels_ + run.pixel) * channels_.count + run.channel;
  place.y = place.advanced(static_cast<float*>(tensors.y), at);
  place.stride = channels_.count;
  if (residual_ >= 0)
    place.epilogue.residual = place.advanced(static_cast<const float*>(tensors.inputs[residual_]), at);
  return place;
}

void ImageWriter::write(const Tensors& tensors, const PixelRun& run, float* scratch) const {
  if (is_done_in_place()) return;
  auto* const y = static_cast<float*>(tensors.y);
  if (channels_.are_last()) {
    const int64_t at = (run.image * pixels_ + run.pixel) * channels_.count + run.channel;
    if (!in_place_)
      return rest_.write(tensors.inputs, scratch, {at, run.pixels, run.channels, channels_.count}, y);
    const int64_t length = run.channels * (run.channels == channels_.count ? run.pixels : 1);
    for (int64_t i = at; i < at + run.pixels * channels_.count; i += std::max(length, channels_.count))
      rest_.run(tensors.inputs, y + i, i, length, y + i);
    return;
  }
  // The fused ops take the results in the output's order, in pieces that stay in L1.
  alignas(cache_line_bytes) std::array<float, staged_floats> ordered;
  const auto move = channels_.block == 1 ? table_->transpose : table_->copy;
  for_image_pieces(channels_, pixels_, run, !rest_.is_plain(), [&](Patch patch, const PixelRun& piece) {
    const Rows<float> to = rest_.place(y, patch, ordered.data());
    move({scratch + piece.pixel * run.channels + piece.channel, run.channels, to.data, to.stride,
          piece.pixels, piece.channels});
    rest_.write(tensors.inputs, to.data, patch, y);
  });
}

}  // namespace temper::cpu
