// A thread reads `items` packs of the input, and `scatter` puts each in the output that its column belongs
// to. No pack straddles two outputs.
namespace temper {

DEVICE void run_block(const Arguments& arguments, Index block) {
  const auto* const x = static_cast<const Stored*>(arguments.input[0]);
  const Index first = block * (threads * items) + thread_index();
  wait_for_inputs();
  // A thread past the end reads the last pack again, so that no load is behind a branch.
  Pack<Stored, width> values[items];
  UNROLL for (int i = 0; i < items; ++i) values[i] =
      load<width>(x + smaller<Index>(first + i * threads, arguments.packs - 1) * width);
  UNROLL for (int i = 0; i < items; ++i) {
    const Index pack = first + i * threads;
    if (pack < arguments.packs)
      scatter(arguments, pack * width / arguments.row_length, pack * width % arguments.row_length, values[i]);
  }
}

}  // namespace temper
