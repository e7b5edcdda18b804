// A product on Hopper's tensor cores. One thread keeps the copy engine filling a ring of `stages` steps, and
// each group of four warps multiplies 64 rows straight from it. A block stays for many tiles, so the next
// one's first steps arrive while this one is written.
namespace temper {

constexpr int consumers = tile_m / 64 * 128;
// Where it `moves_registers`, a block of three groups starts with 168 for each thread.
constexpr int producer_registers = 40;
constexpr int consumer_registers = 168 + (168 - producer_registers) / 2;
constexpr int line_bytes = 2 * tile_k;
constexpr int stage_bytes = (tile_m + tile_n) * line_bytes;

// A place in the ring. Its parity says which time round it is.
struct Turn {
  int stage = 0;
  unsigned parity = 0;

  DEVICE void advance() {
    if (++stage < stages) return;
    stage = 0;
    parity ^= 1;
  }
  DEVICE char* left() const { return shared_memory() + stage * stage_bytes; }
  DEVICE char* right() const { return left() + tile_m * line_bytes; }
  DEVICE char* full() const { return shared_memory() + stages * stage_bytes + 16 * stage; }
  DEVICE char* empty() const { return full() + 8; }
};

// One that is contiguous along its lines comes as squares of 64.
template <class O, int Lines>
DEVICE void copy_step(const Arguments& arguments, char* to, const Tile& tile, Index line, Index depth,
                      void* gate) {
  const void* map = &arguments.map[O::input];
  const auto matrix =
      static_cast<int>(O::Batches::offset(arguments, tile.batch) / O::matrix_stride(arguments));
  if constexpr (O::depth_major) return copy_tile(to, map, depth, line, matrix, gate);
  UNROLL for (int i = 0; i < Lines; i += 64)
      copy_tile(to + i * line_bytes, map, line + i, depth, matrix, gate);
}

DEVICE void produce(const Arguments& arguments, Index block) {
  Turn turn;
  for (Index index = block; index < arguments.tiles; index += arguments.blocks) {
    const Tile tile = tile_of(arguments, index);
    ROLLED for (Index step = 0; step < arguments.steps; ++step, turn.advance()) {
      wait_at(turn.empty(), turn.parity ^ 1);
      arrive_and_expect(turn.full(), stage_bytes);
      copy_step<A, tile_m>(arguments, turn.left(), tile, tile.row, tile.depth + step * tile_k, turn.full());
      copy_step<B, tile_n>(arguments, turn.right(), tile, tile.column, tile.depth + step * tile_k,
                           turn.full());
    }
  }
}

// 16 along K of a staged operand. The fields are the address, the distance between squares, the distance
// between groups of 8 rows, each in units of 16 bytes, and the 128-byte swizzle.
template <class O>
DEVICE unsigned long long describe(const char* staged, int slice) {
  constexpr unsigned long long fixed =
      64ULL * line_bytes / 16 << 16 | 8ULL * line_bytes / 16 << 32 | 1ULL << 62;
  return fixed | (shared_address(staged) % (1 << 18) / 16 + slice * (O::depth_major ? 2 : line_bytes));
}

DEVICE void consume(const Arguments& arguments, Index block) {
  using Blocks = LongSums<tile_n / 2>;
  const int group = uniform(thread_index() / 128);
  Turn turn;
  for (Index index = block; index < arguments.tiles; index += arguments.blocks) {
    float sums[tile_n / 2] = {};
    UNROLL for (float& sum : sums) pin(sum);
    const auto sum_at = [&](int i) -> float& { return sums[i]; };
    char* in_use = nullptr;
    ROLLED for (Index step = 0; step < arguments.steps; ++step, turn.advance()) {
      wait_at(turn.full(), turn.parity);
      begin_products();
      UNROLL for (int slice = 0; slice < tile_k / 16; ++slice) {
        multiply_tiles<tile_n, brains, !A::depth_major, !B::depth_major>(
            sums, describe<A>(turn.left() + group * 64 * line_bytes, slice),
            describe<B>(turn.right(), slice));
      }
      commit_products();
      wait_for_products<1>();
      if (step > 0 && lane() == 0) arrive(in_use);
      in_use = turn.empty();
      if (Blocks::ends_block(arguments, step, arguments.steps)) {
        wait_for_products<0>();
        UNROLL for (float& sum : sums) pin(sum);
        Blocks::end_step(arguments, step, sum_at, arguments.steps);
        UNROLL for (float& sum : sums) pin(sum);
      }
    }
    wait_for_products<0>();
    UNROLL for (float& sum : sums) pin(sum);
    if (lane() == 0) arrive(in_use);
    emit_fragments<1, tile_n / 8>(arguments, tile_of(arguments, index), thread_index() / 32 * 16, 0,
                                  [&](int i) { return sums[i]; });
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  if (thread_index() < stages) {
    const Turn turn{static_cast<int>(thread_index())};
    make_gate(turn.full(), 1);
    make_gate(turn.empty(), consumers / 32);
  }
  barrier();
  wait_for_inputs();
  if (thread_index() < consumers) {
    if constexpr (moves_registers) take_registers<consumer_registers>();
    consume(arguments, block);
  } else {
    if constexpr (moves_registers) keep_only_registers<producer_registers>();
    if (thread_index() == consumers) produce(arguments, block);
  }
}

}  // namespace temper
