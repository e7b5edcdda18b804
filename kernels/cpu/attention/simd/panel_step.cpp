// A panel of queries meets a block of keys: a product for the scores, their exponentials, and a product that
// adds the weighted values. Both products broadcast K or V from where it lies, and the softmax never leaves
// its lane.
#include "kernels/cpu/attention/simd/parts.h"
#include "kernels/cpu/matmul/simd/tile.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Calls body(first, Constant<rows>) for tiles that cover [0, count). Powers of two do for what is left.
template <int Vectors, class Body>
TEMPER_INLINE inline void for_panel_tiles(int64_t count, const Body& body) {
  constexpr int most = max_tile_rows(Vectors) < 8 ? max_tile_rows(Vectors) : 8;
  int64_t first = 0;
  for (; first + most <= count; first += most) body(first, Constant<most>{});
  const auto once = [&]<int Rows>(Constant<Rows> rows) TEMPER_INLINE {
    if constexpr (Rows < most) {
      if (first + Rows > count) return;
      body(first, rows);
      first += Rows;
    }
  };
  once(Constant<4>{});
  once(Constant<2>{});
  once(Constant<1>{});
}

// While a tile of keys is scored: the keys of the tile after the next, and its own values.
TEMPER_INLINE inline void prefetch_keys(const QueryPanel& panel, const PanelStep& step, int64_t first,
                                        int64_t count) {
  for (int64_t key = first; key < first + count; ++key) {
    for (int64_t at = 0; at < panel.head_size; at += line_floats)
      prefetch(step.k, (key + 2 * count) * step.k_stride + at);
    for (int64_t at = 0; at < panel.value_size; at += line_floats)
      prefetch_for_later(address_of(step.v, key * step.v_stride + at));
  }
}

// It raises `tops` to the scores too. A NaN need not get there: it reaches the total through its exponential.
template <int Vectors>
TEMPER_INLINE inline void score_keys(const QueryPanel& panel, const PanelStep& step, float* tops) {
  constexpr int64_t width = Vectors * lanes;
  for_panel_tiles<Vectors>(step.end - step.begin, [&]<int Rows>(int64_t key, Constant<Rows>) TEMPER_INLINE {
    Vec sums[Rows][Vectors] = {};
    RowsOfA<Rows> k(step.k + (step.begin + key) * step.k_stride, step.k_stride);
    if (step.prefetches) prefetch_keys(panel, step, step.begin + key, Rows);
    const float* q = panel.q;
    const float* const end = q + panel.head_size * width;
    for (const float* const stop = end - panel.head_size % 4 * width; q != stop; q += 4 * width) {
      TEMPER_UNROLL for (int i = 0; i < 4; ++i) add_outer_product(sums, k, i, q + i * width);
      k.advance(4);
    }
#pragma GCC unroll 1
    for (; q != end; q += width) {
      add_outer_product(sums, k, 0, q);
      k.advance(1);
    }
    float* const scores = opaque(panel.scores + key * width);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vec top = load(tops + v * lanes);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
        store(scores + r * width + v * lanes, sums[r][v]);
        top = max(sums[r][v], top);
      }
      store(tops + v * lanes, top);
    }
  });
}

bool adds_to_scores(const QueryPanel& panel, const PanelStep& step) {
  if (panel.strips == nullptr) return false;
  for (int64_t strip = step.begin / strip_keys; strip * strip_keys < step.end; ++strip) {
    if (panel.strips[strip].least != 0 || panel.strips[strip].greatest != 0) return true;
  }
  return false;
}

// Caps, masks and hides scores, and finds the tops again.
template <int Vectors>
TEMPER_INLINE inline void adjust_scores(const QueryPanel& panel, const PanelStep& step, float* tops) {
  constexpr int64_t width = Vectors * lanes;
  const bool is_masked = adds_to_scores(panel, step);
  if (panel.softcap == 0 && !is_masked && !step.is_edge) return;
  if (const float cap = panel.softcap; cap != 0) {
    float* const end = panel.scores + (step.end - step.begin) * width;
    for (float* score = panel.scores; score != end; score += lanes)
      store(score, soft_capped(load(score), cap));
  }
  if (is_masked) add_panel_mask(panel, step.begin, step.end);
  Vec greatest[Vectors];
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) greatest[v] = load(panel.tops + v * lanes);
  float* scores = panel.scores;
  for (auto key = static_cast<int32_t>(step.begin); key < step.end; ++key, scores += width) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vec score = load(scores + v * lanes);
      if (step.is_edge) {
        score = key >= load<Mask>(panel.begins + v * lanes) ? score : splat(-infinity);
        score = key < load<Mask>(panel.ends + v * lanes) ? score : splat(-infinity);
        store(scores + v * lanes, score);
      }
      greatest[v] = max(score, greatest[v]);
    }
  }
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) store(tops + v * lanes, greatest[v]);
}

