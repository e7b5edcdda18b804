// The hooks. Layouts of fragments, swizzles and descriptors are as NVIDIA's PTX manual gives them.
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/tensor/element.h"
#include "device/emulator/machine.h"

namespace temper::emulate {
namespace {

Machine& machine() { return Machine::running(); }

float widened(uint16_t bits, bool brain) {
  static const std::vector<float> halves = [] {
    std::vector<float> table(1 << 16);
    for (size_t i = 0; i < table.size(); ++i) {
      const auto half = static_cast<uint16_t>(i);
      table[i] = static_cast<float>(read_element(&half, DType::f16, 0));
    }
    return table;
  }();
  return brain ? std::bit_cast<float>(uint32_t{bits} << 16) : halves[bits];
}

uint16_t narrowed(float x) {
  uint16_t bits = 0;
  write_element(&bits, DType::f16, 0, x);
  return bits;
}

uint16_t half_of(uint32_t word, unsigned which) { return static_cast<uint16_t>(word >> (16 * which)); }

unsigned shuffle_xor(unsigned bits, int mask) {
  const auto all = machine().exchange({bits});
  const unsigned partner = machine().lane() ^ mask;
  if (partner >= all.size())
    machine().fault(fmt::format("shuffles with lane {} of a warp of {}", partner, all.size()));
  return all[partner][0];
}

void copy_async(void* to, const void* from, int bytes, bool is_real) {
  AsyncCopy copy{to, bytes, {}};
  if (is_real) {
    machine().access(from, bytes, false);
    std::memcpy(copy.data.data(), from, bytes);
  }
  machine().access(to, bytes, true);
  machine().shared().start_copy(to, bytes);
  machine().thread().copies.open.push_back(copy);
}

void wait_for_copies(int pending) {
  machine().thread().copies.wait(pending, [](const AsyncCopy& copy) {
    std::memcpy(copy.to, copy.data.data(), copy.bytes);
    machine().shared().land_copy(copy.to, copy.bytes, machine().thread_index());
  });
}

// Lane 4g + t gets elements 2t and 2t + 1 of row g of each matrix, or of column g if they are transposed.
void load_matrices(unsigned* words, const void* row, bool transposed) {
  Machine::Contribution mine{};
  machine().access(row, 16, false);
  std::memcpy(mine.data(), row, 16);
  const auto rows = machine().exchange(mine);
  const unsigned g = machine().lane() / 4;
  const unsigned t = machine().lane() % 4;
  for (unsigned i = 0; i < 4; ++i) {
    const auto in_column = [&](unsigned r) -> unsigned { return half_of(rows[8 * i + r][g / 2], g % 2); };
    words[i] = transposed ? in_column(2 * t) | in_column(2 * t + 1) << 16 : rows[8 * i + g][t];
  }
}

// Lane 4g + t has, along K, 2t and 2t + 1 in one word and those plus 8 in another: of A's rows g and g + 8,
// and of B's column g.
void multiply_fragments(float* sums, const unsigned* a, unsigned b0, unsigned b1, bool brains) {
  const auto lanes = machine().exchange({a[0], a[1], a[2], a[3], b0, b1});
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned g = machine().lane() / 4;
    const unsigned column = machine().lane() % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 16; ++k) {
      const unsigned t = k % 8 / 2;
      sums[i] += widened(half_of(lanes[4 * g + t][i / 2 + k / 8 * 2], k % 2), brains) *
                 widened(half_of(lanes[4 * column + t][4 + k / 8], k % 2), brains);
    }
  }
}

// Lane 4g + t has, along K, 4t to 4t + 3 in one word and those plus 16 in another, of the same lines.
void multiply_byte_fragments(int* sums, const unsigned* a, unsigned b0, unsigned b1, bool signed_a,
                             bool signed_b) {
  const auto byte = [](uint32_t word, unsigned which, bool is_signed) {
    const auto bits = static_cast<int>(word >> (8 * which) & 0xffU);
    return is_signed && bits >= 128 ? bits - 256 : bits;
  };
  const auto lanes = machine().exchange({a[0], a[1], a[2], a[3], b0, b1});
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned g = machine().lane() / 4;
    const unsigned column = machine().lane() % 4 * 2 + i % 2;
    int64_t sum = sums[i];
    for (unsigned k = 0; k < 32; ++k) {
      const unsigned t = k % 16 / 4;
      sum += int64_t{byte(lanes[4 * g + t][i / 2 + k / 16 * 2], k % 4, signed_a)} *
             byte(lanes[4 * column + t][4 + k / 16], k % 4, signed_b);
    }
    sums[i] = static_cast<int>(sum);
  }
}

Gate& gate_at(const void* address) {
  const auto found = machine().gates().find(address);
  if (found == machine().gates().end()) machine().fault("uses an mbarrier that was never made");
  return found->second;
}

void make_gate(void* address, unsigned count) {
  machine().access(address, 8, true);
  machine().gates()[address] = {.count = count, .awaited = count};
}

void update_gate(const void* address, int arrivals, int64_t more_bytes) {
  Gate& gate = gate_at(address);
  gate.awaited -= arrivals;
  gate.awaited_bytes += more_bytes;
  if (gate.awaited < 0) machine().fault("arrives at an mbarrier that all have arrived at");
  if (gate.awaited > 0 || gate.awaited_bytes != 0) return;
  gate.awaited = gate.count;
  ++gate.phase;
}

