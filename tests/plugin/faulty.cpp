// A plugin that throws from every place that it can, and two implementations that are right.
#include <temper/plugin.h>

#include <algorithm>
#include <cmath>

namespace {

using temper::plugin::Call;
using temper::plugin::data;
using temper::plugin::Implementation;
using temper::plugin::Plan;

enum Place : uint8_t { nowhere, in_prepare, in_packing, in_run, in_task, in_rule };

void throw_at(const Call& call, Place place) {
  if (call.knob("place") == place) throw std::runtime_error("planted at " + std::to_string(place));
}

Plan prepare_thrower(const Call& call) {
  throw_at(call, in_prepare);
  call.pack<float>(1, "unused", 1, [&](float*) { throw_at(call, in_packing); });
  return {[](const Call& now) {
    throw_at(now, in_run);
    now.parallel_for(100, [&](int64_t, int64_t, int64_t) { throw_at(now, in_task); });
  }};
}

// The number of rows says what goes wrong before there is a plan.
Implementation thrower() {
  const auto rows = [](const Call& call) { return call.output().shape[0]; };
  return {
      .name = "faulty.thrower",
      .op = "dense",
      .is_parallel = true,
      .attributes = {"weights"},
      .knobs = {{"place", {nowhere, in_prepare, in_packing, in_run, in_task, in_rule}, nowhere}},
      .rules = {{"the rule does not throw", [](const Call& call) { return throw_at(call, in_rule), true; }}},
      .condition = [=](const Call& call) -> std::string { return rows(call) == 1 ? throw 1 : ""; },
      .defaults = [=](const Call& call) -> std::map<std::string, int64_t> {
        return {{rows(call) == 2 ? "misspelt" : "place", rows(call) == 3 ? 99 : 0}};
      },
      .prepare = prepare_thrower};
}

// Each slot keeps a line's exponentials in its own part of the workspace.
Plan prepare_softmax(const Call& call) {
  const DLTensor& x = call.input(0);
  const int64_t axis = (call.attribute("axis").integers[0] + x.ndim) % x.ndim;
  const int64_t length = x.shape[axis];
  const int64_t stride = x.strides[axis];
  const auto run = [=](const Call& now) {
    now.parallel_for(
        temper::plugin::elements(now.output()) / length, [&](int64_t begin, int64_t end, int64_t slot) {
          double* powers = static_cast<double*>(now.workspace()) + slot * length;
          for (int64_t line = begin; line < end; ++line) {
            const int64_t start = line / stride * stride * length + line % stride;
            for (int64_t i = 0; i < length; ++i) powers[i] = data<float>(now.input(0))[start + i * stride];
            const double most = *std::max_element(powers, powers + length);
            double sum = 0;
            for (int64_t i = 0; i < length; ++i) sum += powers[i] = std::exp(powers[i] - most);
            for (int64_t i = 0; i < length; ++i)
              data<float>(now.output())[start + i * stride] = static_cast<float>(powers[i] / sum);
          }
        });
  };
  return {run, call.threads() * length * static_cast<int64_t>(sizeof(double))};
}

Implementation softmax(const char* name) {
  return {.name = name,
          .op = "softmax",
          .is_parallel = true,
          .attributes = {"axis"},
          .condition = [](const Call& call) { return call.is_all(kDLFloat, 32) ? "" : "needs f32"; },
          .prepare = prepare_softmax};
}

}  // namespace

TEMPER_PLUGIN(thrower(), softmax("faulty.first"), softmax("faulty.second"))
