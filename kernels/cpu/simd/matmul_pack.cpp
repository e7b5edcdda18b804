#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

const float* words(StridedMatrix matrix) { return static_cast<const float*>(matrix.data); }

TEMPER_INLINE inline void transpose_4x4(const float* from, int64_t from_stride, float* to,
                                        int64_t to_stride) {
  Quad rows[4];
  TEMPER_UNROLL for (int r = 0; r < 4; ++r) rows[r] = load<Quad>(from + r * from_stride);
  const Quad low01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Quad low23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Quad high23 = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  store(to, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  store(to + to_stride, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  store(to + 2 * to_stride, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  store(to + 3 * to_stride, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

// Takes K in stretches short enough that the panel's part stays in L1 until all the lines have been through.
// A last group of fewer than four lines overlaps the group before it.
void transpose(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel) {
  constexpr int64_t stretch = 64;
  for (int64_t start = 0; start < depth; start += stretch) {
    for (int64_t next = 0; next < lines; next += 4) {
      const int64_t line = smaller(next, lines - 4);
      for (int64_t k = start; k < smaller(start + stretch, depth); k += 4) {
        transpose_4x4(words(from) + line * from.line_stride + k, from.line_stride, panel + k * width + line,
                      width);
      }
    }
  }
}

}  // namespace

void matmul_pack(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel) {
  for (int64_t k = 0; lines < width && k < depth; ++k) store(panel + (k + 1) * width - lanes, Vec{});

  int64_t done = 0;
  if (from.line_stride == 1) {
    for (; done < depth; ++done) {
      for_vectors<1>(lines, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        piece.store(panel + done * width + at, piece.load(words(from) + done * from.depth_stride + at));
      });
    }
  } else if (lines >= 4) {
    done = depth - depth % 4;
    transpose(from, lines, done, width, panel);
  }
  for (int64_t k = done; k < depth; ++k) {
    for (int64_t line = 0; line < lines; ++line) {
      panel[k * width + line] = words(from)[line * from.line_stride + k * from.depth_stride];
    }
  }
}

}  // namespace temper::cpu::TEMPER_ISA
