// The packed weights of an 8-bit product (see microkernels.h), and their passage over tiles of rows. The
// layout depends on no cache block, so plans with other blocks share it.
#pragma once

#include "kernels/cpu/quantized/epilogue.h"
#include "kernels/cpu/quantized/word_schedule.h"

namespace temper::cpu {

// Of the products and of the direct convolution, whose rows are output pixels.
struct ByteTileKnobs {
  int64_t mr;  // The tile: rows, and columns (a multiple of the lanes).
  int64_t nr;
  int64_t mc;  // The cache blocks: rows, and columns. 0 means all.
  int64_t nc;
  bool splits_columns;   // Threads take different columns first, and not different rows.
  bool streams_weights;  // They are prefetched, since they won't be in L2.
  int64_t small_mr = 0;  // The tile for small weights, if there is one.
  int64_t small_nr = 0;
};

// The order in which blocks of rows meet chunks of panels. The chunks are the inner loop, so that a block
// stays in cache. With several `parts`, each of those takes its share of the chunks over all the blocks.
class BlockOrder {
 public:
  struct Item {
    int64_t block;
    int64_t chunk;
  };

  BlockOrder(int64_t blocks, int64_t chunks, int64_t parts)
      : blocks_(blocks), chunks_(chunks), inner_(chunks % parts == 0 ? chunks / parts : 1) {}

  int64_t count() const { return blocks_ * chunks_; }
  Item operator[](int64_t number) const {
    const auto [outer, chunk] = divide(number, inner_);
    const auto [part, block] = divide(outer, blocks_);
    return {block, part * inner_ + chunk};
  }

 private:
  int64_t blocks_;
  int64_t chunks_;
  int64_t inner_;
};

struct PanelLayout {
  int64_t matrices;         // Of a batch, or the groups of a convolution.
  int64_t columns;          // Of each.
  int64_t words;            // Of a column.
  int64_t nr;               // The columns of a panel. The last of a matrix is only as wide as it must be.
  bool are_groups = false;  // They lie side by side in the output.
  int64_t group_inputs = 0;
  int64_t segments = 1;  // The words of a column fall into so many, of one length.
};

struct BytePanel {
  int64_t matrix;
  int64_t column;  // In its matrix.
  int64_t columns;
  int64_t width;    // The columns, in whole vectors.
  int64_t channel;  // Its first column in the output.
  int64_t offset;   // In words of the packed weights.
  FinishMicrokernel finish;
};

// Some panels over some tiles.
struct PanelTask {
  const uint32_t* packed;
  int64_t first_panel;
  int64_t end_panel;
  // While a panel passes, the next is prefetched, and `next_panel` during the last. If that is negative, the
  // weights are in L2 already, and `next_rows` are prefetched in their place.
  int64_t next_panel;
  std::span<const uint8_t> next_rows;
  const WindowSegment* segments;
  int64_t segment_count;
  const void* zeros;  // As in ByteRun.
  const PixelTile* tiles;
  int64_t tile_count;
  uint32_t* row_sums;  // Room for one for each row.
  SumPlace place;      // Of the first panel.
};

class BytePanels {
 public:
  BytePanels(const ByteProduct& product, const PanelLayout& layout, FinishKind finish,
             const ByteProductMicrokernels& tiles, const Microkernels& microkernels);

  int64_t count() const { return std::ssize(panels_); }
  const BytePanel& operator[](int64_t index) const { return panels_[index]; }
  int64_t packed_words() const { return packed_words_; }
  Shape form() const;  // Panels with the same one pack the same terms alike.

  // These two give false if the tiles are for small weights, and those are too large. `matrix_at` gives each
  // panel's whole matrix.
  bool pack(FunctionRef<PanelSource(int64_t matrix)> matrix_at, uint32_t* packed) const;

  // For filters of `filter_size` that follow each other. `order` has the place in a filter of each term, or a
  // negative number where a word is not full.
  bool pack_filters(const uint8_t* filters, int64_t filter_size, std::span<const int64_t> order,
                    uint32_t* packed) const;

  // Fills `column_terms`, and completes the place of a panel with them.
  SumPlace prepare(const BytePanel& panel, const uint32_t* packed, const ProductTerms& terms, SumPlace place,
                   ColumnTerms& column_terms) const;

  void run(const PanelTask& task, const ByteEpilogue& epilogue, const ProductTerms& terms) const;

 private:
  int64_t schedule_at(const BytePanel& panel) const {
    return panel.offset + (layout_.words + 1) * panel.width;
  }
  bool for_each_packed(uint32_t* packed, FunctionRef<void(const BytePanel&, uint32_t*)> fill) const;

  PanelLayout layout_;
  Sharing sharing_;
  uint8_t flip_;
  int64_t lanes_;
  const QuantizedMicrokernels* table_;
  const ByteProductMicrokernels* product_;
  std::vector<BytePanel> panels_;
  std::optional<WordSchedule> schedule_;
  int64_t schedule_words_ = 0;  // After each panel.
  int64_t packed_words_ = 0;
};

}  // namespace temper::cpu
