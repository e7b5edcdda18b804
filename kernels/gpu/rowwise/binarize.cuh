// A source for map.cuh: a word of signs from 32 elements that are `inner` apart.
namespace temper {

template <int N>
DEVICE Pack<unsigned, N> source(const Arguments& arguments, Index at) {
  constexpr int run = inner == 1 ? 8 : 1;
  Pack<unsigned, N> words{};
  UNROLL for (int word = 0; word < N; ++word) {
    const Index first = (at + word) / inner * 32 * inner + (at + word) % inner;
    UNROLL for (int i = 0; i < 32; i += run) {
      const auto x = Before::of<run>(arguments, first + i * inner, {});
      UNROLL for (int j = 0; j < run; ++j) words[word] |= (x[j] >= 0 ? 1U : 0U) << (31 - i - j);
    }
  }
  return words;
}

}  // namespace temper
