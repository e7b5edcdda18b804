#include "kernels/cpu/injective/microkernels.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Two products, and not a + w (b - a), so that equal infinities stay infinite.
void resize_row(const ResizeBlock& given) {
  const ResizeBlock block = given;
  const float* row = block.upper;
  if (block.lower != nullptr) {
    for_vectors<2>(block.width, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      piece.store(block.scratch + at, piece.load(block.upper + at) * (1 - block.weight) +
                                          piece.load(block.lower + at) * block.weight);
    });
    row = block.scratch;
  }
  for (int64_t i = 0; i < block.outputs; ++i) {
    const Blend blend = block.columns[i];
    block.y[i] = blend.weight == 0 ? row[blend.first]
                                   : row[blend.first] * (1 - blend.weight) + row[blend.second] * blend.weight;
  }
}

}  // namespace

constexpr ResizeMicrokernels injective_microkernels{resize_row};
extern constinit const FamilyTable injective_table(injective_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
