// A split along the first axis, which writes every output, and a max_pool that knows only of its first.
#include <temper/plugin.h>

#include <algorithm>

namespace {

using namespace temper::plugin;

std::string needs_floats(const Call& call) { return call.is_all(kDLFloat, 32) ? "" : "needs f32"; }

void copy_parts(const Call& call) {
  const float* x = data<float>(call.input(0));
  for (size_t i = 0; i < call.output_count(); ++i) {
    std::copy_n(x, elements(call.output(i)), data<float>(call.output(i)));
    x += elements(call.output(i));
  }
}

Implementation splitting() {
  return {.name = "outputs.split",
          .op = "split",
          .attributes = {"split", "num_outputs"},
          .condition = needs_floats,
          .prepare = [](const Call&) { return Plan{copy_parts}; }};
}

Implementation pooling() {
  return {.name = "outputs.pool",
          .op = "max_pool",
          .attributes = {"kernel_shape"},
          .condition = [](const Call& call) -> std::string {
            return elements(call.output()) == elements(call.input(0)) ? needs_floats(call)
                                                                      : "needs a window of 1";
          },
          .prepare = [](const Call&) { return Plan{copy_parts}; }};
}

}  // namespace

TEMPER_PLUGIN(splitting(), pooling())
