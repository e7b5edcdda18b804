#include "import/torch/quantized.h"

#include "core/error.h"
#include "core/text.h"
#include "import/torch/dtypes.h"

namespace temper::importer {
namespace {

Shape shape_of_rank(const TorchArguments& args, size_t i, size_t rank) {
  Shape shape = args.shape(i);
  if (shape.size() != rank) reject("argument {} does not have {} axes", i + 1, rank);
  return shape;
}

}  // namespace

// Its arguments are x, its scale and zero point, packed [K, N] weights, theirs, the bias, y's, and y's dtype.
WorkloadBuilder onednn_qlinear(const std::string& op, const TorchArguments& args) {
  const TensorType x = args.tensor(0);
  if (x.shape.empty()) reject("it multiplies a scalar");
  const Shape w = shape_of_rank(args, 3, 2);
  const DType result = dtype_argument(args, 9).value_or(x.dtype);
  const bool requantizes = is_integer(result);
  Names inputs{TensorType{{w[1], w[0]}, args.dtype(3)}.text(), "scalar", TensorType{{}, x.dtype}.text(),
               TensorType{product(args.shape(4)) == 1 ? Shape{} : args.shape(4)}.text()};
  if (requantizes) inputs.push_back("scalar " + TensorType{{}, result}.text());
  if (args.is_tensor(6)) inputs.push_back(TensorType{{w[1]}, requantizes ? DType::i32 : DType::f32}.text());
  WorkloadBuilder builder(
      TensorType{{product(std::span(x.shape).first(x.shape.size() - 1)), x.shape.back()}, x.dtype});
  builder.then(op, join(inputs, " ")).dtype = requantizes ? result : DType::f32;
  return builder.cast(result);
}

// Its arguments are x, packed weights, the block size, and [blocks, N, 2] pairs of a scale and an offset.
WorkloadBuilder aten_int4_product(const std::string& op, const TorchArguments& args) {
  const int64_t depth = shape_of_rank(args, 0, 2)[1];
  const Shape pairs = shape_of_rank(args, 3, 3);
  if (pairs[0] == 0 || depth % pairs[0] != 0) reject("its blocks don't divide K");
  const std::string blocks = TensorType{{pairs[1], pairs[0]}, args.dtype(3)}.text();
  return WorkloadBuilder(args.tensor(0))
      .then(op, fmt::format("{} {} {} block_size={}", TensorType{{pairs[1], depth}, DType::u4}.text(), blocks,
                            blocks, depth / pairs[0]));
}

WorkloadBuilder aten_int8_product(const std::string& op, const TorchArguments& args) {
  return WorkloadBuilder(args.tensor(0)).then(op, args.tensor(1).text() + " " + args.tensor(2).text());
}

}  // namespace temper::importer
