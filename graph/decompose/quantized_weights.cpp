// ONNX Runtime's ops on weights that are quantised in blocks.
//
// Those ops pack their integers into tensors of u8, with the first in the lowest bits. With 4 bits that is
// how temper holds a u4, so the weights are only viewed. Whatever else is done to them here is done as they
// load.
#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/onnx/dimensions.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {
namespace {

// Integers of that many bits in the bytes of one of a node's inputs.
struct PackedIntegers {
  int64_t bits;

  DType dtype() const { return bits == 8 ? DType::u8 : DType::u4; }  // 2 bits are widened.
  int64_t in_a_byte() const { return 8 / bits; }
  int64_t bytes_for(int64_t count) const { return ceil_div(count, in_a_byte()); }

  Symbol unpacked(Symbol bytes, const Shape& shape, GraphBuilder& b) const {
    if (bits == 2) {
      Integers widened;
      for (int64_t byte = 0; byte < 256; ++byte) {
        for (const int64_t pair : {byte & 15, byte >> 4}) widened.push_back((pair & 3) | (pair >> 2) << 4);
      }
      bytes = b.add("Gather", {b.cast(b.list(widened), DType::u8).reshaped({256, 2}),
                               b.cast(bytes.reshaped({-1}), DType::i32)});
    }
    return (bits == 8 ? bytes : bytes.then("temper.Nibbles")).reshaped(shape);
  }

  // Each row of packed zero points starts on a byte.
  Symbol zero_points(const Symbol& bytes, const Shape& shape, GraphBuilder& b) const {
    Shape padded = shape;
    padded.back() = round_up(shape.back(), in_a_byte());
    const Symbol all = unpacked(bytes, padded, b);
    return padded == shape ? all : b.cast(b.cast(all, DType::u8).sliced(-1, 0, shape.back()), dtype());
  }

  // What the zero points are if the node has none.
  Symbol middles(const Shape& shape, GraphBuilder& b) const {
    return b.cast(b.cast(b.integer(1 << (bits - 1)), DType::u8).expanded(shape), dtype());
  }
};

PackedIntegers packed_integers(const NodeContext& node) {
  const auto bits = node.get<int64_t>("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    throw CannotInfer(fmt::format("it has {} bits, and temper takes 2, 4 or 8", bits));
  return {bits};
}

// Older models have these matrices flat.
void check_rows(const NodeContext& node, size_t input, const char* name, int64_t rows, int64_t length) {
  const TensorType& type = node.type(input);
  if (type.elements() != size_product(rows, length) || (type.shape.size() > 1 && type.shape[0] != rows)) {
    reject("{} is {}, but K, N, bits and block_size ask for {} of {}", name, type.text(),
           counted(rows, "row"), length);
  }
}

// g_idx gives each position along K its block. This is the order of the positions in which the blocks are
// whole, and nothing if they are so already.
Integers order_by_blocks(const NodeContext& node, int64_t k, int64_t block_size) {
  const Integers blocks = node.integers(4);
  if (std::ssize(blocks) != k && std::ssize(blocks) != round_up(k, block_size))
    reject("g_idx is {}, but K is {}", node.type(4).text(), k);
  Integers order(k);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t position) { return blocks[position]; });
  for (int64_t i = 0; i < k; ++i) {
    if (blocks[order[i]] != i / block_size)
      throw CannotInfer("its g_idx does not put block_size positions in each block");
  }
  return std::ranges::is_sorted(order) ? Integers{} : order;
}

Symbols decompose_matmul_nbits(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  const auto k = node.get<int64_t>("K");
  const auto block_size = node.get<int64_t>("block_size");
  const int64_t n = output.back();
  const PackedIntegers packed = packed_integers(node);
  if (node.get<int64_t>("weight_prepacked", 0) != 0) throw CannotInfer("its weights are packed for CUDA");
  if (node.shape(0).back() != k) reject("A is {}, but K is {}", node.type(0).text(), k);
  if (block_size < 1 || block_size > INT32_MAX || block_size % packed.in_a_byte() != 0)
    reject("block_size is {}, but a block must take whole bytes, and be under 2^31", block_size);
  if (node.dtype(1) != DType::u8) reject("B is {}, but must be u8", name_of(node.dtype(1)));
  if (node.has(5) && node.shape(5) != Shape{n}) reject("bias is {}, but N is {}", node.type(5).text(), n);
  // A projection that is left out, such as an adapter's, has empty weights.
  if (node.type(1).elements() == 0)
    return {(node.has(5) ? b.input(5) : b.number(0, node.dtype(0))).expanded(output)};

  const int64_t blocks = ceil_div(k, block_size);
  check_rows(node, 1, "B", n, packed.bytes_for(blocks * block_size));
  check_rows(node, 2, "scales", n, blocks);
  Symbol zero_points;
  if (node.has(3)) {
    const bool are_packed = node.dtype(3) == DType::u8;
    check_rows(node, 3, "zero_points", n, are_packed ? packed.bytes_for(blocks) : blocks);
    zero_points =
        are_packed ? packed.zero_points(b.input(3), {n, blocks}, b) : b.input(3).reshaped({n, blocks});
  } else if (packed.bits == 2) {
    zero_points = packed.middles({n, blocks}, b);
  }

  Symbol x = b.input(0).reshaped({product(output) / n, k});
  Symbol w = packed.unpacked(b.input(1), {n, blocks * block_size}, b);
  if (const Integers order = node.has(4) ? order_by_blocks(node, k, block_size) : Integers{};
      !order.empty()) {
    const auto in_order = [&](const Symbol& matrix) {
      return b.add("Gather", {matrix, b.list(order)}, {{"axis", int64_t{1}}});
    };
    x = in_order(x);
    w = b.cast(in_order(b.cast(w, DType::u8)), packed.dtype());
  }
  const bool are_constant = node.tensor(1).is_constant && node.tensor(2).is_constant &&
                            (!node.has(3) || node.tensor(3).is_constant);
  return {b.add("temper.nbits_dense",
                {x, w, b.input(2).reshaped({n, blocks}), zero_points, b.optional_input(5)},
                {{"weights", are_constant ? "const" : "dynamic"},
                 {"block_size", block_size},
                 {"accuracy_level", node.get<int64_t>("accuracy_level", 0)}})
              .reshaped(output)};
}

