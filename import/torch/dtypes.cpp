#include "import/torch/dtypes.h"

#include <array>

#include "core/error.h"
#include "import/common/workload_builder.h"

namespace temper::importer {
namespace {

// Booleans, integers, floats.
int category_of(DType dtype) { return is_float(dtype) ? 2 : (dtype == DType::boolean ? 0 : 1); }

// As torch.promote_types.
DType promote(DType left, DType right) {
  if (category_of(left) != category_of(right)) return category_of(left) > category_of(right) ? left : right;
  if (left == right || size_of(left) != size_of(right)) return size_of(left) > size_of(right) ? left : right;
  return is_float(left) ? DType::f32 : dtype_named("i16");
}

// Nothing unless it is a Python number whose kind the trace shows. Where the op takes a tensor, a number is
// recorded as one of 64 bits with no axes.
std::optional<DType> dtype_of_number(const TorchArguments& args, size_t i) {
  if (args.is_tensor(i)) {
    if (!args.shape(i).empty()) return std::nullopt;
    if (args.type(i) == "double") return DType::f32;
    return args.dtype(i) == DType::i64 ? std::optional(DType::i64) : std::nullopt;
  }
  const std::string value = args.value(i);
  if (value.empty()) return std::nullopt;
  if (value == "True" || value == "False") return DType::boolean;
  return to_integer(value) ? DType::i64 : DType::f32;
}

}  // namespace

// Tensors with axes decide, then those with none, then numbers. A later group counts only if it is of a
// higher category.
DType promoted_dtype(const TorchArguments& args, std::initializer_list<size_t> arguments) {
  std::array<std::optional<DType>, 3> groups;
  for (const size_t i : arguments) {
    const std::optional<DType> number = dtype_of_number(args, i);
    if (!number && !args.is_tensor(i)) continue;
    const DType dtype = number ? *number : args.dtype(i);
    std::optional<DType>& group = groups.at(number ? 2 : (args.shape(i).empty() ? 1 : 0));
    group = promote(group.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& group : groups) {
    if (group && (!result || category_of(*group) > category_of(*result))) result = group;
  }
  if (!result) reject("the trace does not say which dtype it has");
  return *result;
}

std::optional<DType> dtype_argument(const TorchArguments& args, size_t i) {
  // By c10::ScalarType's numbers.
  static const Names names =
      words("u8 i8 i16 i32 i64 f16 f32 f64 complex32 complex64 complex128 bool qint8 quint8 qint32 bf16");
  const std::optional<int64_t> code = to_integer(args.value(i));
  if (!code) return std::nullopt;
  return dtype_named(*code >= 0 && *code < std::ssize(names) ? names[*code] : "ScalarType " + args.value(i));
}

}  // namespace temper::importer
