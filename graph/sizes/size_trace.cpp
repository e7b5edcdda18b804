#include "graph/sizes/size_trace.h"

namespace temper::graph {

SizeTrace::SizeTrace(FormulaFitter& fitter, std::span<const std::unique_ptr<LoweredGraph>> samples)
    : fitter_(fitter), samples_(samples) {
  for (const TensorInfo& tensor : samples.front()->tensors) {
    if (folder().has_read(tensor)) read_.insert(&tensor);
  }
}

const TracedTensor& SizeTrace::of(const TensorInfo* tensor) const {
  static const TracedTensor still;
  const auto found = tensors_.find(tensor);
  return found == tensors_.end() ? still : found->second;
}

SizeFormula SizeTrace::size_of(const TensorInfo* tensor, size_t axis) const {
  return of(tensor).shape.empty() ? SizeFormula{tensor->type->shape[axis]} : of(tensor).shape[axis];
}

std::vector<SizeFormula> SizeTrace::elements_of(const TensorInfo* constant) const {
  const TracedTensor& traced = of(constant);
  if (traced.values && !traced.values->is_range) return traced.values->numbers;
  if (traced.value_moves != 0) throw Unfit{traced.value_moves, true};
  std::vector<SizeFormula> elements;
  for (const int64_t number : folder().integers(*constant)) elements.push_back({number});
  return elements;
}

void SizeTrace::keep_order(const SizeFormula& left, const SizeFormula& right) {
  if (left == right || (!left.varies() && !right.varies())) return;
  std::optional<SizeGuard> guard = fitter_.order_of(left, right);
  if (!guard) throw Unfit{fitter_.moves_in(left) | fitter_.moves_in(right)};
  guards_.insert(std::move(*guard));
}

}  // namespace temper::graph
