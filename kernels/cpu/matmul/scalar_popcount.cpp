#include "kernels/cpu/matmul/scalar_popcount.h"

#include <cstring>

namespace temper::cpu {
namespace {

#if TEMPER_X86
__attribute__((target("popcnt")))
#endif
void count_column(const uint32_t* x, const uint32_t* w, const MatmulShape& shape, float* y) {
  const int64_t words = shape.k;
  for (int64_t row = 0; row < shape.m; ++row, x += words) {
    int64_t different = words % 2 == 0 ? 0 : __builtin_popcount(x[words - 1] ^ w[words - 1]);
#pragma GCC unroll 4
    for (int64_t k = 0; k < words / 2; ++k) {
      uint64_t left = 0;
      uint64_t right = 0;
      std::memcpy(&left, x + 2 * k, sizeof left);
      std::memcpy(&right, w + 2 * k, sizeof right);
      different += __builtin_popcountll(left ^ right);
    }
    y[row * shape.n] = static_cast<float>(32 * words - 2 * different);
  }
}

}  // namespace

void ScalarPopcount::operator()(const Tensors& tensors) const {
  parallel_for(sharing, shape.n, [&](Range columns) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      count_column(static_cast<const uint32_t*>(tensors.inputs[0]),
                   static_cast<const uint32_t*>(tensors.inputs[1]) + column * shape.k, shape,
                   static_cast<float*>(tensors.y) + column);
    }
  });
}

}  // namespace temper::cpu
