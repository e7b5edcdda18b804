// What a whole workload must give on some inputs: the references of its stages, with their tolerances
// applied.
#pragma once

#include "schedules/ops/workload.h"

namespace temper {

struct Bound {
  double value = 0;
  double error = 0;  // How far from `value` a right result may be.
};

// Takes an output element's position. Several threads may call it at once.
using Oracle = std::function<Bound(int64_t index)>;

// `integers` says that every input is a small integer, which tightens the bounds of sums and products to 0.
Oracle make_oracle(const Workload& workload, InputData inputs, bool integers);

}  // namespace temper
