// Attention for a few rows, whose time goes on reading the keys and the values once, straight into registers.
// A team's members share a head's columns. Each team takes `items` keys of a step, with a softmax of its own,
// and the teams are joined at the end.
namespace temper {

constexpr int key_packs = larger(ceil_div<int>(head_size, lanes* kv_width), 1);
constexpr int value_packs = tile_columns / (lanes * kv_width);

using Floats = Pack<float, kv_width>;
using Stored = Pack<StoredKV, kv_width>;

DEVICE Index own_column(int pack) { return (member() + pack * lanes) * kv_width; }

DEVICE float* team_sums(int which, int row, int column) {
  return reinterpret_cast<float*>(shared_memory()) + (which * tile_rows + row) * tile_columns + column;
}
DEVICE SoftmaxState* team_state(int which, int row) {
  return reinterpret_cast<SoftmaxState*>(team_sums(teams, 0, 0)) + which * tile_rows + row;
}

// A thread's columns of one row.
struct OwnRow {
  Row row;
  Floats q[key_packs];
  SoftmaxState state;
  Floats sums[value_packs];
};

DEVICE OwnRow start_row(const Arguments& arguments, const Work& work, int number) {
  constexpr int width = smaller(q_width, kv_width);
  OwnRow own{work.row(arguments, number), {}, {-infinity(), 0}, {}};
  UNROLL for (int i = 0; i < key_packs * kv_width; i += width) {
    const Index column = own_column(i / kv_width) + i % kv_width;
    const auto q =
        converted_pack<float>(load_if<width>(column < head_size, work.q(arguments, own.row) + column));
    UNROLL for (int j = 0; j < width; ++j) own.q[i / kv_width][i % kv_width + j] = q[j];
  }
  return own;
}

DEVICE void add_keys(const Arguments& arguments, const Work& work, Index first_key,
                     const Stored (&k)[items][key_packs], const Stored (&v)[items][value_packs],
                     OwnRow& own) {
  float scores[items] = {};
  UNROLL for (int i = 0; i < items * key_packs; ++i) {
    const Floats key = converted_pack<float>(k[i / key_packs][i % key_packs]);
    UNROLL for (int j = 0; j < kv_width; ++j) scores[i / key_packs] += own.q[i % key_packs][j] * key[j];
  }
  join_in_team<Total, true>(scores);
  float top = own.state.top;
  UNROLL for (int i = 0; i < items; ++i) {
    scores[i] = work.score(arguments, own.row, first_key + i * teams, scores[i]);
    top = Highest::join(top, scores[i]);
  }
  const float scale = rescaling(own.state.top, top);
  own.state = {top, own.state.total * scale};
  UNROLL for (int i = 0; i < value_packs * kv_width; ++i) own.sums[i / kv_width][i % kv_width] *= scale;
  UNROLL for (int i = 0; i < items; ++i) {
    const float weight = add_key(own.state, scores[i]);
    if (!own.row.seen.has(first_key + i * teams)) continue;  // Its value may be a NaN.
    UNROLL for (int pack = 0; pack < value_packs; ++pack) {
      const Floats value = converted_pack<float>(v[i][pack]);
      UNROLL for (int j = 0; j < kv_width; ++j) own.sums[pack][j] += weight * value[j];
    }
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  wait_for_inputs();
  const Work work(arguments, block);
  OwnRow rows[tile_rows];
  UNROLL for (int i = 0; i < tile_rows; ++i) rows[i] = start_row(arguments, work, i);

  ROLLED for (Index step = work.keys.begin; step < work.keys.end; step += tile_keys) {
    Stored k[items][key_packs];
    Stored v[items][value_packs];
    UNROLL for (int i = 0; i < items; ++i) {
      // A key past the end repeats the last, and no row sees it.
      const Index key = smaller<Index>(step + team() + i * teams, work.keys.end - 1);
      UNROLL for (int j = 0; j < key_packs; ++j) k[i][j] =
          load_if<kv_width>(own_column(j) < head_size, work.k(arguments, key) + own_column(j));
      UNROLL for (int j = 0; j < value_packs; ++j) v[i][j] =
          load_if<kv_width>(own_column(j) < value_size, work.v(arguments, key) + own_column(j));
    }
    UNROLL for (OwnRow& own : rows) add_keys(arguments, work, step + team(), k, v, own);
  }

  UNROLL for (int i = 0; i < tile_rows; ++i) {
    UNROLL for (int j = 0; j < value_packs; ++j) store(team_sums(team(), i, own_column(j)), rows[i].sums[j]);
    if (member() == 0) store(team_state(team(), i), Pack<SoftmaxState, 1>{rows[i].state});
  }
  barrier();
  ROLLED for (int at = thread_index(); at < tile_rows * tile_columns; at += threads) {
    const int row = at / tile_columns;
    const int column = at % tile_columns;
    work.conclude(arguments, work.row(arguments, row), column,
                  join_shares<1>(
                      teams, [&](int which) { return team_state(which, row); },
                      [&](int which) { return team_sums(which, row, column); }));
  }
}

}  // namespace temper
