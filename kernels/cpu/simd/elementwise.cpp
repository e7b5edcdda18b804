#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// `value(offset, piece)` computes one vector of the row.
template <int Unroll, class Value>
TEMPER_INLINE inline void write_row(float* y, int64_t length, bool bypass_cache, const Value& value) {
  int64_t done = 0;
  if (bypass_cache) {
    // Only whole cache lines go past the cache: a line written both ways would be read back from memory.
    const auto past_line = static_cast<int64_t>(reinterpret_cast<uintptr_t>(y) / sizeof(float) % line_floats);
    done = smaller(length, (line_floats - past_line) % line_floats);
    for (int64_t at = 0; at < done; at += lanes) {
      const Partial piece{smaller(lanes, done - at)};
      piece.store(y + at, value(at, piece));
    }
    for (; done + line_floats <= length; done += line_floats) {
      TEMPER_UNROLL for (int64_t at = 0; at < line_floats; at += lanes) {
        store_past_cache(y + done + at, value(done + at, Full{}));
      }
    }
  }
  for_vectors<Unroll>(length - done, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
    piece.store(y + done + at, value(done + at, piece));
  });
}

// `Repeated` is the input that has one value for each row, or -1.
template <int Unroll, int Repeated, class Apply>
void rows(const ElementwiseBlock block, Apply apply) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const a = block.inputs[0].data + row * block.inputs[0].row_stride;
    const float* const b = block.inputs[1].data + row * block.inputs[1].row_stride;
    const Vec repeated = splat(Repeated == 0 ? *a : *b);
    write_row<Unroll>(block.y + row * block.columns, block.columns, block.bypass_cache,
                      [&](int64_t at, auto piece) TEMPER_INLINE {
                        return apply(Repeated == 0 ? repeated : piece.load(a + at),
                                     Repeated == 1 ? repeated : piece.load(b + at));
                      });
  }
  if (block.bypass_cache) finish_stores_past_cache();
}

template <Vec (*Apply)(Vec)>
void unary(const ElementwiseBlock& block) {
  const auto apply = [](Vec x, Vec /*same*/) TEMPER_INLINE { return Apply(x); };
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) { rows<Unroll, -1>(block, apply); });
}

template <class Apply>
void binary(const ElementwiseBlock& block, Apply apply) {
  const int repeated = block.inputs[0].repeats ? 0 : (block.inputs[1].repeats ? 1 : -1);
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) {
    with_constant<0, 1, -1>(repeated,
                            [&]<int Repeated>(Constant<Repeated>) { rows<Unroll, Repeated>(block, apply); });
  });
}

}  // namespace

void elementwise(const ElementwiseBlock& block) {
  switch (block.function) {
    case Function::add:
      return binary(block, [](Vec a, Vec b) { return a + b; });
    case Function::mul:
      return binary(block, [](Vec a, Vec b) { return a * b; });
    case Function::relu:
      return unary<relu>(block);
    case Function::gelu:
      return unary<gelu>(block);
    case Function::gelu_tanh:
      return unary<gelu_tanh>(block);
  }
}

}  // namespace temper::cpu::TEMPER_ISA
