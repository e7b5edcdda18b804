// What a block of attention works on. The heads that share keys are taken together, so that the keys are read
// once for all of them: a row is one query of one head of that `group`, and the heads run fastest. A block
// has `tile_rows` rows, `tile_columns` columns of V, and one part of the keys that any of those rows sees.
namespace temper {

struct Keys {
  Index begin;
  Index end;

  DEVICE bool has(Index key) const { return key >= begin && key < end; }
};

// As AttentionShape::keys_seen.
DEVICE Keys keys_seen(const Arguments& arguments, Index query, Index valid) {
  if constexpr (!is_causal) return {0, valid};
  const auto keys = static_cast<long long>(valid);
  const long long own =
      static_cast<long long>(query) + (bottom_right ? keys - static_cast<long long>(arguments.queries) : 0);
  const long long end = smaller(larger(own + 1, 0LL), keys);
  const long long begin = left_window < 0 ? 0 : smaller(larger(own - left_window, 0LL), end);
  return {static_cast<Index>(begin), static_cast<Index>(end)};
}

DEVICE Index valid_keys(const Arguments& arguments, Index entry) {
  if constexpr (!has_lengths) return arguments.keys;
  const long long length = load<1>(static_cast<const Length*>(arguments.input[inputs - 1]) + entry)[0];
  return static_cast<Index>(smaller<long long>(larger(length, 0LL), arguments.keys));
}

struct Row {
  Index head;
  Index query;
  Keys seen;
  bool exists;  // One past the end repeats the last, since its threads must come to the same barriers.
};

struct Work {
  Index entry;
  Index kv_head;
  Index first_row;
  Index first_column;
  Index part;
  Index valid;
  Keys keys;
  Keys seen_by_all;

  // The last rows come first, since under a causal mask they take longest. A part is whole steps.
  DEVICE Work(const Arguments& arguments, Index block) {
    constexpr Index column_tiles = ceil_div<Index>(value_size, tile_columns);
    const Index tile = block / column_tiles / parts;
    const Index head = tile / arguments.row_tiles;
    entry = head / kv_heads;
    kv_head = head % kv_heads;
    first_row = (arguments.row_tiles - 1 - tile % arguments.row_tiles) * tile_rows;
    first_column = block % column_tiles * tile_columns;
    part = block / column_tiles % parts;
    valid = valid_keys(arguments, entry);
    const Keys first = row(arguments, 0).seen;
    const Keys last = row(arguments, tile_rows - 1).seen;
    const Index share = ceil_div<Index>(last.end - first.begin, parts * tile_keys) * tile_keys;
    keys = {first.begin + part * share, smaller(first.begin + (part + 1) * share, last.end)};
    seen_by_all = {last.begin, first.end};
  }

  DEVICE Row row(const Arguments& arguments, int number) const {
    const Index rows = arguments.queries * group;
    const Index at = smaller<Index>(first_row + number, rows - 1);
    return {kv_head * group + at % group, at / group, keys_seen(arguments, at / group, valid),
            first_row + number < rows};
  }

  DEVICE const StoredQ* q(const Arguments& arguments, const Row& row) const {
    return static_cast<const StoredQ*>(arguments.input[0]) + q_start(arguments, entry, row.head, row.query);
  }
  DEVICE const StoredKV* k(const Arguments& arguments, Index key) const {
    return static_cast<const StoredKV*>(arguments.input[1]) + k_start(arguments, entry, kv_head, key);
  }
  DEVICE const StoredKV* v(const Arguments& arguments, Index key) const {
    return static_cast<const StoredKV*>(arguments.input[2]) + v_start(arguments, entry, kv_head, key);
  }

  // From the product of a query and a key.
  DEVICE float score(const Arguments& arguments, const Row& row, Index key, float product) const {
    if (!row.seen.has(key)) return -infinity();
    float score = product * scale();
    if constexpr (has_softcap) score = softcap() * reals::hyperbolic_tangent(score / softcap());
    if constexpr (has_mask) {
      const auto* const mask = static_cast<const StoredMask*>(arguments.input[has_mask ? 3 : 0]);
      const auto added =
          converted<float>(load<1>(mask + (mask_start(arguments, entry, row.head, row.query) + key))[0]);
      score += is_same<StoredMask, Boolean> ? (added != 0 ? 0 : -infinity()) : added;
    }
    return score;
  }

  template <int N>
  DEVICE void conclude(const Arguments& arguments, const Row& row, Index column, Share<N> share) const {
    if (!row.exists || column >= value_size) return;
    if (row.seen.begin == row.seen.end) share.state = {0, 1};  // Its sums are 0, and so is its output.
    const Index at = y_start(arguments, entry, row.head, row.query) + column;
    if constexpr (parts == 1) {
      put(arguments, at, share.outputs());
    } else {
      store(part_sums(arguments, part, at), share.sums);
      if (column == 0) store(part_state(arguments, part, at), Pack<SoftmaxState, 1>{share.state});
    }
  }
};

// Zeros unless it `exists`. Choosing among words keeps the compiler from taking them apart into elements.
template <int N, class Stored>
DEVICE Pack<Stored, N> load_if(bool exists, const Stored* from) {
  Words<N * sizeof(Stored)> words{};
  if (exists) words = reinterpreted<decltype(words)>(load<N>(from));
  return reinterpreted<Pack<Stored, N>>(words);
}

}  // namespace temper
