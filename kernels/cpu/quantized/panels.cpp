#include "kernels/cpu/quantized/panels.h"

#include <algorithm>
#include <atomic>

namespace temper::cpu {

BytePanels::BytePanels(const ByteProduct& product, const PanelLayout& layout, FinishKind finish,
                       const ByteProductMicrokernels& tiles, const Microkernels& microkernels)
    : layout_(layout),
      sharing_(product.sharing),
      flip_(product.w_flip()),
      lanes_(microkernels.lanes),
      table_(&microkernels.of<QuantizedMicrokernels>()),
      product_(&tiles) {
  if (tiles.group_words != nullptr) {
    schedule_.emplace(tiles, layout.words, layout.segments);
    schedule_words_ = round_up(ceil_div(schedule_->bytes(), terms_in_word), lanes_);
  }
  for (int64_t matrix = 0; matrix < layout.matrices && layout.columns > 0; ++matrix) {
    for (int64_t column = 0; column < layout.columns; column += layout.nr) {
      const int64_t columns = std::min(layout.nr, layout.columns - column);
      panels_.push_back({matrix, column, columns, round_up(columns, lanes_),
                         (layout.are_groups ? matrix * layout.columns : 0) + column, packed_words_,
                         table_->finisher(finish, columns)});
      packed_words_ += (layout.words + 1) * panels_.back().width + schedule_words_;
    }
  }
}

Shape BytePanels::form() const {
  return {layout_.matrices,
          layout_.columns,
          layout_.words,
          layout_.nr,
          lanes_,
          product_->x_bytes,
          schedule_ ? layout_.segments : 0};
}

bool BytePanels::for_each_packed(uint32_t* packed,
                                 FunctionRef<void(const BytePanel&, uint32_t*)> fill) const {
  std::atomic<bool> fits = true;
  std::atomic<int64_t> saving = 0;
  parallel_for(sharing_, count(), [&](Range range) {
    for (const BytePanel& panel : std::span(panels_).subspan(range.begin, range.end - range.begin)) {
      if (!fits) return;
      uint32_t* const words = packed + panel.offset + panel.width;
      fill(panel, words);
      product_->seal_panel(packed + panel.offset, panel.width, layout_.words);
      if (!schedule_) continue;
      std::fill_n(packed + schedule_at(panel), schedule_words_, 0);
      const std::optional<int64_t> saved = schedule_->write(words, panel.width, packed + schedule_at(panel));
      if (!saved) fits = false;
      saving += saved.value_or(0);
    }
  });
  return fits && saving >= 0;
}

bool BytePanels::pack(FunctionRef<PanelSource(int64_t)> matrix_at, uint32_t* packed) const {
  return for_each_packed(packed, [&](const BytePanel& panel, uint32_t* words) {
    if (layout_.words == 0) return;
    PanelSource source = matrix_at(panel.matrix);
    source.data += panel.column * source.column_stride;
    source.columns = panel.columns;
    source.flip = flip_;
    table_->fill_panel(source, panel.width, words);
  });
}

bool BytePanels::pack_filters(const uint8_t* filters, int64_t filter_size, std::span<const int64_t> order,
                              uint32_t* packed) const {
  return for_each_packed(packed, [&, flip = flip_](const BytePanel& panel, uint32_t* words) {
    std::fill_n(words, layout_.words * panel.width, 0);
    const int64_t columns = panel.columns;
    for (int64_t term = 0; term < std::ssize(order); ++term) {
      if (order[term] < 0) continue;
      const uint8_t* const from = filters + panel.channel * filter_size + order[term];
      uint8_t* const to =
          reinterpret_cast<uint8_t*>(words + term / terms_in_word * panel.width) + term % terms_in_word;
      for (int64_t column = 0; column < columns; ++column)
        to[column * terms_in_word] = from[column * filter_size] ^ flip;
    }
  });
}

SumPlace BytePanels::prepare(const BytePanel& panel, const uint32_t* packed, const ProductTerms& terms,
                             SumPlace place, ColumnTerms& column_terms) const {
  table_->prepare_columns(terms.columns, packed + panel.offset, panel.channel, panel.columns, column_terms);
  place.columns = panel.columns;
  place.column_terms = &column_terms;
  place.terms = &terms.finish;
  return place;
}

void BytePanels::run(const PanelTask& task, const ByteEpilogue& epilogue, const ProductTerms& terms) const {
  ColumnTerms column_terms;
  const WindowSegment no_segment{};
  // Steps that are skipped prefetch nothing, and are few.
  const int64_t steps =
      std::max<int64_t>(layout_.words * task.tile_count * (task.zeros != nullptr ? 7 : 8) / 8, 1);
  std::span<const uint8_t> rows_left = task.next_rows;
  ByteRun run{.segments = layout_.words == 0 ? &no_segment : task.segments,
              .segment_count = layout_.words == 0 ? 0 : task.segment_count,
              .zeros = reinterpret_cast<uintptr_t>(task.zeros),
              .row_sums = terms.has_w_zero_points ? task.row_sums : nullptr};
  for (int64_t i = task.first_panel; i < task.end_panel; ++i) {
    const BytePanel& panel = panels_[i];
    run.channel = panel.matrix * layout_.group_inputs;
    if (run.row_sums != nullptr && (i == task.first_panel || panel.column == 0))
      product_->sum_rows(run, task.tiles);
    run.weights = task.packed + panel.offset + panel.width;
    run.schedule = reinterpret_cast<const ScheduleEntry*>(task.packed + schedule_at(panel));
    run.finish = panel.finish;
    run.place =
        prepare(panel, task.packed, terms,
                epilogue.moved(task.place, panel.channel - panels_[task.first_panel].channel), column_terms);
    std::span<const uint8_t> ahead;
    if (task.next_panel >= 0) {
      const BytePanel& next = panels_[i + 1 < task.end_panel ? i + 1 : task.next_panel];
      ahead = std::span(reinterpret_cast<const uint8_t*>(task.packed + next.offset),
                        ((layout_.words + 1) * next.width + schedule_words_) * terms_in_word);
    } else {
      ahead = rows_left.first(rows_left.size() / (task.end_panel - i));
      rows_left = rows_left.subspan(ahead.size());
    }
    // A prefetch from nowhere would walk the page tables in every step.
    run.ahead =
        ahead.empty() ? reinterpret_cast<uintptr_t>(run.weights) : reinterpret_cast<uintptr_t>(ahead.data());
    run.ahead_step = std::min(ceil_div(std::ssize(ahead), steps),
                              task.next_panel >= 0 ? panel.width * terms_in_word : cache_line_bytes / 2);
    const auto& microkernels = product_->tiles[panel.width / lanes_];
    for (const PixelTile* tile = task.tiles; tile->rows != 0;) tile = microkernels[tile->rows](run, tile);
  }
}

}  // namespace temper::cpu
