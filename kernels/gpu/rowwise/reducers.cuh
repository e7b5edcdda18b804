// What lines.cuh works out for a line. A reducer has a `State`, the state of `none` of the terms, the state
// `of` those that a thread holds, and a way to `join` two states. `each(visit)` calls visit(term, exists,
// position) in order of position.
//
// One that `maps` then turns every term into an output with `Map(state)`. The others give one `result`. That
// of an op with further outputs writes a line's element of each in `put_others`.
namespace temper {

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): no reducer is ever made.
template <class Self>
struct Folded {
  using State = float;
  static constexpr bool maps = false;

  template <class Each>
  static DEVICE float of(Each each) {
    float total = Self::none();
    each([&](float x, bool exists, Index) {
      total = Self::join(total, exists ? Self::term(x) : Self::none());
    });
    return total;
  }
  static DEVICE float term(float x) { return x; }
  static DEVICE float result(float total, float /*count*/) { return total; }
};

template <class Self>
struct Added : Folded<Self> {
  static DEVICE float none() { return 0; }
  static DEVICE float join(float a, float b) { return a + b; }
};

// NOLINTEND(bugprone-crtp-constructor-accessibility)

struct Sum : Added<Sum> {};

struct Mean : Added<Mean> {
  // One correction makes it as good as a division, which would be a call.
  static DEVICE float result(float total, float count) {
    const float rough = total * quick_reciprocal(count);
    const float better = ::fmaf(::fmaf(-rough, count, total), quick_reciprocal(count), rough);
    return reals::magnitude(better) < infinity() ? better : rough;
  }
};

struct Product : Folded<Product> {
  static DEVICE float none() { return 1; }
  static DEVICE float join(float a, float b) { return a * b; }
};

struct Maximum : Folded<Maximum> {
  static DEVICE float none() { return -infinity(); }
  static DEVICE float join(float a, float b) { return max_or_nan(a, b); }
};

struct Minimum : Folded<Minimum> {
  static DEVICE float none() { return infinity(); }
  static DEVICE float join(float a, float b) { return -max_or_nan(-a, -b); }
};

struct RmsNorm : Added<RmsNorm> {
  static constexpr bool maps = true;
  static DEVICE float term(float x) { return x * x; }

  struct Map {
    float scale;
    DEVICE Map(float squares, float count, float epsilon) : scale(1 / ::sqrtf(squares / count + epsilon)) {}
    DEVICE float operator()(float x) const { return x * scale; }
  };
};

DEVICE float power_of_e(float x) { return quick_exp2(x * 0x1.715476p0F); }

struct LogSumExp {
  static constexpr bool maps = false;
  struct State {
    float top;
    float sum;  // Of exp(x - top).
  };

  // So that a masked part of a line adds 0, and not NaN.
  static DEVICE float shift(float top) { return top == -infinity() ? 0 : top; }

  static DEVICE State none() { return {-infinity(), 0}; }

  template <class Each>
  static DEVICE State of(Each each) {
    State state{Maximum::of(each), 0};
    const float top = shift(state.top);
    each([&](float x, bool exists, Index) { state.sum += exists ? power_of_e(x - top) : 0; });
    return state;
  }

  static DEVICE State join(State a, State b) {
    const float top = max_or_nan(a.top, b.top);
    return {top, a.sum * power_of_e(a.top - shift(top)) + b.sum * power_of_e(b.top - shift(top))};
  }

  static DEVICE float result(State state, float /*count*/) {
    return state.top == infinity() ? state.top : state.top + reals::logarithm(state.sum);
  }
};

struct Softmax : LogSumExp {
  static constexpr bool maps = true;
  struct Map {
    float top;
    float scale;
    DEVICE Map(State state, float /*count*/, float /*epsilon*/) : top(state.top), scale(1 / state.sum) {}
    DEVICE float operator()(float x) const { return power_of_e(x - top) * scale; }
  };
};

// The sum is kept without the maximum's own 1, beside which small terms would be rounded away. They are all
// that the maximum's log-probability consists of.
struct LogSoftmax {
  static constexpr bool maps = true;
  struct State {
    float top;
    float others;  // The sum of exp(x - top), less 1.
  };

  static DEVICE State none() { return {-infinity(), -1}; }

