// Each output from `source<N>(arguments, at)` and the program after it. A thread has `items` packs of
// `width`.
namespace temper {

template <int N>
DEVICE auto outputs_at(const Arguments& arguments, Index at) {
  return After::of(arguments, at, converted_pack<After::Value>(source<N>(arguments, at)));
}

template <int N>
DEVICE void put_mapped(const Arguments& arguments, Index at, const Pack<After::Value, N>& values) {
  if constexpr (fills_workspace) {
    store(static_cast<Output*>(arguments.workspace) + at, converted_pack<Output>(values));
  } else {
    put(arguments, at, values);
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index packs = arguments.packs;
  wait_for_inputs();
  if (packs > 0) {
    // A thread past the end reads the last pack again, so that no load is behind a branch.
    const bool is_even = is_always_multiple(arguments.packs, threads * items);
    const Index first = block * (threads * items) + thread_index();
    Pack<After::Value, width> values[items];
    UNROLL for (int i = 0; i < items; ++i) {
      const Index pack = first + i * threads;
      values[i] = outputs_at<width>(arguments, (is_even ? pack : smaller(pack, packs - 1)) * width);
    }
    UNROLL for (int i = 0; i < items; ++i) {
      if (is_even || first + i * threads < packs)
        put_mapped(arguments, (first + i * threads) * width, values[i]);
    }
  }
  if constexpr (has_rest) {
    const Index at = packs * width + thread_index();
    if (block == 0 && at < arguments.elements) put_mapped(arguments, at, outputs_at<1>(arguments, at));
  }
}

}  // namespace temper
