// append. The threads walk over the new rows, and then, unless y is the cache itself, over the cache's other
// rows. No element is written twice, so the two need no order.
namespace temper {

// Where a matrix's first new row goes. A position that is out of range gives the nearest end. It is noted
// for the host to report, with the complement of the greatest in place of a length.
DEVICE Index position_in(const Arguments& arguments, Index matrix) {
  const long long position =
      load<1>(static_cast<const Position*>(arguments.input[2]) + matrix / matrices_a_position)[0];
  const auto greatest = static_cast<long long>(circular ? ~0ULL >> 1 : capacity - new_rows);
  if (position >= 0 && position <= greatest)
    return static_cast<Index>(circular ? static_cast<unsigned long long>(position) % capacity : position);
  store(arguments.bad_index, Pack<long long, 2>{position, ~greatest});
  return position < 0 ? 0 : capacity - new_rows;
}

DEVICE Index wrapped(Index row) { return row < capacity ? row : row - capacity; }

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index first = block * threads + thread_index();
  const Index step = blocks * threads;
  wait_for_inputs();
  if constexpr (new_rows > 0) {
    ROLLED for (Index pack = first; pack < matrices * new_rows * row_packs; pack += step) {
      const Index row = pack / row_packs;
      const Index column = pack % row_packs * width;
      const Index matrix = row / larger<Index>(new_rows, 1);
      const Index place = wrapped(position_in(arguments, matrix) + (row - matrix * new_rows));
      put(arguments, (matrix * capacity + place) * (row_packs * width) + column,
          load<width>(static_cast<const StoredNew*>(arguments.input[1]) + NewRows::offset(row) + column));
    }
  }
  if (arguments.input[0] == arguments.output[0]) return;
  ROLLED for (Index pack = first; pack < matrices * capacity * row_packs; pack += step) {
    const Index row = pack / row_packs;
    const Index new_row = wrapped(row % capacity + capacity - position_in(arguments, row / capacity));
    if (new_row + 1 > new_rows) {
      put(arguments, pack * width,
          load<width>(static_cast<const StoredCache*>(arguments.input[0]) + pack * width));
    }
  }
}

}  // namespace temper
