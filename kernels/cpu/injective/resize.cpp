#include "kernels/cpu/injective/resize.h"

namespace temper::cpu {

Resize::Resize(const ResizeShape& shape, const Fusion& fusion, Sharing sharing,
               const Microkernels& microkernels)
    : shape_(shape),
      sharing_(sharing),
      microkernels_(&microkernels.of<ResizeMicrokernels>()),
      before_(fusion.before, microkernels),
      after_(fusion.after, microkernels) {
  for (const ResizeTap& tap : shape.columns)
    columns_.push_back({tap.first, tap.second, static_cast<float>(tap.weight)});
  for (Workspace::Part* part : {&upper_, &lower_, &blended_})
    *part = workspace_.add(shape.width, sharing.threads);
  staged_y_ = workspace_.add(std::ssize(columns_), sharing.threads);
}

void Resize::operator()(const Tensors& tensors) const {
  const int64_t height = std::ssize(shape_.rows);
  const int64_t width = std::ssize(columns_);
  parallel_for(sharing_, shape_.planes * height, [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const ResizeTap& tap = shape_.rows[row % height];
      const auto input_row = [&](int64_t index, Workspace::Part scratch) {
        const Patch patch = Patch::flat((row / height * shape_.height + index) * shape_.width, shape_.width);
        return before_.read(tensors.inputs, patch, scratch.in(tensors, range.slot)).data;
      };
      const Patch output = Patch::flat(row * width, width);
      float* const y = after_.place(tensors.y, output, staged_y_.in(tensors, range.slot)).data;
      microkernels_->row({.upper = input_row(tap.first, upper_),
                          .lower = tap.weight == 0 ? nullptr : input_row(tap.second, lower_),
                          .weight = static_cast<float>(tap.weight),
                          .width = shape_.width,
                          .scratch = blended_.in(tensors, range.slot),
                          .columns = columns_.data(),
                          .outputs = width,
                          .y = y});
      after_.write(tensors.inputs, y, output, tensors.y);
    }
  });
}

}  // namespace temper::cpu
