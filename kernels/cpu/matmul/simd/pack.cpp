#include "kernels/cpu/matmul/microkernels.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

const float* words(StridedMatrix matrix) { return static_cast<const float*>(matrix.data); }

// In each quad, `Run` lanes from one vector and then from the other, starting at lane `First`.
template <int First, int Run>
constexpr int interleaved(int lane) {
  const int pair = lane % 4 / Run;
  return lane / 4 * 4 + First + pair / 2 + lane % Run + pair % 2 * static_cast<int>(lanes);
}

// Four steps of K, of a vector of lines or of four.
template <int Lines>
TEMPER_INLINE inline void transpose_block(const float* from, int64_t from_stride, float* to,
                                          int64_t to_stride) {
  Vec rows[4];
  TEMPER_UNROLL for (int r = 0; r < 4; ++r) rows[r] =
      load_quads(from + r * from_stride, Lines == 4 ? 0 : 4 * from_stride);
  const Vec low01 = shuffle<interleaved<0, 1>>(rows[0], rows[1]);
  const Vec high01 = shuffle<interleaved<2, 1>>(rows[0], rows[1]);
  const Vec low23 = shuffle<interleaved<0, 1>>(rows[2], rows[3]);
  const Vec high23 = shuffle<interleaved<2, 1>>(rows[2], rows[3]);
  const Vec steps[4] = {shuffle<interleaved<0, 2>>(low01, low23), shuffle<interleaved<2, 2>>(low01, low23),
                        shuffle<interleaved<0, 2>>(high01, high23),
                        shuffle<interleaved<2, 2>>(high01, high23)};
  TEMPER_UNROLL for (int k = 0; k < 4; ++k) {
    if constexpr (Lines == 4) {
      store(to + k * to_stride, __builtin_shufflevector(steps[k], steps[k], 0, 1, 2, 3));
    } else {
      store(to + k * to_stride, steps[k]);
    }
  }
}

// Takes K in stretches short enough that the panel's part stays in L1 until all the lines have been through.
// A last group that would be short of lines overlaps the group before it.
template <int Lines>
void transpose(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel) {
  constexpr int64_t stretch = 64;
  for (int64_t start = 0; start < depth; start += stretch) {
    const int64_t end = smaller(start + stretch, depth);
    for (int64_t next = 0; next < lines; next += Lines) {
      const int64_t line = smaller(next, lines - Lines);
      for (int64_t k = start; k < end; k += 4) {
        transpose_block<Lines>(words(from) + line * from.line_stride + k, from.line_stride,
                               panel + k * width + line, width);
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
      for_vectors<4>(lines, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        piece.store(panel + done * width + at, piece.load(words(from) + done * from.depth_stride + at));
      });
    }
  } else if (lines >= 4) {
    done = depth - depth % 4;
    with_constant<lanes, 4>(smaller(lines, lanes), [&]<int Lines>(Constant<Lines>) {
      transpose<Lines>(from, lines, done, width, panel);
    });
  }
  for (int64_t k = done; k < depth; ++k) {
    for (int64_t line = 0; line < lines; ++line) {
      panel[k * width + line] = words(from)[line * from.line_stride + k * from.depth_stride];
    }
  }
}

}  // namespace temper::cpu::TEMPER_ISA
