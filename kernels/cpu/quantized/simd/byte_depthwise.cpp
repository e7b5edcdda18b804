// The depthwise convolution of bytes, with a channel in each lane.
//
// The terms of a lane's word are three or four rows of a window. The input rows are interleaved so once, into
// L1, and then serve every tap along the row.
#include "kernels/cpu/quantized/simd/byte_products.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Gives the end of what it wrote: [pixels][the product's parts][vectors].
template <int Parts, int Vectors, int Rows>
__attribute__((noinline)) uint32_t* interleave_pixels(const ByteRows& input, int64_t pixels, int64_t channels,
                                                      uint8_t flip, uint32_t* to) {
  // Swapping the middle rows puts the words in the order of the panels.
  constexpr int order[] = {0, Parts == 1 ? 1 : 2, Parts == 1 ? 2 : 1, 3};
  const uint8_t* rows[terms_in_word] = {};
  int64_t strides[Rows];
  TEMPER_UNROLL for (int i = 0; i < Rows; ++i) {
    rows[i] = input.rows[order[i]];
    strides[i] = input.strides[order[i]];
  }
  const Bits flips = in_every_byte(flip) >> 8 * (terms_in_word - Rows);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, to += Parts * Vectors * lanes) {
    Bits words[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) words[v] =
        words_of_rows<Rows>(rows, v * lanes, v + 1 < Vectors ? lanes : channels - v * lanes);
    if (flip != 0) {
      TEMPER_UNROLL for (Bits& word : words) word ^= flips;
    }
    TEMPER_UNROLL for (int i = 0; i < Parts * Vectors; ++i)
        store(to + i * lanes,
              Parts == 1 ? words[i % Vectors] : unsigned_byte_pairs(words[i % Vectors], i / Vectors));
    if (pixel + 1 == pixels) continue;
    TEMPER_UNROLL for (int i = 0; i < Rows; ++i) rows[i] += strides[i];
  }
  return to;
}

// `weights_of(tap, vector)` gives a word for each channel.
template <class Product, int Pixels, int Vectors, class Weights>
TEMPER_INLINE inline void add_windows(Bits (&sums)[Pixels][Vectors], const DepthwiseByteRun& run,
                                      const uint32_t* window, const Weights& weights_of) {
  constexpr int64_t pixel_words = Product::parts * Vectors * lanes;
  const int64_t taps = run.taps;
  const int64_t tap_words = run.dilation * pixel_words;
  const int64_t step_words = run.stride * pixel_words;
  const int64_t row_words = (run.before + run.inside + run.after) * pixel_words;
  for (int64_t row = 0, number = 0; row < run.input_count; ++row, window += row_words) {
    for (int64_t tap = 0; tap < taps; ++tap, ++number) {
      const uint32_t* const x = window + tap * tap_words;
      TEMPER_UNROLL for (int i = 0; i < Product::parts * Vectors; ++i) {
        const Bits w = Product::w_part(weights_of(number, i % Vectors), i / Vectors);
        TEMPER_UNROLL for (int p = 0; p < Pixels; ++p)
            Product::add(sums[p][i % Vectors], load<Bits>(x + p * step_words + i * lanes), w);
      }
    }
  }
}

template <class Product, int Vectors>
void depthwise_byte_row(const DepthwiseByteRun& run) {
  constexpr int pixels = registers > 16 || Vectors <= 2 ? max_depthwise_byte_pixels : 2;
  constexpr int64_t width = Vectors * lanes;
  constexpr int64_t finished_together = 16;

  const ByteRows padding{{run.padding, run.padding, run.padding, run.padding}, {}};
  uint32_t* to = run.scratch;
  for (const ByteRows* input = run.inputs; input != run.inputs + run.input_count; ++input) {
    const auto interleave = [&](const ByteRows& rows, int64_t count) TEMPER_INLINE {
      if (count == 0) return;
      to =
          input->rows[3] == nullptr
              ? interleave_pixels<Product::parts, Vectors, 3>(rows, count, run.place.columns, run.x_flip, to)
              : interleave_pixels<Product::parts, Vectors, 4>(rows, count, run.place.columns, run.x_flip, to);
    };
    interleave(padding, run.before);
    interleave(*input, run.inside);
    interleave(padding, run.after);
  }

  const ColumnTerms& terms = *run.place.column_terms;
  for (int64_t first = 0; first < run.outputs; first += finished_together) {
    const int64_t count = smaller(finished_together, run.outputs - first);
    alignas(byte_lanes) uint32_t stored[finished_together * width];
    for (int64_t pixel = 0; pixel < count; pixel += pixels) {
      const uint32_t* const window = run.scratch + (first + pixel) * run.stride * Product::parts * width;
      Bits sums[pixels][Vectors] = {};
      if (run.has_zero_points) {
        add_windows<Product>(sums, run, window, [](int64_t, int) TEMPER_INLINE { return in_every_byte(1); });
        TEMPER_UNROLL for (int i = 0; i < pixels * Vectors; ++i) sums[i / Vectors][i % Vectors] *=
            -load<Bits>(terms.zero_points + i % Vectors * lanes);
        TEMPER_UNROLL for (int i = 0; i < pixels * Vectors; ++i) sums[i / Vectors][i % Vectors] +=
            load<Bits>(terms.starts + i % Vectors * lanes);
      } else {
        TEMPER_UNROLL for (int i = 0; i < pixels * Vectors; ++i) sums[i / Vectors][i % Vectors] =
            load<Bits>(terms.starts + i % Vectors * lanes);
      }
      add_windows<Product>(sums, run, window, [&](int64_t tap, int v) TEMPER_INLINE {
        return load<Bits>(run.weights + tap * width + v * lanes);
      });
      TEMPER_UNROLL for (int i = 0; i < pixels * Vectors; ++i)
          store(stored + pixel * width + i * lanes, sums[i / Vectors][i % Vectors]);
    }
    run.finish(run.place, stored, run.first_output + first, count, 1);
  }
}

template <class Product>
void depthwise_byte_run(const DepthwiseByteRun& run) {
  with_constant<1, 2, 3, 4>((run.place.columns + lanes - 1) / lanes, [&]<int Vectors>(Constant<Vectors>) {
    depthwise_byte_row<Product, Vectors>(run);
  });
}

}  // namespace

void depthwise_by_pairs(const DepthwiseByteRun& run) { depthwise_byte_run<PairProduct>(run); }
#if TEMPER_HAS_EXTENSIONS
void depthwise_by_vnni(const DepthwiseByteRun& run) { depthwise_byte_run<VnniProduct>(run); }
#endif

}  // namespace temper::cpu::TEMPER_ISA
