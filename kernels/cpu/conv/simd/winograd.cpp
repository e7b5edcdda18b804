// The two ends of Winograd's convolution: windows of the input become positions, and the positions' sums
// become outputs. A vector holds channels of one pixel, so neither shuffles.
#include "kernels/cpu/conv/simd/winograd_fused.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

alignas(64) constexpr float winograd_padding[max_winograd_channels] = {};

TEMPER_INLINE inline bool is_in_span(int at, TileSpan span) { return at >= span.begin && at < span.end; }

// Where each pixel of a tile's window has its channels. Those in the padding lead to zeros.
template <class Form>
struct TileWindow {
  static constexpr int n = Form::positions;

  TEMPER_INLINE TileWindow(const WinogradBlock& block, const WinogradTile& tile) {
    const auto [rows, columns] = tile.inputs;
    const uintptr_t step = block.x_stride * sizeof(float);
    for (int r = 0; r < n; ++r) {
      uintptr_t at = address_of(block.x, (tile.x + r * block.x_row) * block.x_stride);
      TEMPER_UNROLL for (int c = 0; c < n; ++c, at = opaque(at + step)) pixels[r][c] = at;
    }
    const uintptr_t zeros = address_of(winograd_padding, 0);
    if (rows.end - rows.begin == n && columns.end - columns.begin == n) return;
    for (int i = 0; i < n; ++i) {
      if (!is_in_span(i, rows)) TEMPER_UNROLL for (int c = 0; c < n; ++c) pixels[i][c] = zeros;
      if (!is_in_span(i, columns)) TEMPER_UNROLL for (int r = 0; r < n; ++r) pixels[r][i] = zeros;
    }
  }

  TEMPER_INLINE const float* at(int row, int column) const {
    return reinterpret_cast<const float*>(pixels[row][column]);  // NOLINT(performance-no-int-to-ptr)
  }

  uintptr_t pixels[n][n];
};

// Where a tile's slot is within each position, in floats.
template <class Form>
struct TileSlots {
  TEMPER_INLINE TileSlots(const WinogradTile& tile, int64_t slot_floats) {
    TEMPER_UNROLL for (int i = 0; i < position_kinds * position_kinds; ++i) offsets[i] =
        tile.slots[i / position_kinds][i % position_kinds] * slot_floats;
  }

  TEMPER_INLINE int64_t of(int row, int column) const {
    return offsets[kind_of_position<Form>(row) * position_kinds + kind_of_position<Form>(column)];
  }

  int64_t offsets[position_kinds * position_kinds];
};

template <class Form>
void transform_windows(const WinogradBlock& block) {
  constexpr int n = Form::positions;
  const int64_t position_stride = block.slots * winograd_line;
  for (const WinogradTile* tile = block.tiles; tile != block.tiles + block.tile_count; ++tile) {
    const TileWindow<Form> window(block, *tile);
    const TileSlots<Form> slots(*tile, winograd_line);
    for_vectors<1>(block.channels, [&](int64_t channel, int /*way*/, auto piece) TEMPER_INLINE {
      const TileWindow<Form>* const pixels = opaque(&window);
      float* to = block.inputs + (channel & -winograd_line) / winograd_line * n * n * position_stride +
                  (channel & (winograd_line - 1));
      Vec half[n][n];
      TEMPER_UNROLL for (int c = 0; c < n; ++c) {
        Vec column[n];
        TEMPER_UNROLL for (int r = 0; r < n; ++r) column[r] = piece.load(pixels->at(r, c) + channel);
        Form::input(column, half[c]);
      }
      TEMPER_UNROLL for (int r = 0; r < n; ++r) {
        Vec row[n];
        Vec transformed[n];
        TEMPER_UNROLL for (int c = 0; c < n; ++c) row[c] = half[c][r];
        Form::input(row, transformed);
        TEMPER_UNROLL for (int c = 0; c < n; ++c, to = opaque(to + position_stride))
            store(to + slots.of(r, c), transformed[c]);
      }
    });
  }
}

// The transforms mix all the pixels of a window, so one that is not finite would spoil the whole tile. Such a
// tile is computed again by the definition.
template <class Form>
__attribute__((noinline)) void convolve_tile(const WinogradBlock& block, const WinogradTile& tile,
                                             const float* filters, int64_t width,
                                             Vec (*outputs)[Form::outputs]) {
  const TileWindow<Form> window(block, tile);
  for (int r = 0; r < Form::outputs; ++r) {
    Vec sums[Form::outputs] = {};
    for (int tap = 0; tap < 9; ++tap) {
      for (int64_t channel = 0; channel < block.channels; ++channel) {
        const Vec weight = load(filters + channel * width * 9 + tap * lanes);
        TEMPER_UNROLL for (int c = 0; c < Form::outputs; ++c) sums[c] =
            fma(weight, splat(window.at(r + tap / 3, c + tap % 3)[channel]), sums[c]);
      }
    }
    TEMPER_UNROLL for (int c = 0; c < Form::outputs; ++c) outputs[r][c] = sums[c];
  }
}

