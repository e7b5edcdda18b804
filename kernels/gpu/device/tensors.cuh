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

struct Arguments : Maps<maps>, Sizes {
  const void* input[inputs];
  void* output[outputs];
  void* workspace;
  const void* table;
  long long* bad_index;  // The index and its axis's length, in the host's memory.
};

template <class Value, class Stored, class Layout, int N>
DEVICE Pack<Value, N> fetch(const Arguments& arguments, int input, Index at) {
  const auto* data = static_cast<const Stored*>(arguments.input[input]);
  constexpr int run = smaller(N, larger(Layout::contiguous, Layout::repeated));
  constexpr int distinct = smaller(run, Layout::contiguous);
  Pack<Value, N> values;
  UNROLL for (int first = 0; first < N; first += run) {
    const auto loaded = converted_pack<Value>(load<distinct>(data + Layout::offset(arguments, at + first)));
    UNROLL for (int i = 0; i < run; ++i) values[first + i] = loaded[i % distinct];
  }
  return values;
}

// Kernels work out several packs before they put any, so that no load has to wait behind a store.
template <class Value, int N>
DEVICE void put(const Arguments& arguments, Index at, const Pack<Value, N>& values) {
  store(static_cast<Output*>(arguments.output[0]) + at, converted_pack<Output>(values));
}

template <class Stored, class Value, int N>
DEVICE void put_further(const Arguments& arguments, int output, Index at, const Pack<Value, N>& values) {
  store(static_cast<Stored*>(arguments.output[output]) + at, converted_pack<Stored>(values));
}

// The position along an axis that an index from a tensor names. A negative one counts from the end. One that
// is out of range is noted for the host to report, and gives the nearest end, so that no data can make a
// kernel read outside.
DEVICE Index checked_position(const Arguments& arguments, long long index, Index length) {
  const auto size = static_cast<long long>(length);
  if (index >= -size && index < size) return static_cast<Index>(index < 0 ? index + size : index);
  store(arguments.bad_index, Pack<long long, 2>{index, size});
  return index < 0 ? 0 : length - 1;
}

// Nothing that an earlier kernel may write, or may still read, is touched before this.
DEVICE void wait_for_inputs() {
  if constexpr (overlaps) wait_for_previous_kernel();
}

}  // namespace temper
