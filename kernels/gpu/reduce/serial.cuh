// A thread takes a line, one element after another. `Starts` gives each line's first element, and `Along` its
// others. Integers are added unsigned, so that they wrap.
namespace temper {

template <class Value>
DEVICE Value element_at(const Arguments& arguments, Index at) {
  return converted<Value>(load<1>(static_cast<const Stored*>(arguments.input[0]) + at)[0]);
}

template <class Value, class Sum, bool Exclusive>
DEVICE void scan_line(const Arguments& arguments, Index line) {
  Sum sum = 0;
  ROLLED for (Index i = 0; i != arguments.length; ++i) {
    const Index at = Starts::offset(arguments, line) + Along::offset(arguments, i);
    const Sum next = sum + static_cast<Sum>(element_at<Value>(arguments, at));
    put(arguments, at, Pack<Value, 1>{{static_cast<Value>(Exclusive ? sum : next)}});
    sum = next;
  }
}

template <class Value = long long>
DEVICE void sum_line(const Arguments& arguments, Index line) {
  unsigned long long sum = 0;
  ROLLED for (Index i = 0; i != arguments.length; ++i) {
    sum += element_at<Value>(arguments, Starts::offset(arguments, line) + Along::offset(arguments, i));
  }
  put(arguments, line, Pack<Value, 1>{{static_cast<Value>(sum)}});
}

template <bool Largest, bool GivesPosition, bool LastOfEquals>
DEVICE void find_extreme(const Arguments& arguments, Index line) {
  // It starts from the other end of the dtype's range, which is what an empty line gives.
  long long best = Largest ? 0 : 1;
  if constexpr (!is_same<Stored, Boolean>)
    best = converted<long long>(converted<Stored>(Largest ? -infinity() : infinity()));
  long long position = 0;
  ROLLED for (Index i = 0; i != arguments.length; ++i) {
    const auto value =
        element_at<long long>(arguments, Starts::offset(arguments, line) + Along::offset(arguments, i));
    if ((Largest ? value > best : value < best) || (LastOfEquals && value == best)) {
      best = value;
      position = static_cast<long long>(i);
    }
  }
  put(arguments, line, Pack<long long, 1>{{GivesPosition ? position : best}});
}

DEVICE void walk(const Arguments& arguments, Index line);

DEVICE void run_block(const Arguments& arguments, Index block) {
  wait_for_inputs();
  if (arguments.lines > 0) {
    const Index line = block * threads + thread_index();
    if (line < arguments.lines) walk(arguments, line);
  }
}

}  // namespace temper
