// The two kernels that work out a scatter's result in the workspace, as `Held`s. In the first, a thread
// copies an element of x. In the second, it takes a line of updates, in their order: those that differ only
// in their indices. No two lines have a place in common, so there are no atomics.
namespace temper {

template <class Value>
DEVICE Value scattered([[maybe_unused]] Value old, Value update) {
  if constexpr (replaces) {
    return update;
  } else if constexpr (is_same<Value, float>) {
    if (adds || multiplies) return adds ? old + update : old * update;
    return takes_largest ? reals::greatest(old, update) : reals::least(old, update);
  } else {
    const auto wrapping = static_cast<unsigned long long>(old);
    if (adds || multiplies) return static_cast<Value>(adds ? wrapping + update : wrapping * update);
    return takes_largest ? larger(old, update) : smaller(old, update);
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  wait_for_inputs();
  const Index item = block * threads + thread_index();
  if (item >= arguments.items) return;
  auto* const held = static_cast<Held*>(arguments.workspace);
  if constexpr (copies) {
    store(held + item, converted_pack<Held>(load<1>(static_cast<const Stored*>(arguments.input[0]) + item)));
  } else {
    ROLLED for (Index i = 0; i != arguments.length; ++i) {
      const Index at = Starts::offset(arguments, item) + Along::offset(arguments, i);
      const Held update = converted<Held>(load<1>(static_cast<const Stored*>(arguments.input[2]) + at)[0]);
      Held* const place = held + gathered_offset(arguments, at);
      store(place, Pack<Held, 1>{{scattered(load<1>(place)[0], update)}});
    }
  }
}

}  // namespace temper
