// What is known of a model's tensor before the model runs.
//
// A constant carries a formula and not its numbers. They are worked out only when a shape or an attribute
// asks for them, so shape arithmetic is folded and weights are never touched.
#pragma once

#include <functional>

#include "graph/stored_tensor.h"

namespace temper::graph {

constexpr int64_t max_folded_elements = 1 << 20;  // Of one tensor.
constexpr int64_t max_folding_work = 1 << 24;     // Elements, over a whole model.
constexpr int max_folding_depth = 256;            // Formulas that wait for each other.

// Gives the elements in row-major order. A double holds any real size exactly.
using Formula = std::function<Reals()>;

struct Tensor {
  std::string name;
  std::optional<TensorType> type;
  std::string hidden_by;  // Without a type: the op or the input where shapes were lost.
  bool is_constant = false;
  Formula formula;
  const StoredTensor* stored = nullptr;  // If the file holds it.
  const Tensor* viewed = nullptr;        // The tensor whose memory it shares, which is not itself a view.

  const Tensor* storage() const { return viewed != nullptr ? viewed : this; }
};

// Works out formulas, each once, within the limits.
class ConstantFolder {
 public:
  // Throws Unknown for a tensor that is not a constant, or is past a limit.
  const Reals& numbers(const Tensor& tensor);
  bool has_read(const Tensor& tensor) const { return known_.contains(&tensor); }

 private:
  std::map<const Tensor*, Reals> known_;
  int64_t work_ = 0;
  int depth_ = 0;
};

// The numbers element(0), element(1) and so on.
Reals tabulate(int64_t count, const std::function<double(int64_t)>& element);

}  // namespace temper::graph
