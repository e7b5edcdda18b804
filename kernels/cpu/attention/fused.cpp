#include "kernels/cpu/attention/fused.h"

#include <algorithm>
#include <new>

#include "core/system/processor.h"

namespace temper::cpu {
namespace {

// Keys that a mask lowers by this much wait for the others. Masks use -10,000, the least float or -inf.
constexpr float far_down = -1000;

// A score that is this far below the top has a weight of 0 in f32.
constexpr float vanishing_gap = 105;

}  // namespace

// One thread's work on one head of K and V.
class FusedAttention::Worker {
 public:
  // What a thread knows of the head that it worked on last, since its next panel is mostly on that too.
  struct HeadMemo {
    int64_t number = -1;
    int64_t read_up_to = 0;
    std::optional<float> largest_key;  // NaN unless all the keys and values are finite.
  };

  // Says which rows of the mask the strips that follow it are of.
  struct MaskSummary {
    const void* first_row = nullptr;
    const void* last_row = nullptr;
    int64_t rows = 0;

    bool operator==(const MaskSummary&) const = default;
  };

  Worker(const FusedAttention& kernel, const Tensors& tensors, int64_t slot, int64_t head)
      : kernel_(kernel),
        shape_(kernel.shape_),
        own_(*kernel.own_),
        tensors_(tensors),
        slot_(slot),
        head_(shape_, tensors, head),
        memo_(*std::launder(reinterpret_cast<HeadMemo*>(kernel.memo_.in(tensors, slot)))) {
    if (kernel.knobs_.packs) {
      head_.k = packed(head_.k, shape_.sizes.head_size, kernel.packed_k_);
      head_.v = packed(head_.v, shape_.sizes.value_size, kernel.packed_v_);
    }
    if (memo_.number != head) memo_ = {head, 0, std::nullopt};
  }

  // The workspace holds nothing of use when a call starts.
  static void start_slot(const FusedAttention& kernel, const Tensors& tensors, int64_t slot) {
    new (kernel.memo_.in(tensors, slot)) HeadMemo;
    for (int64_t i = 0; i < kernel.summaries_; ++i)
      new (kernel.mask_summaries_.in(tensors, slot) + i * kernel.summary_floats_) MaskSummary;
  }

  // At an edge, a weight of 0 multiplies values that its query does not see, and they may not be finite. A
  // query by itself has no edge.
  void run_panel(int64_t number) {
    const int64_t vectors = ceil_div(kernel_.rows_, kernel_.lanes_);
    const int64_t first = part_start(vectors, kernel_.panels_, number) * kernel_.lanes_;
    const int64_t end =
        std::min(kernel_.rows_, part_start(vectors, kernel_.panels_, number + 1) * kernel_.lanes_);
    if (run_queries(number, first, end - first) || !shape_.visibility.is_causal) return;
    for (int64_t row = first; row < end; ++row) run_queries(number, row, 1);
  }

 private:
  // The keys that any query of the head sees.
  KeyRange keys_in_use() const {
    return {shape_.keys_seen(0, head_.valid).begin,
            shape_.keys_seen(shape_.sizes.queries - 1, head_.valid).end};
  }

  StoredRows packed(StoredRows rows, int64_t columns, const Workspace::Part& part) const {
    float* const to = part.in(tensors_, slot_);
    const int64_t pitch = round_up(columns, kernel_.lanes_);
    if (const auto [begin, end] = keys_in_use(); memo_.number != head_.number && begin < end && columns > 0) {
      rows.data =
          static_cast<const std::byte*>(rows.data) + begin * rows.stride * attention_bytes(rows.dtype);
      own_.widen_rows(rows, end - begin, columns, 1, to + begin * pitch);
    }
    return {to, pitch, DType::f32};
  }

