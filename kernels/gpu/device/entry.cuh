// Every kernel's entry. The grid has one dimension, and where it is smaller than the work, each of its blocks
// takes several turns. `run_block` calls `wait_for_inputs` itself.
extern "C" KERNEL(temper::threads,
                  temper::resident) void temper_kernel(PARAMETER temper::Arguments arguments) {
  using namespace temper;
  if constexpr (overlaps) let_next_kernel_start();
  if constexpr (!takes_turns) {
    run_block(arguments, block_index());
  } else {
    ROLLED for (Index block = block_index(); block < arguments.blocks; block += most_blocks) {
      run_block(arguments, block);
      if constexpr (shared_bytes > 0) barrier();
    }
  }
}
