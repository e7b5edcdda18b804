#include "graph/tensor.h"

#include "core/element.h"
#include "core/error.h"

namespace temper::graph {

const Reals& ConstantFolder::numbers(const Tensor& tensor) {
  if (const auto found = known_.find(&tensor); found != known_.end()) return found->second;
  if (!tensor.is_constant || !tensor.type) throw Unknown("it depends on values that come at run time");
  const int64_t count = tensor.type->elements();
  if (count == 0) return known_[&tensor];
  if (!tensor.formula) throw Unknown("it depends on a constant that temper can't fold");
  if (count > max_folded_elements || work_ + count > max_folding_work || depth_ == max_folding_depth)
    throw Unknown("it depends on a constant past the limits on folding");

  Reals result;
  ++depth_;
  try {
    result = tensor.formula();
  } catch (...) {
    --depth_;
    throw;
  }
  --depth_;
  work_ += count;
  ensure(std::ssize(result) == count, "a formula gives a number for each element");
  for (double& number : result) number = round_to(tensor.type->dtype, number);
  return known_[&tensor] = std::move(result);
}

Reals tabulate(int64_t count, const std::function<double(int64_t)>& element) {
  Reals numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = element(i);
  return numbers;
}

}  // namespace temper::graph
