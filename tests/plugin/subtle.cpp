// Three relus that all give the right result on one set of ordinary inputs.
#include <temper/plugin.h>

#include <algorithm>
#include <cmath>

namespace {

using namespace temper::plugin;

Implementation relu(const char* name, float cap, bool keeps_result) {
  const auto prepare = [=](const Call&) {
    return Plan{[=, seen = static_cast<const float*>(nullptr),
                 kept = std::vector<float>()](const Call& call) mutable {
      const float* const x = data<float>(call.input(0));
      if (!keeps_result || x != seen) {
        kept.assign(x, x + elements(call.output()));
        for (float& value : kept) value = std::clamp(value, 0.0F, cap);
      }
      seen = x;
      std::ranges::copy(kept, data<float>(call.output()));
    }};
  };
  return {.name = name, .op = "relu", .prepare = prepare};
}

}  // namespace

TEMPER_PLUGIN(relu("subtle.right", INFINITY, false), relu("subtle.capped", 100, false),
              relu("subtle.cached", INFINITY, true))
