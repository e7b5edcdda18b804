// What is known of a model's tensor before the model runs: its type, and whether it is a constant or a view.
//
// Constant folding is lazy. A constant carries an evaluator and not its elements, which are computed only
// when a shape or an attribute needs them. So shape arithmetic is folded, and weights are never read.
#pragma once

#include <functional>

#include "core/function_ref.h"
#include "graph/onnx/stored_tensor.h"

namespace temper::graph {

constexpr int64_t max_folded_elements = 1 << 20;  // Of one tensor.
constexpr int64_t max_folding_work = 1 << 24;     // Elements read and written, over a whole model.
constexpr int max_folding_depth = 256;            // Evaluators that wait for each other.

// A tensor's elements as kernels hold them, so that an i64 keeps all its bits.
using Bytes = std::vector<std::byte>;
using Evaluator = std::function<Bytes()>;

struct TensorInfo {
  std::string name;
  std::optional<TensorType> type;
  std::string unknown_after;  // Without a type: the op or the input where shapes were lost.
  bool is_constant = false;
  Evaluator evaluator;                   // A view has its storage's.
  const StoredTensor* stored = nullptr;  // If the file holds it.
  const TensorInfo* viewed = nullptr;    // The tensor whose memory it shares, which is not itself a view.
  int64_t offset = 0;  // Of a view that is only a part of that memory: the element where it starts.

  const TensorInfo* storage() const { return viewed != nullptr ? viewed : this; }
};

// Runs evaluators, each once, within the limits above.
class ConstantFolder {
 public:
  // Each throws CannotInfer for a tensor that is not a constant, or is past a limit.
  const Bytes& bytes(const TensorInfo& tensor);
  Reals numbers(const TensorInfo& tensor);
  Integers integers(const TensorInfo& tensor);

  // Counts elements that an evaluator is about to read. Throws CannotInfer past the limit.
  void spend(int64_t elements);
  int64_t work() const { return work_; }

  bool has_read(const TensorInfo& tensor) const { return known_.contains(&tensor); }

 private:
  std::map<const TensorInfo*, Bytes> known_;
  int64_t work_ = 0;
  int depth_ = 0;
};

// The numbers element(0), element(1) and so on, rounded to the dtype.
Bytes tabulate(DType dtype, int64_t count, FunctionRef<double(int64_t)> element);

// The same for integers or booleans, which keep their low bits.
Bytes tabulate_integers(DType dtype, int64_t count, FunctionRef<int64_t(int64_t)> element);

Evaluator stored_evaluator(const StoredTensor& stored, const Path& folder);

}  // namespace temper::graph
