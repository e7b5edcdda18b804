// top_k by selection: for each rank in turn, a team goes through its line for the best element that comes
// after the one it found last. That needs no memory, and reads the line k times, so it suits a small k.
namespace temper {

// Elements of every dtype are compared by an integer key, which is greater for the better one.
struct Ranked {
  long long key;
  long long position;

  DEVICE bool precedes(Ranked other) const {
    return key != other.key ? key > other.key : position < other.position;
  }
  static DEVICE Ranked join(Ranked a, Ranked b) { return a.precedes(b) ? a : b; }
};

constexpr long long greatest_key = 0x7fffffffffffffffLL;

// The two zeros get one key, and so do all NaNs.
DEVICE long long key_of(Stored x) {
  if constexpr (holds_floats) {
    const unsigned bits = to_bits(converted<float>(x));
    const long long size = bits & 0x7fffffffU;
    return size > 0x7f800000 ? greatest_key : (bits >> 31 != 0 ? -size : size);
  } else {
    return converted<long long>(x);
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index own = block * teams + team();
  // A team past the end does the last line again, since it must come to the same barriers.
  const Index line = smaller<Index>(own, arguments.lines - 1);
  const Stored* const x = static_cast<const Stored*>(arguments.input[0]) +
                          line / arguments.inner * arguments.length * arguments.inner +
                          line % arguments.inner;
  wait_for_inputs();

  Ranked last{greatest_key, -1};
  ROLLED for (Index rank = 0; rank < arguments.ranks; ++rank) {
    Ranked best[1] = {{~greatest_key, greatest_key}};
    ROLLED for (Index i = member(); i < arguments.length; i += lanes) {
      const long long key = key_of(load<1>(x + i * arguments.inner)[0]);
      const Ranked element{takes_largest ? key : ~key, static_cast<long long>(i)};
      if (last.precedes(element)) best[0] = Ranked::join(best[0], element);
    }
    join_in_team<Ranked, true>(best);
    if constexpr (warps_a_team > 1) barrier();
    last = best[0];
    if (member() == 0 && own < arguments.lines) {
      const Index at =
          (line / arguments.inner * arguments.ranks + rank) * arguments.inner + line % arguments.inner;
      const auto value = load<1>(x + static_cast<Index>(last.position) * arguments.inner);
      put(arguments, at, After::of(arguments, at, converted_pack<After::Value>(value)));
      put_further<long long>(arguments, 1, at, Pack<long long, 1>{{last.position}});
    }
  }
}

}  // namespace temper
