// Attention in tiles, as in FlashAttention-2 (Dao, 2023), on the ordinary cores. A team has `each_rows` rows.
// In a step, each member scores `each_keys` keys for them, and then adds all the step's keys to its own
// columns.
//
// Shared memory has the rows of Q, the step's weights, and its keys, which their values then replace. A head
// that is longer than `depth` passes through in pieces.
namespace temper {

constexpr int run = 4;  // Floats in a read of shared memory. Each line there is padded by as many.
constexpr int each_runs = tile_columns / (lanes * run);
constexpr bool holds_queries = head_size <= depth;

template <int Start, int Length>
DEVICE float* slot(int line, int column) {
  return reinterpret_cast<float*>(shared_memory()) + Start + line * (Length + run) + column;
}
constexpr int weights_start = tile_rows * (depth + run);
constexpr int keys_start = weights_start + tile_rows * (tile_keys + run);

// Copies `Length` columns from `first` on, of `Lines` lines that have `size` of them. line_at(line) is null
// for a line that does not exist.
template <int Start, int Lines, int Length, int Width, class LineAt>
DEVICE void stage(Index first, Index size, LineAt line_at) {
  constexpr int together = 4;
  constexpr int pieces = Lines * Length / Width;
  ROLLED for (int piece = thread_index(); piece < pieces; piece += together * threads) {
    decltype(load<Width>(line_at(0))) held[together];
    UNROLL for (int i = 0; i < together; ++i) {
      const int at = smaller(piece + i * threads, pieces - 1) * Width;
      const auto* const line = line_at(at / Length);
      const Index column = first + at % Length;
      const bool exists = line != nullptr && column < size;
      held[i] = load_if<Width>(exists, exists ? line + column : line);
    }
    UNROLL for (int i = 0; i < together; ++i) {
      const int at = (piece + i * threads) * Width;
      if (at < pieces * Width)
        store(slot<Start, Length>(at / Length, at % Length), converted_pack<float>(held[i]));
    }
  }
}

DEVICE int own_row(int i) { return team() + i * teams; }
DEVICE int own_key(int j) { return member() + j * lanes; }
DEVICE int own_column(int c) { return (member() + c * lanes) * run; }

DEVICE void stage_queries(const Arguments& arguments, const Work& work, Index first) {
  stage<0, tile_rows, depth, q_width>(first, head_size,
                                      [&](int line) { return work.q(arguments, work.row(arguments, line)); });
}

using Scores = float[each_rows][each_keys];
using Sums = Pack<float, run>[each_rows][each_runs];

DEVICE void add_products(Scores& scores) {
  ROLLED for (int column = 0; column < depth; column += run) {
    Pack<float, run> k[each_keys];
    UNROLL for (int j = 0; j < each_keys; ++j) k[j] = load<run>(slot<keys_start, depth>(own_key(j), column));
    UNROLL for (int i = 0; i < each_rows; ++i) {
      const Pack<float, run> q = load<run>(slot<0, depth>(own_row(i), column));
      UNROLL for (int j = 0; j < run * each_keys; ++j) scores[i][j % each_keys] +=
          q[j / each_keys] * k[j % each_keys][j / each_keys];
    }
  }
}

DEVICE void multiply_keys(const Arguments& arguments, const Work& work, Index first_key, Scores& scores) {
  const auto key_at = [&](int line) {
    return first_key + line < work.keys.end ? work.k(arguments, first_key + line) : nullptr;
  };
  for (Index first = 0; first < larger<Index>(head_size, 1); first += depth) {
    if constexpr (!holds_queries) stage_queries(arguments, work, first);
    stage<keys_start, tile_keys, depth, kv_width>(first, head_size, key_at);
    barrier();
    add_products(scores);
    barrier();
  }
}

// Each member keeps the total of its own keys.
DEVICE void leave_weights(const Arguments& arguments, const Work& work, Index first_key, Scores& scores,
                          SoftmaxState (&states)[each_rows], Sums& sums) {
  float tops[each_rows];
  UNROLL for (int i = 0; i < each_rows; ++i) {
    const Row row = work.row(arguments, own_row(i));
    tops[i] = states[i].top;
    UNROLL for (int j = 0; j < each_keys; ++j) {
      scores[i][j] = work.score(arguments, row, first_key + own_key(j), scores[i][j]);
      tops[i] = Highest::join(tops[i], scores[i][j]);
    }
  }
  join_in_team<Highest, true>(tops);
  UNROLL for (int i = 0; i < each_rows; ++i) {
    const float scale = rescaling(states[i].top, tops[i]);
    states[i] = {tops[i], states[i].total * scale};
    UNROLL for (int c = 0; c < each_runs * run; ++c) sums[i][c / run][c % run] *= scale;
    UNROLL for (int j = 0; j < each_keys; ++j) {
      store(slot<weights_start, tile_keys>(own_row(i), own_key(j)),
            Pack<float, 1>{add_key(states[i], scores[i][j])});
    }
  }
}

// A weight of 0 would not hide a NaN in the value of a key that a row doesn't see. So at the edge of a causal
// mask, `is_seen(i, key)` leaves those out.
template <class IsSeen>
DEVICE void add_values(Sums& sums, IsSeen is_seen) {
  ROLLED for (int first = 0; first < tile_keys; first += run) {
    Pack<float, run> weights[each_rows];
    UNROLL for (int i = 0; i < each_rows; ++i) weights[i] =
        load<run>(slot<weights_start, tile_keys>(own_row(i), first));
    UNROLL for (int j = 0; j < run; ++j) {
      UNROLL for (int c = 0; c < each_runs; ++c) {
        const Pack<float, run> v = load<run>(slot<keys_start, tile_columns>(first + j, own_column(c)));
        UNROLL for (int i = 0; i < each_rows * run; ++i) {
          float& sum = sums[i / run][c][i % run];
          sum = is_seen(i / run, first + j) ? sum + weights[i / run][j] * v[i % run] : sum;
          settle(sum);
        }
      }
    }
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  wait_for_inputs();
  const Work work(arguments, block);
  SoftmaxState states[each_rows];
  UNROLL for (SoftmaxState& state : states) state = {-infinity(), 0};
  Sums sums = {};
  if constexpr (holds_queries) stage_queries(arguments, work, 0);

  ROLLED for (Index first_key = work.keys.begin; first_key < work.keys.end; first_key += tile_keys) {
    Scores scores = {};
    multiply_keys(arguments, work, first_key, scores);
    stage<keys_start, tile_keys, tile_columns, kv_width>(work.first_column, value_size, [&](int line) {
      return first_key + line < work.keys.end ? work.v(arguments, first_key + line) : nullptr;
    });
    leave_weights(arguments, work, first_key, scores, states, sums);
    barrier();
    [[maybe_unused]] const Index last_key = smaller<Index>(first_key + tile_keys, work.keys.end) - 1;
    if (!is_causal || (work.seen_by_all.has(first_key) && work.seen_by_all.has(last_key))) {
      add_values(sums, [](int /*i*/, int /*key*/) { return true; });
    } else {
      Keys seen[each_rows];
      UNROLL for (int i = 0; i < each_rows; ++i) seen[i] = work.row(arguments, own_row(i)).seen;
      add_values(sums, [&](int i, int key) { return seen[i].has(first_key + key); });
    }
    barrier();
  }

  float totals[each_rows];
  UNROLL for (int i = 0; i < each_rows; ++i) totals[i] = states[i].total;
  join_in_team<Total, true>(totals);
  constexpr int width = width_dividing(value_size, run);
  UNROLL for (int i = 0; i < each_rows; ++i) {
    const Row row = work.row(arguments, own_row(i));
    UNROLL for (int c = 0; c < each_runs * run; c += width) {
      Share<width> share{{states[i].top, totals[i]}, {}};
      UNROLL for (int j = 0; j < width; ++j) share.sums[j] = sums[i][c / run][c % run + j];
      work.conclude(arguments, row, work.first_column + own_column(c / run) + c % run, share);
    }
  }
}

}  // namespace temper
