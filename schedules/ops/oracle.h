// What a whole workload must give on some inputs, and how far off a right kernel may be: the float64
// references of its stages, with each stage's tolerance carried through those that follow it.
#pragma once

#include "schedules/ops/workload.h"

namespace temper::inline schedules {

struct Bound {
  double value = 0;
  double error = 0;  // How far from `value` a right result may be, before it is rounded to its dtype. If it
                     // is infinite, anything is right.
};

// Takes the position of an element in one output. Several threads may call it at once.
using Oracle = std::function<Bound(int64_t index)>;

// Where a device's matrix units fall short of IEEE arithmetic on 16-bit floats.
struct MatrixUnits {
  bool truncate = false;          // They round their sums toward zero.
  bool flush_subnormals = false;  // Of their operands.
};

// One for each of the workload's outputs. `integers` says that every input is a small integer, which tightens
// the bounds of sums and products to 0.
std::vector<Oracle> make_oracles(const Workload& workload, InputData inputs, bool integers,
                                 MatrixUnits units = {});

// A stage's inputs, taken from the front of a workload's. The previous result's place is left empty.
std::vector<reference::Input> take_inputs(const Stage& stage, InputData& inputs);

}  // namespace temper::inline schedules
