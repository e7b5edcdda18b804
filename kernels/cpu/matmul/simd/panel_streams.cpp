// A row or two times packed panels. A tile would read one panel at a time, with too few sums in flight, and
// memory is fastest with several streams. So each stream has its own share of the panels, which it reads as
// one long run.
#include "kernels/cpu/matmul/microkernels.h"
#include "kernels/cpu/simd/narrow_types.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Steps [first, end) of K, for one panel of each stream. The streams are `apart` panels apart.
template <class Stored, int Rows, int Vectors, int Streams>
TEMPER_INLINE inline void add_streamed_panels(const PanelStreams& work, int64_t panel, int64_t apart,
                                              int64_t first, int64_t end) {
  constexpr int64_t width = Vectors * lanes;
  constexpr int64_t line = line_floats * sizeof(float) / sizeof(Stored);
  const MatmulBlock& block = work.block;
  const int64_t ahead = work.prefetch_bytes / static_cast<int64_t>(sizeof(Stored));
  const Stored* streams[Streams];
  TEMPER_UNROLL for (int s = 0; s < Streams; ++s) streams[s] =
      static_cast<const Stored*>(work.panels) + ((panel + s * apart) * block.depth + first) * width;
  const auto* const a = static_cast<const float*>(block.a.data);
  const int64_t a_stride = block.a.line_stride;

  Vec sums[Rows][Streams][Vectors] = {};
#pragma GCC unroll 1
  for (int64_t k = first; k < end; ++k) {
    Vec factors[Rows];
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) factors[r] = splat(a[r * a_stride + k]);
    TEMPER_UNROLL for (int s = 0; s < Streams; ++s) {
      if (ahead != 0) {
        TEMPER_UNROLL for (int64_t at = 0; at < width; at += line) prefetch(streams[s], ahead + at);
      }
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Vec b = load_widened(streams[s] + v * lanes, Full{});
        TEMPER_UNROLL for (int r = 0; r < Rows; ++r) sums[r][s][v] = fma(factors[r], b, sums[r][s][v]);
      }
      streams[s] = opaque(streams[s] + width);
    }
  }

  const bool rectifies = work.rectify && end == block.depth;
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    float* const y = block.y + r * block.y_stride;
    const float* const start = first > 0 ? y : block.bias;
    TEMPER_UNROLL for (int i = 0; i < Streams * Vectors; ++i) {
      const int64_t column = (panel + i / Vectors * apart) * width + i % Vectors * lanes;
      Vec sum = sums[r][i / Vectors][i % Vectors];
      if (start != nullptr) sum += load(start + column);
      store(y + column, rectifies ? max(Vec{}, sum) : sum);
    }
  }
}

template <class Stored, int Rows, int Vectors>
int64_t stream_panels_of(const PanelStreams& given) {
  constexpr int room = (registers - Rows - 1) / (Rows * Vectors);
  constexpr int streams = room >= 4 ? 4 : room >= 2 ? 2 : 1;
  const PanelStreams work = given;
  const int64_t depth = work.block.depth;
  const int64_t stretch = depth <= longest_tile_sum ? depth : longest_tile_sum / 2;
  const int64_t share = work.block.columns / (streams * Vectors * lanes);
  for (int64_t panel = 0; panel < share; ++panel) {
    for (int64_t step = 0; step < depth; step += stretch)
      add_streamed_panels<Stored, Rows, Vectors, streams>(work, panel, share, step,
                                                          smaller(step + stretch, depth));
  }
  return share * streams * Vectors * lanes;
}

}  // namespace

int64_t matmul_stream_panels(const PanelStreams& work) {
  return with_constant<1, max_panel_stream_rows>(work.block.rows, [&]<int Rows>(Constant<Rows>) {
    return with_constant<1, 2, 3, max_tile_vectors>(work.width / lanes, [&]<int Vectors>(Constant<Vectors>) {
      if (work.dtype == DType::f16) return stream_panels_of<Half, Rows, Vectors>(work);
      if (work.dtype == DType::bf16) return stream_panels_of<Brain, Rows, Vectors>(work);
      return work.dtype == DType::f32 ? stream_panels_of<float, Rows, Vectors>(work) : 0;
    });
  });
}

}  // namespace temper::cpu::TEMPER_ISA
