// Where a thread has many terms to add, it adds them in blocks of `block_steps` steps. In one chain, terms of
// one sign would each be rounded against a sum that keeps growing, and the error would grow with K.
//
// Registers have no room for a second set of sums, so the totals of the blocks so far lie in the workspace,
// after the parts' sums. A thread has packs of its own there, beside its neighbours'.
namespace temper {

template <int Count>
struct LongSums {
  static constexpr int run = width_dividing(Count, 4);

  static DEVICE Sum* total(const Arguments& arguments, int first) {
    const unsigned long long pack =
        static_cast<unsigned long long>(block_index()) * (Count / run) + first / run;
    return static_cast<Sum*>(arguments.workspace) + totals_start + (pack * threads + thread_index()) * run;
  }

  // After each step but the last. sum(i) gives a reference to each of the thread's sums.
  template <class SumAt>
  static DEVICE void end_step(const Arguments& arguments, Index step, SumAt sum) {
    if constexpr (block_steps > 0) {
      if ((step + 1) % block_steps != 0) return;
      UNROLL for (int first = 0; first < Count; first += run) {
        Pack<Sum, run> totals{};
        if (step >= block_steps) totals = load<run>(total(arguments, first));
        UNROLL for (int i = 0; i < run; ++i) {
          // What this addition rounds off starts the next block, so the totals lose nothing.
          const float added = totals[i] + sum(first + i);
          const float rest = sum(first + i) - (added - totals[i]);
          sum(first + i) = reals::magnitude(rest) < infinity() ? rest : 0;
          totals[i] = added;
        }
        store(total(arguments, first), totals);
      }
    }
  }

  template <class SumAt>
  static DEVICE void finish(const Arguments& arguments, SumAt sum) {
    if constexpr (block_steps > 0) {
      UNROLL for (int first = 0; first < Count; first += run) {
        const Pack<Sum, run> totals = load<run>(total(arguments, first));
        UNROLL for (int i = 0; i < run; ++i) sum(first + i) += totals[i];
      }
    }
  }
};

}  // namespace temper
