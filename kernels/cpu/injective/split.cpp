#include "kernels/cpu/injective/split.h"

namespace temper::cpu {

SplitCopy::SplitCopy(const SplitShape& shape, const Program& after, Sharing sharing,
                     const Microkernels& microkernels)
    : shape_(shape), sharing_(sharing), blocks_(sharing.total_tasks()) {
  parts_.reserve(shape.widths.size());
  parts_.emplace_back(shape.part(0), after, Sharing(), microkernels);
  for (const TensorType& type : after.further_outputs) {
    const Program copy{.shape = type.shape, .inputs = {after.inputs[0]}, .output = type.dtype};
    parts_.emplace_back(shape.part(parts_.size()), copy, Sharing(), microkernels);
  }
}

void SplitCopy::operator()(const Tensors& tensors) const {
  parallel_for(sharing_, blocks_, [&](Range blocks) {
    Tensors own = tensors;
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      for (size_t i = 0; i < parts_.size(); ++i) {
        const int64_t elements = shape_.rows * shape_.widths[i];
        own.y = i == 0 ? tensors.y : tensors.further_outputs[i - 1];
        parts_[i].write_elements(own, part_start(elements, blocks_, block),
                                 part_start(elements, blocks_, block + 1));
      }
    }
  });
}

}  // namespace temper::cpu
