// A few queries meet a block of keys. Vectors run along the rows of K and V, which are read as they are
// stored, once for up to four queries.
#include "kernels/cpu/attention/simd/parts.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int decoded_together = 4;

// The sums of a tile of queries and keys are folded together, into the lanes of one vector.
template <int Queries, class Stored>
void decode_scores(const DecodingStep& given, int64_t first) {
  constexpr int tile_keys = lanes / (Queries == 3 ? 4 : Queries);
  const DecodingStep step = given;
  const int64_t keys = step.end - step.begin;
  const int64_t q_pitch = in_whole_vectors(step.head_size);
  const float* const q = step.q + first * q_pitch;
  const Stored* const k = static_cast<const Stored*>(step.k.data) + step.begin * step.k.stride;
  const int64_t ahead = first == 0 ? step.prefetch * step.k.stride : 0;
  for (int64_t key = 0; key < keys; key += tile_keys) {
    // Past the end, the last key stands in.
    const int64_t last = (keys - 1) * step.k.stride;
    Vec sums[lanes] = {};
    for_vectors<1>(step.head_size, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      Vec queries[Queries];
      TEMPER_UNROLL for (int r = 0; r < Queries; ++r) queries[r] = load(q + r * q_pitch + at);
      int64_t offset = opaque(key * step.k.stride);
      TEMPER_UNROLL for (int j = 0; j < tile_keys; ++j, offset += step.k.stride) {
        const Stored* const from = k + at + smaller(offset, last);
        prefetch(from, ahead);
        const Vec row = load_widened(from, piece);
        TEMPER_UNROLL for (int r = 0; r < Queries; ++r) add_product(sums[r * tile_keys + j], queries[r], row);
      }
    });
    float folded[lanes];
    store(folded, fold_each<Queries * tile_keys>(sums, [](Vec a, Vec b) { return a + b; }));
    TEMPER_UNROLL for (int r = 0; r < Queries; ++r) {
      __builtin_memcpy(step.scores + (first + r) * in_whole_vectors(keys) + key, folded + r * tile_keys,
                       tile_keys * sizeof(float));
    }
  }
}

// Turns one query's scores into weights, and gives what makes its earlier ones relative to its new top.
float decode_weights(const DecodingStep& step, int64_t query) {
  const int64_t keys = step.end - step.begin;
  float* const scores = step.scores + query * in_whole_vectors(keys);
  float* const end = scores + in_whole_vectors(keys);
  if (const float cap = step.softcap; cap != 0) {
    for (float* score = scores; score != end; score += lanes) store(score, soft_capped(load(score), cap));
  }
  if (step.mask.rows != nullptr) {
    with_mask_type(step.mask.dtype, [&]<class Stored>() TEMPER_INLINE {
      const Stored* const mask = static_cast<const Stored*>(step.mask.rows[query]) + step.begin;
      for_vectors<1>(keys, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        store(scores + at, load(scores + at) + load_widened(mask + at, piece));
      });
    });
  }
  if (const int64_t rest = keys % lanes; rest != 0)
    store(end - lanes, within(Partial{rest}, load(end - lanes), splat(-infinity)));

  const Vec old_top = splat(step.tops[query]);
  Vec tops = old_top;
  for (const float* score = scores; score != end; score += lanes) tops = max(load(score), tops);
  const float top = max_lanes(tops);
  const Vec shift = shift_for(splat(top));
  Vec totals{};
  for (float* score = scores; score != end; score += lanes) {
    const Vec weight = weight_of(load(score), shift);
    store(score, zero_if_nan(weight));
    totals += weight;
  }
  const Vec correction = weight_of(old_top, shift);
  step.tops[query] = top;
  step.totals[query] = step.totals[query] * correction[0] + sum_lanes(totals);
  return zero_if_nan(correction)[0];
}

template <int Queries, class Stored>
void decode_values(const DecodingStep& given, int64_t first, const float* corrections) {
  constexpr int widest = registers >= 32 || Queries <= 2 ? 4 : 2;
  const DecodingStep step = given;
  const int64_t keys = step.end - step.begin;
  const int64_t pitch = in_whole_vectors(keys);
  const float* const weights = step.scores + first * pitch;
  const int64_t ahead = first == 0 ? step.prefetch * step.v.stride : 0;
  const auto add_columns = [&]<int Vectors>(int64_t at, Constant<Vectors>, auto piece) TEMPER_INLINE {
    Vec sums[Queries][Vectors] = {};
    const Stored* v = static_cast<const Stored*>(step.v.data) + step.begin * step.v.stride + at;
    for (int64_t key = 0; key < keys; ++key, v += step.v.stride) {
      Vec row[Vectors];
      TEMPER_UNROLL for (int c = 0; c < Vectors; ++c) {
        if (c * lanes * sizeof(Stored) % (line_floats * sizeof(float)) == 0) prefetch(v + c * lanes, ahead);
        row[c] = load_widened(v + c * lanes, piece);
      }
      TEMPER_UNROLL for (int r = 0; r < Queries; ++r) {
        const Vec weight = splat(weights[r * pitch + key]);
        TEMPER_UNROLL for (int c = 0; c < Vectors; ++c) add_product(sums[r][c], weight, row[c]);
      }
    }
    TEMPER_UNROLL for (int r = 0; r < Queries; ++r) {
      float* const to = step.sums + (first + r) * in_whole_vectors(step.value_size) + at;
      TEMPER_UNROLL for (int c = 0; c < Vectors; ++c)
          store(to + c * lanes, fma(load(to + c * lanes), splat(corrections[r]), sums[r][c]));
    }
  };
  int64_t at = 0;
  for (; at + widest * lanes <= step.value_size; at += widest * lanes)
    add_columns(at, Constant<widest>{}, Full{});
  for_vector_groups<widest / 2>(step.value_size - at,
                                [&](int64_t more, auto vectors, auto piece)
                                    TEMPER_INLINE { add_columns(at + more, vectors, piece); });
}

}  // namespace

void decode_keys(const DecodingStep& step) {
  for (int64_t first = 0; first < step.queries; first += decoded_together) {
    with_constant<1, 2, 3, decoded_together>(step.queries - first, [&]<int Queries>(Constant<Queries>) {
      with_float_type(step.k.dtype, [&]<class Stored>() {
        decode_scores<Queries, Stored>(step, first);
        float corrections[Queries];
        for (int r = 0; r < Queries; ++r) corrections[r] = decode_weights(step, first + r);
        decode_values<Queries, Stored>(step, first, corrections);
      });
    });
  }
}

}  // namespace temper::cpu::TEMPER_ISA
