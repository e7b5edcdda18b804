// Where K is cut into parts, each leaves its sums in the workspace.
namespace temper {

DEVICE Sum* partial_sums(const Arguments& arguments, Index part, Index at) {
  return static_cast<Sum*>(arguments.workspace) + arguments.sums_start +
         (part * arguments.output_elements + at);
}

// A source for map.cuh, which adds them.
template <int N>
DEVICE auto source(const Arguments& arguments, Index at) {
  Pack<Sum, N> sums = load<N>(partial_sums(arguments, 0, at));
  UNROLL for (Index part = 1; part < parts; ++part) {
    const Pack<Sum, N> more = load<N>(partial_sums(arguments, part, at));
    UNROLL for (int i = 0; i < N; ++i) sums[i] += more[i];
  }
  return completed(arguments, at, sums);
}

}  // namespace temper