void wait_at(void* address, unsigned parity) {
  const Gate& gate = gate_at(address);
  while (gate.phase % 2 == parity) machine().wait_for_change(gate.phase, "an mbarrier");
}

// With the 128-byte swizzle, an address's bits 7 to 9 flip its bits 4 to 6.
char* swizzled(int64_t offset) {
  offset ^= (offset >> 7 & 7) << 4;
  if (offset < 0 || offset + 2 > machine().shared().bytes())
    machine().fault("has a tile outside shared memory");
  return machine().shared().data() + offset;
}

// The tile lands at once, which is the worst moment for a stage that is still in use.
void copy_tile(void* to, const void* encoded, int x, int y, int z, void* gate) {
  EncodedMap tiles{};
  std::memcpy(static_cast<void*>(&tiles), encoded, sizeof(tiles));
  const gpu::TileMap& map = tiles.map;
  const int64_t start = static_cast<char*>(to) - machine().shared().data();
  if (start % 1024 != 0) machine().fault("copies a tile to an address that its swizzle does not start at");
  const int64_t elements = int64_t{map.tile[0]} * map.tile[1];
  for (int64_t i = 0; i < elements; ++i) {
    const uint64_t column = x + i % map.tile[0];
    const uint64_t row = y + i / map.tile[0];
    uint16_t element = 0;
    if (column < map.sizes[0] && row < map.sizes[1] && static_cast<uint64_t>(z) < map.sizes[2]) {
      const std::byte* from = tiles.tensor + 2 * column + row * map.stride_bytes[0] + z * map.stride_bytes[1];
      machine().access(from, 2, false);
      std::memcpy(&element, from, 2);
    }
    std::memcpy(swizzled(start + 2 * i), &element, 2);
  }
  update_gate(gate, 0, -2 * elements);
}

// The 16 elements along K of one line of the operand that a descriptor stands for.
std::array<float, 16> described_line(uint64_t descriptor, bool transposed, bool brains, int64_t line) {
  const auto field = [&](int shift) { return static_cast<int64_t>(descriptor >> shift & 0x3fff) * 16; };
  const int64_t leading = field(16);
  const int64_t stride = field(32);
  std::array<float, 16> elements{};
  for (int64_t k = 0; k < 16; ++k) {
    const int64_t offset = transposed ? line / 64 * leading + k / 8 * stride + k % 8 * 128 + line % 64 * 2
                                      : line / 8 * stride + line % 8 * 128 + k * 2;
    uint16_t bits = 0;
    std::memcpy(&bits, swizzled(field(0) + offset), 2);
    elements[k] = widened(bits, brains);
  }
  return elements;
}

// Each of the four warps has 16 rows, laid out as in mma.sync.
void finish_product(const TileProduct& p) {
  if (p.a >> 62 != 1 || p.b >> 62 != 1) machine().fault("asks for a swizzle that the emulator does not have");
  const int64_t row = machine().thread_index() / 32 % 4 * 16 + machine().lane() / 4;
  const std::array rows{described_line(p.a, p.transpose_a, p.brains, row),
                        described_line(p.a, p.transpose_a, p.brains, row + 8)};
  for (int i = 0; i < p.columns / 4; ++i) {
    const auto column =
        described_line(p.b, p.transpose_b, p.brains, i / 2 * 8 + machine().lane() % 4 * 2 + i % 2);
    for (int half = 0; half < 2; ++half) {
      for (int k = 0; k < 16; ++k) p.sums[i / 2 * 4 + half * 2 + i % 2] += rows[half][k] * column[k];
    }
  }
}

void wait_for_products(int pending) {
  machine().thread().products.wait(pending, finish_product);
  machine().exchange({});
}

}  // namespace

Hooks make_hooks() {
  return {
      .barrier = [](int line) { machine().barrier(line); },
      .access = [](const void* address, int bytes, bool writes) { machine().access(address, bytes, writes); },
      .shuffle_xor = shuffle_xor,
      .wait_for_previous_kernel = [] { machine().thread().is_early = false; },
      .half_to_float = [](uint16_t bits) { return widened(bits, false); },
      .float_to_half = narrowed,
      .copy_async = copy_async,
      .commit_copies = [] { machine().thread().copies.commit(); },
      .wait_for_copies = wait_for_copies,
      .load_matrices = load_matrices,
      .multiply_fragments = multiply_fragments,
      .multiply_byte_fragments = multiply_byte_fragments,
      .make_gate = make_gate,
      .arrive = [](void* gate, unsigned expected_bytes) { update_gate(gate, 1, expected_bytes); },
      .wait_at = wait_at,
      .copy_tile = copy_tile,
      .multiply_tiles =
          [](const TileProduct& product) { machine().thread().products.open.push_back(product); },
      .commit_products = [] { machine().thread().products.commit(); },
      .wait_for_products = wait_for_products,
      .wait_for_change = [](const uint64_t& counter,
                            const char* what) { machine().wait_for_change(counter, what); },
      .fault = [](const char* violation) { machine().fault(violation); }};
}

}  // namespace temper::emulate