  // False if a result may be wrong, since a sum is not finite.
  bool run_queries(int64_t panel_number, int64_t first, int64_t count) {
    const int64_t vectors = ceil_div(count, kernel_.lanes_);
    const int64_t width = vectors * kernel_.lanes_;
    const QueryRows rows(shape_, tensors_, head_, first, count, width);
    alignas(cache_line_bytes) std::array<float, max_panel_queries> tops;
    alignas(cache_line_bytes) std::array<float, max_panel_queries> totals;
    const QueryPanel panel{.vectors = vectors,
                           .head_size = shape_.sizes.head_size,
                           .value_size = shape_.sizes.value_size,
                           .softcap = static_cast<float>(shape_.scoring.softcap),
                           .q = kernel_.q_.in(tensors_, slot_),
                           .scores = kernel_.scores_.in(tensors_, slot_),
                           .sums = kernel_.sums_.in(tensors_, slot_),
                           .tops = tops.data(),
                           .totals = totals.data(),
                           .mask = {rows.mask.data(), shape_.mask ? shape_.mask->dtype : DType::f32},
                           .strips = shape_.mask ? strips_of(panel_number, rows) : nullptr,
                           .begins = rows.begins.data(),
                           .ends = rows.ends.data()};
    own_.panel.load_queries(panel, {rows.q.data(), shape_.q.dtype}, static_cast<float>(shape_.scoring.scale));
    has_sums_ = false;
    shape_.mask ? add_masked_keys(panel, rows) : add_keys(panel, rows, rows.seen_by_any());
    if (!has_sums_) std::fill_n(panel.sums, panel.value_size * width, 0.0F);
    for (int64_t row = 0; row < width; ++row)
      totals[row] = rows.final_factor(row, totals[row], shape_.scoring);
    return own_.panel.store_results(panel, totals.data(), rows.y.data(), shape_.y.dtype, count);
  }

  // Heads mostly share a mask, so a thread keeps what it has found out about it.
  const MaskStrip* strips_of(int64_t panel_number, const QueryRows& rows) const {
    float* const place = kernel_.mask_summaries_.in(tensors_, slot_) +
                         (kernel_.summaries_ > 1 ? panel_number : 0) * kernel_.summary_floats_;
    MaskSummary& kept = *std::launder(reinterpret_cast<MaskSummary*>(place));
    auto* const strips = reinterpret_cast<MaskStrip*>(place + sizeof(MaskSummary) / float_bytes);
    if (const MaskSummary wanted{rows.mask[0], rows.mask[rows.count - 1], rows.count}; kept != wanted) {
      std::array<const void*, max_panel_queries> distinct;
      const auto end = std::unique_copy(rows.mask.begin(), rows.mask.begin() + rows.count, distinct.begin());
      own_.panel.summarize_mask({distinct.data(), shape_.mask->dtype}, end - distinct.begin(),
                                shape_.sizes.keys, strips);
      kept = wanted;
    }
    return strips;
  }

  void add_keys(const QueryPanel& panel, const QueryRows& rows, KeyRange keys) {
    const KeyRange inner = rows.seen_by_all();
    for (int64_t begin = keys.begin; begin < keys.end; begin += kernel_.knobs_.keys) {
      const int64_t end = std::min(begin + kernel_.knobs_.keys, keys.end);
      own_.panel.add_keys(panel, {.k = static_cast<const float*>(head_.k.data),
                                  .k_stride = panel.head_size > 0 ? head_.k.stride : 0,
                                  .v = static_cast<const float*>(head_.v.data),
                                  .v_stride = head_.v.stride,
                                  .begin = begin,
                                  .end = end,
                                  .is_first = !has_sums_,
                                  .is_edge = begin < inner.begin || end > inner.end,
                                  .prefetches = kernel_.knobs_.prefetches && end > memo_.read_up_to});
      has_sums_ = true;
      memo_.read_up_to = std::max(memo_.read_up_to, end);
    }
  }

  // Adds each run of strips whose greatest mask value is wanted. False if that leaves some out.
  template <class Wanted>
  bool add_strips(const QueryPanel& panel, const QueryRows& rows, const Wanted& is_wanted) {
    const KeyRange seen = rows.seen_by_any();
    int64_t begin = seen.begin;
    for (int64_t strip = begin / strip_keys; strip * strip_keys < seen.end; ++strip) {
      if (is_wanted(panel.strips[strip].greatest)) continue;
      add_keys(panel, rows, {begin, strip * strip_keys});
      begin = (strip + 1) * strip_keys;
    }
    add_keys(panel, rows, {begin, seen.end});
    return begin == seen.begin;
  }

