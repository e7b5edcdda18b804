// A call's tensors, and how programs read and write them.
//
// A layout gives the `offset` of element `at` of some shape. From any multiple of `contiguous`, that many
// elements lie side by side and aligned; from any multiple of `repeated`, that many are one and the same.
//
// A program has the type `Value`, and `of<N>(arguments, at, values)`, which takes elements [at, at + N)
// through its steps. `at` is a multiple of N.
namespace temper {

struct alignas(128) TileMap {
  unsigned long long opaque[16];
};

template <int Count>
struct Maps {
  TileMap map[Count];
};
template <>
struct Maps<0> {};

struct Arguments : Maps<maps> {
  const void* input[inputs];
  void* output;
  void* workspace;
  const void* table;
};

template <class Value, class Stored, class Layout, int N>
DEVICE Pack<Value, N> fetch(const void* input, Index at) {
  const auto* data = static_cast<const Stored*>(input);
  constexpr int run = smaller(N, larger(Layout::contiguous, Layout::repeated));
  constexpr int distinct = smaller(run, Layout::contiguous);
  Pack<Value, N> values;
  UNROLL for (int first = 0; first < N; first += run) {
    const auto loaded = converted_pack<Value>(load<distinct>(data + Layout::offset(at + first)));
    UNROLL for (int i = 0; i < run; ++i) values[first + i] = loaded[i % distinct];
  }
  return values;
}

// Kernels work out several packs before they put any, so that no load has to wait behind a store.
template <class Value, int N>
DEVICE void put(const Arguments& arguments, Index at, const Pack<Value, N>& values) {
  store(static_cast<Output*>(arguments.output) + at, converted_pack<Output>(values));
}

// Nothing that an earlier kernel may write, or may still read, is touched before this.
DEVICE void wait_for_inputs() {
  if constexpr (overlaps) wait_for_previous_kernel();
}

}  // namespace temper