// Turns the scores into weights. `corrections` make the earlier ones relative to the new tops.
template <int Vectors>
TEMPER_INLINE inline void weigh_keys(const QueryPanel& panel, int64_t keys, const float* tops,
                                     float* corrections) {
  constexpr int64_t width = Vectors * lanes;
  Vec shifts[Vectors];
  Vec totals[Vectors] = {};
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) shifts[v] = shift_for(load(tops + v * lanes));
  float* const end = panel.scores + keys * width;
  for (float* scores = panel.scores; scores != end; scores += width) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec weight = weight_of(load(scores + v * lanes), shifts[v]);
      store(scores + v * lanes, weight);
      totals[v] += weight;
    }
  }
  Vec all{};
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Vec correction = weight_of(load(panel.tops + v * lanes), shifts[v]);
    store(corrections + v * lanes, zero_if_nan(correction));
    store(panel.tops + v * lanes, load(tops + v * lanes));
    store(panel.totals + v * lanes, fma(load(panel.totals + v * lanes), correction, totals[v]));
    all += totals[v];
  }
  if (all_below(all, infinity)) return;
  for (float* weight = panel.scores; weight != end; weight += lanes) store(weight, zero_if_nan(load(weight)));
}

// A tile's rows are columns of V.
struct ColumnsOfV {
  const float* row;

  TEMPER_INLINE Vec broadcast(int column, int /*k*/) const { return splat(row[column]); }
};

template <int Vectors>
TEMPER_INLINE inline void add_values(const QueryPanel& panel, const PanelStep& step,
                                     const float* corrections) {
  constexpr int64_t width = Vectors * lanes;
  const float* const end = panel.scores + (step.end - step.begin) * width;
  for_panel_tiles<Vectors>(panel.value_size, [&]<int Rows>(int64_t column, Constant<Rows>) TEMPER_INLINE {
    Vec sums[Rows][Vectors] = {};
    const float* v_row = step.v + step.begin * step.v_stride + column;
#pragma GCC unroll 2
    for (const float* weights = panel.scores; weights != end; weights += width) {
      add_outer_product(sums, ColumnsOfV{v_row}, 0, weights);
      v_row = opaque(v_row + step.v_stride);
    }
    float* const to = opaque(panel.sums + column * width);
    if (!step.is_first) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Vec correction = load(corrections + v * lanes);
        TEMPER_UNROLL for (int r = 0; r < Rows; ++r)
            add_product(sums[r][v], load(to + r * width + v * lanes), correction);
      }
    }
    for_tile(sums, to, width, Full{}, [](Vec sum, float* place, Full) TEMPER_INLINE { store(place, sum); });
  });
}

template <int Vectors>
__attribute__((noinline)) void step_panel(const QueryPanel& given_panel, const PanelStep& given_step) {
  const QueryPanel panel = given_panel;
  const PanelStep step = given_step;
  alignas(Vec) float tops[Vectors * lanes];
  alignas(Vec) float corrections[Vectors * lanes];
  __builtin_memcpy(tops, panel.tops, sizeof tops);
  score_keys<Vectors>(panel, step, opaque(+tops));
  adjust_scores<Vectors>(given_panel, step, tops);
  weigh_keys<Vectors>(panel, step.end - step.begin, tops, corrections);
  add_values<Vectors>(panel, step, opaque(+corrections));
}

}  // namespace

void add_panel_keys(const QueryPanel& panel, const PanelStep& step) {
  with_constant<1, 2, 3, 4>(panel.vectors,
                            [&]<int Vectors>(Constant<Vectors>) { step_panel<Vectors>(panel, step); });
}

}  // namespace temper::cpu::TEMPER_ISA
