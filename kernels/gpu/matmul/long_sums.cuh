// Where a thread has many terms to add, it adds them in blocks of `block_steps` steps. In one chain, terms of
// one sign would each be rounded against a sum that keeps growing, and the error would grow with K.
//
// Registers have no room for a second set of sums, so the totals of the blocks so far lie in the workspace,
// after the parts' sums. A thread has packs of its own there, beside its neighbours'.
namespace temper {

template <int Count>
struct LongSums {
  static constexpr int run = width_dividing(Count, 4);

  // Its packs are `run * threads` sums apart.
  static DEVICE Sum* first_total(const Arguments& arguments) {
    int thread = thread_index();
    settle(thread);  // Or every pack's address would be held in registers throughout the loop over K.
    const auto block_start = static_cast<unsigned long long>(block_index()) * (Count * threads);
    return static_cast<Sum*>(arguments.workspace) + arguments.totals_start + block_start + thread * run;
  }

  static DEVICE bool ends_block(const Arguments& arguments, Index step, Index count) {
    return block_steps > 0 && arguments.steps > block_steps &&
           ((step + 1) % larger<Index>(block_steps, 1) == 0 || step + 1 == count);
  }

  // After each of `count` steps. sum(i) gives a reference to each of the thread's sums, which the last step
  // leaves whole.
  template <class SumAt>
  static DEVICE void end_step(const Arguments& arguments, Index step, SumAt sum, Index count) {
    if constexpr (block_steps > 0) {
      if (!ends_block(arguments, step, count)) return;
      const bool is_last = step + 1 == count;
      Sum* const kept = first_total(arguments);
      UNROLL for (int first = 0; first < Count; first += run) {
        Pack<Sum, run> totals{};
        if (step >= block_steps) totals = load<run>(kept + first * threads);
        UNROLL for (int i = 0; i < run; ++i) {
          // What this addition rounds off starts the next block, so the totals lose nothing.
          const float added = totals[i] + sum(first + i);
          const float rest = sum(first + i) - (added - totals[i]);
          sum(first + i) = is_last ? added : (reals::magnitude(rest) < infinity() ? rest : 0);
          totals[i] = added;
          settle(sum(first + i));
        }
        // Nothing reads the last ones, but to leave them out makes the largest tiles spill.
        store(kept + first * threads, totals);
      }
    }
  }
};

}  // namespace temper
