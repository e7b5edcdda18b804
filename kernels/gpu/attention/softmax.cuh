// The online softmax (Milakov and Gimelshein, 2018). A query's keys are taken a share at a time, each
// weighted against the greatest score so far, and what has been added up is scaled down whenever that score
// rises.
//
// Where the keys are cut into `parts`, each leaves its sums and its state in the workspace, and `source`
// joins them for map.cuh.
namespace temper {

struct SoftmaxState {
  float top;    // Never a NaN.
  float total;  // Of the weights.
};

struct Highest {
  static DEVICE float join(float top, float score) { return reals::max(score, top); }
};
struct Total {
  static DEVICE float join(float a, float b) { return a + b; }
};

DEVICE float power_of_e(float x) { return quick_exp2(x * 0x1.715476p0F); }

DEVICE float rescaling(float old_top, float top) { return old_top == top ? 1 : power_of_e(old_top - top); }

// Gives a key's weight, and adds it to the total. With `nan_to_zero`, only the total keeps a NaN.
DEVICE float add_key(SoftmaxState& state, float score) {
  const float weight = power_of_e(score - (state.top == -infinity() ? 0 : state.top));
  state.total += weight;
  return nan_to_zero && !(weight <= infinity()) ? 0 : weight;
}

// N columns of a row of Y, from some of its keys.
template <int N>
struct Share {
  SoftmaxState state;
  Pack<float, N> sums;

  // A row that becomes 0 still passes on a NaN of V, as a product would.
  DEVICE Pack<float, N> outputs() const {
    const float scale = nan_to_zero && !(state.total > 0) ? 0 : 1 / state.total;
    Pack<float, N> values;
    UNROLL for (int i = 0; i < N; ++i) values[i] = sums[i] * scale;
    return values;
  }
};

template <int N, class StateAt, class SumsAt>
DEVICE Share<N> join_shares(int count, StateAt state_at, SumsAt sums_at) {
  Share<N> all{{-infinity(), 0}, {}};
  for (int i = 0; i < count; ++i) all.state.top = Highest::join(all.state.top, load<1>(state_at(i))[0].top);
  for (int i = 0; i < count; ++i) {
    const SoftmaxState state = load<1>(state_at(i))[0];
    const Pack<float, N> sums = load<N>(sums_at(i));
    const float scale = rescaling(state.top, all.state.top);
    all.state.total += scale * state.total;
    UNROLL for (int j = 0; j < N; ++j) all.sums[j] += scale * sums[j];
  }
  return all;
}

// `at` is an element of Y.
DEVICE float* part_sums(const Arguments& arguments, Index part, Index at) {
  return static_cast<float*>(arguments.workspace) + (part * arguments.output_elements + at);
}
DEVICE SoftmaxState* part_state(const Arguments& arguments, Index part, Index at) {
  auto* const states =
      reinterpret_cast<SoftmaxState*>(static_cast<float*>(arguments.workspace) + arguments.states_start);
  return states + (at / value_size * parts + part);
}

template <int N>
DEVICE Pack<float, N> source(const Arguments& arguments, Index at) {
  return join_shares<N>(
             parts, [&](int part) { return part_state(arguments, part, at); },
             [&](int part) { return part_sums(arguments, part, at); })
      .outputs();
}

}  // namespace temper