  template <class Each>
  static DEVICE State of(Each each) {
    const float top = Maximum::of(each);
    float ties = -1;
    float lesser = 0;
    each([&](float x, bool exists, Index) {
      const float offset = x - LogSumExp::shift(top);
      ties += exists && offset == 0 ? 1 : 0;
      lesser += exists && offset != 0 ? power_of_e(offset) : 0;
    });
    return {top, ties + lesser};
  }

  static DEVICE State join(State a, State b) {
    const float top = max_or_nan(a.top, b.top);
    const State high = a.top == top ? a : b;
    const State low = a.top == top ? b : a;
    return {top, high.others + (1 + low.others) * power_of_e(low.top - LogSumExp::shift(top))};
  }

  struct Map {
    float top;
    float log_sum;
    DEVICE Map(State state, float /*count*/, float /*epsilon*/)
        : top(state.top),
          log_sum(state.others < 1 ? reals::log_one_plus(state.others) : reals::logarithm(1 + state.others)) {
    }
    DEVICE float operator()(float x) const { return (x - top) - log_sum; }
  };
};

// Squares are taken about each part's own mean, and joined as in Chan, Golub and LeVeque, 1979.
struct LayerNorm {
  static constexpr bool maps = true;
  struct State {
    float count;
    float mean;
    float squares;
    float unused;
  };

  static DEVICE State none() { return {}; }

  template <class Each>
  static DEVICE State of(Each each) {
    State state{};
    each([&](float, bool exists, Index) { state.count += exists ? 1 : 0; });
    state.mean = Sum::of(each) / larger(state.count, 1.0F);
    each([&](float x, bool exists, Index) {
      state.squares += exists ? (x - state.mean) * (x - state.mean) : 0;
    });
    return state;
  }

  static DEVICE State join(State a, State b) {
    const float count = a.count + b.count;
    const float gap = b.mean - a.mean;
    const float move = a.count == 0 ? gap : gap * (b.count * quick_reciprocal(count));
    return {count, a.mean + move, a.squares + b.squares + move * a.count * gap, 0};
  }

  struct Map {
    float mean;
    RmsNorm::Map scaled;
    DEVICE Map(State state, float count, float epsilon)
        : mean(state.mean), scaled(state.squares, count, epsilon) {}
    DEVICE float operator()(float x) const { return scaled(x - mean); }
  };

  template <class Where>
  static DEVICE void put_others(const Arguments& arguments, Index line, State state, float epsilon) {
    const Map map(state, Where::count(arguments, line), epsilon);
    put_further<float>(arguments, 1, line, Pack<float, 1>{{map.mean}});
    if constexpr (outputs > 2) put_further<float>(arguments, 2, line, Pack<float, 1>{{map.scaled.scale}});
  }
};

template <bool Least, bool LastOfEquals>
struct Arg {
  static constexpr bool maps = false;
  struct State {
    Index rank;  // Higher is better, and a NaN is best. No term has 0.
    Index position;
  };

  static DEVICE State none() { return {}; }

  template <class Each>
  static DEVICE State of(Each each) {
    State best{};
    each([&](float x, bool exists, Index position) {
      const unsigned bits = to_bits((Least ? -x : x) + 0.0F);  // Which makes the two zeros one.
      const unsigned rank = x <= infinity() ? (bits >> 31 != 0 ? ~bits : bits | 1U << 31) : ~0U;
      if (exists && (LastOfEquals ? rank >= best.rank : rank > best.rank)) best = {rank, position};
    });
    return best;
  }

  static DEVICE State join(State a, State b) {
    return (a.rank == b.rank ? (a.position > b.position) == LastOfEquals : a.rank > b.rank) ? a : b;
  }

  static DEVICE long long result(State best, float /*count*/) { return best.position; }
};

struct MaximumAndIndex : Arg<false, false> {
  // The rank of a NaN comes back as a NaN.
  static DEVICE float result(State best, float /*count*/) {
    const auto rank = static_cast<unsigned>(best.rank);
    return rank == 0 ? -infinity() : from_bits(rank >> 31 != 0 ? rank & 0x7fffffffU : ~rank);
  }

  template <class Where>
  static DEVICE void put_others(const Arguments& arguments, Index line, State best, float /*epsilon*/) {
    put_further<long long>(arguments, 1, line,
                           Pack<long long, 1>{{best.rank == 0 ? -1 : Where::index(line, best.position)}});
  }
};

}  // namespace temper
