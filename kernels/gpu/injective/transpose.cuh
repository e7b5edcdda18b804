// A view whose last axis is not the input's. The output is `rows` x `columns` for each of some planes, and
// the input is contiguous along the rows. A square goes through shared memory, so both sides move whole
// lines.
namespace temper {

using Value = After::Value;

// The odd pitch spreads a column over the banks.
DEVICE Value* slot(int column, int row) {
  return reinterpret_cast<Value*>(shared_memory()) + column * (tile + 1) + row;
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index plane = block / arguments.across / arguments.down;
  const Index top = block / arguments.across % arguments.down * tile;
  const Index left = block % arguments.across * tile;
  const auto* input = static_cast<const Stored*>(arguments.input[0]);
  wait_for_inputs();

  UNROLL for (int i = 0; i < tile * tile / read_width / threads; ++i) {
    const int at = (thread_index() + i * threads) * read_width;
    const Index row = smaller<Index>(top + at % tile, arguments.rows - read_width);
    const Index column = smaller<Index>(left + at / tile, arguments.columns - 1);
    const auto values = converted_pack<Value>(
        load<read_width>(input + static_cast<Index>(InputPlanes::offset(arguments, plane) +
                                                    column * arguments.column_stride + row)));
    UNROLL for (int j = 0; j < read_width; ++j)
        store(slot(at / tile, at % tile + j), Pack<Value, 1>{values[j]});
  }
  barrier();

  UNROLL for (int i = 0; i < tile * tile / width / threads; ++i) {
    const int at = (thread_index() + i * threads) * width;
    Pack<Value, width> values;
    UNROLL for (int j = 0; j < width; ++j) values[j] = load<1>(slot(at % tile + j, at / tile))[0];
    const Index row = top + at / tile;
    const Index column = left + at % tile;
    const Index to = OutputPlanes::offset(arguments, plane) + row * arguments.row_stride + column;
    if (row < arguments.rows && column < arguments.columns)
      put(arguments, to, After::of(arguments, to, values));
  }
}

}  // namespace temper
