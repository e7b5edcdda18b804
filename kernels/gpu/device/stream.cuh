// The loop of a product with few rows, which B passes through once, straight into registers.
namespace temper {

// Each step's weights are read during the step before. Constant ones can't be the previous kernel's output,
// so the first step's are read while that kernel is still ending.
template <class Read, class Use>
DEVICE void stream_weights(const Arguments& arguments, Read read, Use use) {
  if constexpr (!constant_weights || !has_steps) wait_for_inputs();
  if constexpr (has_steps) {
    auto now = read(0);
    if constexpr (constant_weights) wait_for_inputs();
    ROLLED for (Index step = 1; step < arguments.steps; ++step) {
      const auto next = read(step);
      use(now, step - 1);
      now = next;
    }
    use(now, arguments.steps - 1);
  }
}

}  // namespace temper