// The whole table of a GatherBlockQuantized. Without zero points, i4 and u4 have 0, as in DequantizeLinear.
Symbol dequantized_table(const NodeContext& node, GraphBuilder& b) {
  const bool is_in_bytes = node.dtype(0) == DType::u8;
  if (!is_in_bytes && bits_of(node.dtype(0)) != 4)
    reject("data is {}, but must be i4, u4 or u8", name_of(node.dtype(0)));
  if (node.has(3) && node.dtype(3) != node.dtype(0))
    reject("zero_points is {}, but data is {}", name_of(node.dtype(3)), name_of(node.dtype(0)));
  const auto block_size = node.get<int64_t>("block_size", 128);
  if (block_size < 1 || block_size > INT32_MAX)
    reject("block_size is {}, but must be at least 1 and under 2^31", block_size);
  const int64_t axis = normalised_axis("quantize_axis", node.get<int64_t>("quantize_axis", 1), node.type(0));
  const PackedIntegers packed = is_in_bytes ? packed_integers(node) : PackedIntegers{8};
  if (packed.bits < 8 && axis + 1 != std::ssize(node.shape(0)))
    reject("quantize_axis is {}, but must be the last, along which the bytes are packed", axis);

  Shape table = node.shape(0);
  table.back() *= packed.in_a_byte();
  Shape scales = table;
  scales[axis] = ceil_div(table[axis], block_size);
  const auto check_shape = [&](size_t input, const char* name, const Shape& wanted) {
    if (node.shape(input) == wanted) return;
    reject("{} is {}, but with data of {} and a block_size of {} must be {}", name, node.type(input).text(),
           node.type(0).text(), block_size, shape_text(wanted));
  };
  check_shape(2, "scales", scales);
  Shape stored_zero_points = scales;
  stored_zero_points.back() = packed.bytes_for(scales.back());
  if (node.has(3)) check_shape(3, "zero_points", stored_zero_points);
  const Symbol zero_points = node.has(3)   ? packed.zero_points(b.input(3), scales, b)
                             : is_in_bytes ? packed.middles(scales, b)
                                           : Symbol();
  return b.add("DequantizeLinear", {packed.unpacked(b.input(0), table, b), b.input(2), zero_points},
               {{"axis", axis}, {"block_size", block_size}});
}

// rewrite/quantized_weights.h then makes the Gather read the integers. An index out of range gives zeros.
Symbols decompose_gather_block_quantized(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const int64_t axis = normalised_axis("gather_axis", node.get<int64_t>("gather_axis", 0), node.type(0));
  if (node.dtype(1) != DType::i32 && node.dtype(1) != DType::i64)
    reject("indices is {}, but must be i32 or i64", name_of(node.dtype(1)));
  const int64_t rows = node.shape(0)[axis];
  const Symbol indices = b.cast(b.input(1), DType::i64);
  const Symbol nearest = b.add("Clip", {indices, b.integer(-rows), b.integer(rows - 1)});
  const Symbol gathered = b.add("Gather", {dequantized_table(node, b), nearest}, {{"axis", axis}});
  Shape each_row = node.shape(1);
  each_row.resize(each_row.size() + node.shape(0).size() - axis - 1, 1);
  return {
      b.where(b.add("Equal", {indices, nearest}).reshaped(each_row), gathered, b.number(0, node.dtype(2)))};
}

}  // namespace

Decompositions quantized_weight_decompositions() {
  return {{"com.microsoft.GatherBlockQuantized", {decompose_gather_block_quantized}},
          {"com.microsoft.MatMulNBits", {decompose_matmul_nbits}}};
}

}  // namespace temper::graph