  void add_masked_keys(const QueryPanel& panel, const QueryRows& rows) {
    if (add_strips(panel, rows, [](float added) { return added > far_down; })) return;
    const float bound = score_bound(panel);
    const float least_top = *std::min_element(panel.tops, panel.tops + rows.count);
    add_strips(panel, rows, [&](float added) {
      const bool vanishes =
          bound < HUGE_VALF && (added == -HUGE_VALF || least_top - (added + bound) > vanishing_gap);
      return added <= far_down && !vanishes;
    });
  }

  // No score is larger before it is masked. It is NaN or infinite unless the queries, keys and values are all
  // finite.
  float score_bound(const QueryPanel& panel) {
    if (!memo_.largest_key) {
      const auto largest = [&, keys = keys_in_use()](StoredRows rows, int64_t columns) {
        return columns == 0 ? 0
                            : own_.largest(static_cast<const float*>(rows.data) + keys.begin * rows.stride,
                                           rows.stride, keys.end - keys.begin, columns);
      };
      memo_.largest_key = largest(head_.k, panel.head_size) + 0 * largest(head_.v, panel.value_size);
    }
    constexpr float for_rounding = 1.01F;
    return for_rounding * static_cast<float>(panel.head_size) * *memo_.largest_key *
           own_.largest(panel.q, 0, 1, panel.head_size * panel.vectors * kernel_.lanes_);
  }

  const FusedAttention& kernel_;
  const AttentionShape& shape_;
  const AttentionMicrokernels& own_;
  const Tensors& tensors_;
  int64_t slot_;
  KeyHead head_;
  HeadMemo& memo_;
  bool has_sums_ = false;
};

FusedAttention::FusedAttention(const AttentionShape& shape, const FusedAttentionKnobs& knobs,
                               const Microkernels& microkernels)
    : shape_(shape),
      knobs_(knobs),
      own_(&microkernels.of<AttentionMicrokernels>()),
      lanes_(microkernels.lanes) {
  const auto& [batch, heads, kv_heads, queries, keys, head_size, value_size] = shape.sizes;
  if (batch == 0 || heads == 0 || queries == 0 || value_size == 0) return;
  knobs_.packs = knobs.packs || shape.k.dtype != DType::f32;
  knobs_.prefetches = knobs.prefetches && !knobs_.packs;
  rows_ = shape.sizes.group() * queries;
  panels_ = ceil_div(rows_, knobs.vectors * lanes_);

  const int64_t threads = knobs.sharing.threads;
  const int64_t width = ceil_div(ceil_div(rows_, lanes_), panels_) * lanes_;
  memo_ = workspace_.add(sizeof(Worker::HeadMemo) / float_bytes, threads);
  q_ = workspace_.add(head_size * width, threads);
  scores_ = workspace_.add(std::min(keys, knobs.keys) * width, threads);
  sums_ = workspace_.add(value_size * width, threads);
  if (knobs_.packs) {
    packed_k_ = workspace_.add(keys * round_up(head_size, lanes_), threads);
    packed_v_ = workspace_.add(keys * round_up(value_size, lanes_), threads);
  }
  if (shape.mask) {
    // One for each panel only if they differ, and other heads can use them.
    summaries_ = shape.mask->row != 0 && shape.mask->head == 0 ? panels_ : 1;
    summary_floats_ =
        (sizeof(Worker::MaskSummary) + ceil_div(keys, strip_keys) * sizeof(MaskStrip)) / float_bytes;
    mask_summaries_ = workspace_.add(summaries_ * summary_floats_, threads);
  }
}

void FusedAttention::operator()(const Tensors& tensors) const {
  std::array<bool, max_threads> has_started{};
  parallel_for(knobs_.sharing, shape_.sizes.batch * shape_.sizes.kv_heads * panels_, [&](Range range) {
    if (!std::exchange(has_started[range.slot], true)) Worker::start_slot(*this, tensors, range.slot);
    for (int64_t item = range.begin; item < range.end;) {
      auto [head, turn] = divide(item, panels_);
      Worker worker(*this, tensors, range.slot, head);
      // Under a causal mask later panels take longer. Taken from both ends in turn, any run is a fair share.
      for (; turn < panels_ && item < range.end; ++turn, ++item)
        worker.run_panel(turn % 2 == 0 ? turn / 2 : panels_ - 1 - turn / 2);
    }
  });
}

}  // namespace temper::cpu
