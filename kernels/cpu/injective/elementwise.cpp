#include "kernels/cpu/injective/elementwise.h"

#include <algorithm>

namespace temper::cpu {

Elementwise::Elementwise(const Program& program, ChainKnobs knobs, Sharing sharing,
                         const Microkernels& microkernels)
    : chain_(program, microkernels, knobs),
      sharing_(sharing),
      elements_(product(program.shape)),
      element_bytes_(size_of(program.output)) {}

void Elementwise::operator()(const Tensors& tensors) const {
  constexpr int64_t step = 64;  // Tasks meet on cache lines.
  const int64_t elements = tensors.extent(0, elements_);
  parallel_for(sharing_, ceil_div(elements, step), [&](Range range) {
    const int64_t at = range.begin * step;
    chain_.run(tensors.inputs, nullptr, at, std::min(elements, range.end * step) - at,
               static_cast<std::byte*>(tensors.y) + at * element_bytes_);
  });
}

}  // namespace temper::cpu
