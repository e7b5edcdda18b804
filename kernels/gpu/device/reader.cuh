// Reading a factor of a product or a convolution, which has no elements past its edges.
namespace temper {

// An operand's element that does not exist is 0, and such an output is dropped.
struct Place {
  Index offset;
  bool exists;
};

// It gives the elements as they are stored. What stands for 0 among them is the factor's filler.
template <class Stored, int Number>
struct Reader {
  static constexpr bool has_filler = Factor<Number>::has_filler;

  const Stored* data;
  unsigned filler;

  DEVICE Reader(const Arguments& arguments, Index offset)
      : data(static_cast<const Stored*>(Factor<Number>::data(arguments)) + offset),
        filler(Factor<Number>::filler(arguments)) {}

  template <int N, bool Once = false>
  DEVICE Pack<Stored, N> read(Place place) const {
    const auto loaded = [&] {
      return Once ? load_once<N>(data + place.offset) : load<N>(data + place.offset);
    };
    if constexpr (sizeof(Stored) >= 4 && !has_filler) {
      if (!place.exists) return {};
      return loaded();
    } else {
      // Choosing among words keeps the compiler from taking them apart into their elements.
      Words<N * sizeof(Stored)> words;
      UNROLL for (auto& word : words.at) word = filler;
      if (place.exists) words = reinterpreted<decltype(words)>(loaded());
      return reinterpreted<Pack<Stored, N>>(words);
    }
  }
};

}  // namespace temper
