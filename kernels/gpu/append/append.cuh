// append. The threads walk over the new rows, and then, unless y is the cache itself, over the cache's other
// rows. No element is written twice, so the two need no order.
namespace temper {

// Where a matrix's first new row goes. A position that is out of range gives the nearest end. It is noted
// for the host to report, with the complement of the greatest in place of a length.
DEVICE Index position_in(const Arguments& arguments, Index matrix) {
  const long long position =
      load<1>(static_cast<const Position*>(arguments.input[2]) + matrix / arguments.matrices_a_position)[0];
  const auto greatest =
      static_cast<long long>(circular ? ~0ULL >> 1 : arguments.capacity - arguments.new_rows);
  if (position >= 0 && position <= greatest)
    return static_cast<Index>(circular ? static_cast<unsigned long long>(position) % Index{arguments.capacity}
                                       : position);
  store(arguments.bad_index, Pack<long long, 2>{position, ~greatest});
  return position < 0 ? 0 : arguments.capacity - arguments.new_rows;
}

DEVICE Index wrapped(const Arguments& arguments, Index row) {
  return row < arguments.capacity ? row : row - arguments.capacity;
}

// The row up to which zeros follow the new ones.
DEVICE Index end_of_zeros(const Arguments& arguments) {
  if constexpr (!has_end) return 0;
  const long long end = load<1>(static_cast<const Position*>(arguments.input[has_end ? 3 : 2]))[0];
  if (end < 0) return 0;
  return end < static_cast<long long>(arguments.capacity) ? static_cast<Index>(end)
                                                          : Index{arguments.capacity};
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index first = block * threads + thread_index();
  const Index step = arguments.blocks * threads;
  wait_for_inputs();
  if (arguments.new_rows > 0) {
    ROLLED for (Index pack = first; pack < arguments.matrices * arguments.new_rows * arguments.row_packs;
                pack += step) {
      const Index row = pack / arguments.row_packs;
      const Index column = pack % arguments.row_packs * width;
      const Index matrix = row / larger<Index>(arguments.new_rows, 1);
      const Index place =
          wrapped(arguments, position_in(arguments, matrix) + (row - matrix * arguments.new_rows));
      put(arguments, (matrix * arguments.capacity + place) * (arguments.row_packs * width) + column,
          load<width>(static_cast<const StoredNew*>(arguments.input[1]) + NewRows::offset(arguments, row) +
                      column));
    }
  }
  [[maybe_unused]] const Index end = end_of_zeros(arguments);
  if constexpr (has_end) {
    ROLLED for (Index pack = first; pack < arguments.matrices * arguments.row_packs; pack += step) {
      const Index matrix = pack / arguments.row_packs;
      const Index column = pack % arguments.row_packs * width;
      ROLLED for (Index row = position_in(arguments, matrix) + arguments.new_rows; row < end; ++row) {
        put(arguments, (matrix * arguments.capacity + row) * (arguments.row_packs * width) + column,
            Pack<Output, width>{});
      }
    }
  }
  if (arguments.input[0] == arguments.output[0]) return;
  ROLLED for (Index pack = first; pack < arguments.matrices * arguments.capacity * arguments.row_packs;
              pack += step) {
    const Index row = pack / arguments.row_packs;
    const Index own_row = row % arguments.capacity;
    const Index position = position_in(arguments, row / arguments.capacity);
    if (has_end && own_row >= position && own_row < end) continue;
    const Index new_row = wrapped(arguments, own_row + arguments.capacity - position);
    if (new_row + 1 > arguments.new_rows) {
      put(arguments, pack * width,
          load<width>(static_cast<const StoredCache*>(arguments.input[0]) + pack * width));
    }
  }
}

}  // namespace temper
