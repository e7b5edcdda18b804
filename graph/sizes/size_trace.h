// What is known of how a model's tensors follow its sizes, from lowerings of it at the sample points.
//
// Formulas that fit the samples hold at other sizes only as long as no op takes another branch: a Slice that
// reaches the end of its axis, a Min that picks its other input. So each such op adds guards. Where that
// can't be done, as for the rounding in a convolution's output, the dimensions are unfit, and are fixed.
#pragma once

#include <unordered_map>

#include "graph/ir/lowered_graph.h"
#include "graph/sizes/formula_fitter.h"
#include "schedules/network/sized/sized_network.h"

namespace temper::graph {

// One operation, as each sample has it.
using Counterparts = std::span<Operation* const>;

struct TracedTensor {
  Moves shape_moves = 0;
  Moves value_moves = 0;             // Only of a constant.
  std::vector<SizeFormula> shape;    // If that moves.
  std::optional<SizeTensor> values;  // If they move, and have formulas. Otherwise kernels work them out.
};

// Tensors are those of the first sample.
class SizeTrace {
 public:
  SizeTrace(FormulaFitter& fitter, std::span<const std::unique_ptr<LoweredGraph>> samples);

  FormulaFitter& fitter() const { return fitter_; }
  ConstantFolder& folder(size_t sample = 0) const { return samples_[sample]->folder; }

  const TracedTensor& of(const TensorInfo* tensor) const;
  TracedTensor& edit(const TensorInfo* tensor) { return tensors_[tensor]; }

  // Whether lowering has looked at its values.
  bool was_read(const TensorInfo* tensor) const { return read_.contains(tensor->storage()); }

  SizeFormula size_of(const TensorInfo* tensor, size_t axis) const;
  std::vector<SizeFormula> elements_of(const TensorInfo* constant) const;  // It has a fixed shape.

  // Guards that two numbers stay in order. Throws Unfit if the samples disagree.
  void keep_order(const SizeFormula& left, const SizeFormula& right);
  const std::set<SizeGuard>& guards() const { return guards_; }

 private:
  FormulaFitter& fitter_;
  std::span<const std::unique_ptr<LoweredGraph>> samples_;
  std::unordered_map<const TensorInfo*, TracedTensor> tensors_;
  std::set<const TensorInfo*> read_;
  std::set<SizeGuard> guards_;
};

// Guards what an operation's shapes depend on, given its inputs. In shape_guards.cpp.
void guard_shapes(const Operation& operation, SizeTrace& trace);
void guard_decomposition(const Operation& whole, SizeTrace& trace);

// Finds how a folded operation's outputs follow the sizes. In size_arithmetic.cpp.
void trace_values(Counterparts counterparts, SizeTrace& trace);

}  // namespace temper::graph