template <int Size, class Piece>
TEMPER_INLINE inline void finish_winograd_tile(const Vec (&values)[Size][Size], const WinogradTile& tile,
                                               const WinogradOutput& output, int64_t column, Piece piece) {
  const Epilogue& epilogue = output.epilogue;
  const Vec bias = epilogue.bias == nullptr ? Vec{} : piece.load(epilogue.bias + column);
  const Vec low = splat(epilogue.low);
  const Vec high = splat(epilogue.high);
  const auto [rows, columns] = tile.outputs;
  TEMPER_UNROLL for (int r = 0; r < Size; ++r) {
    if (!is_in_span(r, rows)) continue;
    int64_t at = (tile.y + r * output.row) * output.stride + column;
    TEMPER_UNROLL for (int c = 0; c < Size; ++c, at = opaque(at + output.stride)) {
      if (!is_in_span(c, columns)) continue;
      Vec value = values[r][c] + (output.accumulates ? piece.load(output.y + at) : bias);
      if (epilogue.residual != nullptr) value += piece.load(epilogue.residual + at);
      piece.store(output.y + at, min(high, max(low, value)));
    }
  }
}

template <class Form>
void transform_sums(const WinogradBlock& block, const WinogradPanel& panel, const WinogradOutput& given) {
  constexpr int n = Form::positions;
  constexpr int m = Form::outputs;
  const WinogradOutput output = given;
  const int64_t width = vectors_of(panel) * lanes;
  const int64_t position_stride = block.slots * width;
  for (int position = 0; position < n * n; ++position) {
    if (block.counts[kind_of_position<Form>(position / n)][kind_of_position<Form>(position % n)] ==
        block.tile_count)
      continue;
    for (int64_t at = -width; at < 0; at += lanes)
      store(panel.sums + (position + 1) * position_stride + at, Vec{});
  }
  for (const WinogradTile* tile = block.tiles; tile != block.tiles + block.tile_count; ++tile) {
    const TileSlots<Form> slots(*tile, width);
    for (int64_t column = 0; column < panel.columns; column += lanes) {
      const float* from = panel.sums + column;
      Vec half[n][m];
      TEMPER_UNROLL for (int r = 0; r < n; ++r) {
        Vec row[n];
        TEMPER_UNROLL for (int c = 0; c < n; ++c, from = opaque(from + position_stride)) row[c] =
            load(from + slots.of(r, c));
        Form::output(row, half[r]);
      }
      Vec values[m][m];
      Vec total{};
      TEMPER_UNROLL for (int c = 0; c < m; ++c) {
        Vec sums[n];
        Vec results[m];
        TEMPER_UNROLL for (int r = 0; r < n; ++r) sums[r] = half[r][c];
        Form::output(sums, results);
        TEMPER_UNROLL for (int r = 0; r < m; ++r) values[r][c] = results[r];
        TEMPER_UNROLL for (int r = 1; r < m; ++r) results[0] += results[r];
        total += results[0];
      }
      if (__builtin_expect(panel.by_definition || !all_below(total * 0, 1), 0)) {
        Vec again[m][m];
        convolve_tile<Form>(block, *tile, panel.filters + column * 9, width, again);
        TEMPER_UNROLL for (int i = 0; i < m * m; ++i) values[i / m][i % m] = again[i / m][i % m];
      }
      column + lanes <= panel.columns
          ? finish_winograd_tile(values, *tile, output, column, Full{})
          : finish_winograd_tile(values, *tile, output, column, Partial{panel.columns - column});
    }
  }
}

template <class Form>
void transform_filters(const float* filters, int64_t vectors, float* transformed) {
  const int64_t position_stride = vectors * lanes;
  for (int row = 0; row < Form::positions; ++row, transformed += Form::positions * position_stride) {
    with_filter_row<Form>(row, [&](const auto filter_row) TEMPER_INLINE {
      for (int64_t i = 0; i < vectors; ++i) {
        filter_row.transform(filters + i * winograd_filter_floats,
                             [&](int position, Vec value) TEMPER_INLINE {
                               store(transformed + position * position_stride + i * lanes, value);
                             });
      }
    });
  }
}

template <class Form>
constexpr WinogradForm winograd_form() {
  return {.outputs = Form::outputs,
          .positions = Form::positions,
          .transform_filters = transform_filters<Form>,
          .transform_inputs = transform_windows<Form>,
          .multiply = multiply_block<Form>,
          .transform_sums = transform_sums<Form>};
}

template <class Form>
constexpr WinogradForm fused_winograd_form() {
  WinogradForm form = winograd_form<Form>();
  if constexpr (registers >= 32 && lanes == winograd_line) {
    form.transform_inputs = [](const WinogradBlock& block) {
      transform_windows<Form>(block), interleave_slots<Form>(block);
    };
    form.multiply = multiply_block_fused<Form>;
  }
  return form;
}

}  // namespace

extern constinit const WinogradMicrokernels winograd_microkernels{
    winograd_vectors, winograd_form<WinogradF2>(), winograd_form<WinogradF4>(),
    fused_winograd_form<WinogradF4>()};

}  // namespace temper::cpu::TEMPER_ISA
