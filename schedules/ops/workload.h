// A workload is the unit that temper chooses a kernel for, tunes and benchmarks: one op, or a chain of them,
// on tensors of known types. Its canonical text is the key of tables and stores.
#pragma once

#include "schedules/ops/schema.h"

namespace temper::inline schedules {

struct Cost {
  double flops = 0;
  // The outputs, and the elements of the inputs that they depend on, each counted once. Of a gather's table,
  // for example, only the rows that it takes.
  double bytes = 0;
};

// One op, or a chain in which each stage takes the result of the one before.
struct Workload {
  std::vector<Stage> stages;

  // The first stage that is neither elementwise nor a view, or else the first stage.
  const Stage& anchor() const;

  // The result of the chain: the first output of its last stage.
  const TensorType& output() const { return stages.back().output(); }

  // What the caller receives: the result, and then each stage's further outputs in turn.
  std::vector<TensorType> outputs() const;

  // What the caller supplies: each stage's inputs in turn, without the previous results.
  std::vector<TensorType> inputs() const;

  // The canonical text: no defaults, attributes sorted, inputs in their order.
  std::string text() const;

  // What tables and stores file it under: the canonical text with commutative inputs in a fixed order.
  std::string key() const;

  Cost cost() const;

  // All the elements of the inputs and the outputs, whether or not a call touches them. For memory estimates.
  double tensor_bytes() const;
  double output_bytes() const;
};

}  // namespace temper::inline schedules
