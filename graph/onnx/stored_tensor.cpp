#include "graph/onnx/stored_tensor.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/tensor/element.h"
#include "graph/onnx/protobuf.h"

namespace temper::graph {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are read as ONNX stores them");

// The fields of TensorProto, in onnx.proto.
enum TensorField : uint8_t {
  tensor_dims = 1,
  tensor_data_type = 2,
  tensor_float_data = 4,
  tensor_int32_data = 5,
  tensor_int64_data = 7,
  tensor_name = 8,
  tensor_raw_data = 9,
  tensor_double_data = 10,
  tensor_uint64_data = 11,
  tensor_external_data = 13,
};

using ExternalPlace = std::map<std::string, std::string>;

void add_entry(ExternalPlace& place, std::string_view message) {
  std::string key;
  std::string value;
  for_each_field(message, [&](const Field& field) { (field.number == 1 ? key : value) = field.text(); });
  place[key] = value;
}

bool is_in_folder(const Path& location) {
  return !location.empty() && !location.is_absolute() && *location.begin() != "..";
}

int64_t offset_in(const ExternalPlace& place) {
  return place.contains("offset") ? to_integer(place.at("offset")).value_or(-1) : 0;
}

// The fields that may hold a tensor's elements.
struct DataFields {
  std::vector<std::string_view> pieces;
  Integers integers;
  ExternalPlace place;
};

DataFields data_fields(const StoredTensor& tensor) {
  DataFields data;
  for_each_field(tensor.message, [&](const Field& field) {
    const uint32_t number = field.number;
    if (number == tensor_raw_data || number == tensor_float_data || number == tensor_double_data)
      data.pieces.push_back(field.fixed_bytes());
    if (number == tensor_int32_data || number == tensor_int64_data || number == tensor_uint64_data)
      field.append_to(data.integers);
    if (number == tensor_external_data) add_entry(data.place, field.bytes());
  });
  return data;
}

std::string external_bytes(ExternalPlace place, const Path& folder, int64_t count) {
  const Path location = Path(place["location"]).lexically_normal();
  if (!is_in_folder(location))
    reject("its data is said to be in {}, which is outside the model's folder", quote(location.string()));
  if (std::error_code ignored; !std::filesystem::is_regular_file(folder / location, ignored))
    throw CannotInfer(fmt::format("it needs numbers from {}, which is missing", quote(location.string())));
  const MappedFile file(folder / location);
  const int64_t offset = offset_in(place);
  if (offset < 0 || offset > std::ssize(file.bytes()) - count)
    reject("{} is cut short: it lacks {} bytes at offset {}", quote(location.string()), count, offset);
  return std::string(file.bytes().substr(offset, count));
}

const std::map<int64_t, DType>& dtypes_by_code() {
  static const std::map<int64_t, DType> dtypes{{1, DType::f32},   {2, DType::u8},   {3, DType::i8},
                                               {6, DType::i32},   {7, DType::i64},  {9, DType::boolean},
                                               {10, DType::f16},  {11, DType::f64}, {12, DType::u32},
                                               {16, DType::bf16}, {21, DType::u4},  {22, DType::i4}};
  return dtypes;
}

}  // namespace

std::optional<DType> dtype_of_code(int64_t code) {
  const auto found = dtypes_by_code().find(code);
  return found == dtypes_by_code().end() ? std::nullopt : std::optional(found->second);
}

int64_t code_of_dtype(DType dtype) {
  for (const auto& [code, known] : dtypes_by_code()) {
    if (known == dtype) return code;
  }
  broken_invariant("a model's tensors have ONNX's dtypes");
}

StoredTensor read_tensor(std::string_view message) {
  StoredTensor tensor;
  std::optional<DType> dtype;
  ExternalPlace place;
  for_each_field(message, [&](const Field& field) {
    if (field.number == tensor_dims) field.append_to(tensor.type.shape);
    if (field.number == tensor_data_type) dtype = dtype_of_code(field.integer());
    if (field.number == tensor_name) tensor.name = field.text();
    if (field.number == tensor_external_data) add_entry(place, field.bytes());
  });
  tensor.location = place["location"];
  tensor.type.dtype = dtype.value_or(unsupported_dtype);
  if (dtype) tensor.message = message;
  return tensor;
}

StoredTensor read_sparse_tensor(std::string_view message) {
  constexpr uint32_t values_field = 1;
  constexpr uint32_t dims_field = 3;
  StoredTensor values;
  Shape shape;
  for_each_field(message, [&](const Field& field) {
    if (field.number == values_field) values = read_tensor(field.bytes());
    if (field.number == dims_field) field.append_to(shape);
  });
  return {values.name, {shape, values.type.dtype}, {}, values.location};
}

std::optional<RawPlace> raw_place_of(const StoredTensor& tensor, std::string_view model) {
  const DataFields data = rejecting_at("tensor " + quote(tensor.name), [&] { return data_fields(tensor); });
  if (!data.integers.empty()) return std::nullopt;
  if (data.pieces.size() == 1 && std::ssize(data.pieces.front()) == tensor.type.bytes())
    return RawPlace{{}, data.pieces.front().data() - model.data()};
  const Path location = Path(tensor.location).lexically_normal();
  if (!data.pieces.empty() || !is_in_folder(location)) return std::nullopt;
  return RawPlace{location, offset_in(data.place)};
}

std::string read_bytes(const StoredTensor& tensor, const Path& folder) {
  if (tensor.message.empty())
    throw CannotInfer("it needs numbers that are sparse, or of a dtype that temper lacks");
  return rejecting_at("tensor " + quote(tensor.name), [&] {
    const auto [pieces, integers, place] = data_fields(tensor);
    std::string bytes;
    for (const std::string_view piece : pieces) bytes += piece;
    // Each holds one element in its low bytes, also where that is a 16-bit float, or else two of 4 bits.
    const int64_t size = std::max<int64_t>(size_of(tensor.type.dtype), 1);
    for (const int64_t& bits : integers) bytes.append(reinterpret_cast<const char*>(&bits), size);
    const int64_t needed = tensor.type.bytes();
    if (bytes.empty() && !place.empty()) bytes = external_bytes(place, folder, needed);
    if (bytes.empty() && needed > 0) throw CannotInfer("it needs numbers that were stripped from the file");
    if (std::ssize(bytes) != needed)
      reject("it is {}, which takes {} bytes, but has {}", tensor.type.text(), needed, bytes.size());
    return bytes;
  });
}

}  // namespace temper::graph
