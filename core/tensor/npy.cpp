// The layout: a magic string, two version bytes, the header's length (two little-endian bytes in version 1,
// four after that), the header as a Python dictionary, and then the data.
#include "core/tensor/npy.h"

#include <fstream>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/system/file_uses.h"
#include "core/text.h"

namespace temper {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr int64_t max_header_bytes = 65535;
constexpr int64_t data_alignment = 64;

void read_exactly(std::istream& file, void* data, int64_t bytes) {
  if (!file.read(static_cast<char*>(data), bytes)) {
    reject("the file is cut short");
  }
}

std::string read_header(std::istream& file) {
  std::string start(magic.size() + 2, '\0');
  if (!file.read(start.data(), std::ssize(start)) || !start.starts_with(magic)) reject("not a .npy file");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) reject(".npy format version {} is not one of 1, 2 and 3", version);

  uint32_t length = 0;
  read_exactly(file, &length, version == 1 ? 2 : 4);
  if (length > max_header_bytes) reject("the header has {} bytes; the limit is {}", length, max_header_bytes);
  std::string header(length, '\0');
  read_exactly(file, header.data(), length);
  return replace_all(join(words(header), ""), "\"", "'");
}

// What stands between `opening` and the next of `closers`.
std::string between(const std::string& header, std::string_view opening, std::string_view closers) {
  const size_t start = header.find(opening);
  const size_t end =
      start == std::string::npos ? start : header.find_first_of(closers, start + opening.size());
  if (end == std::string::npos) reject("the header {} is not that of a plain array", quote(header));
  return header.substr(start + opening.size(), end - start - opening.size());
}

Shape header_shape(const std::string& header) {
  std::string sizes = between(header, "'shape':(", ")");
  if (sizes.ends_with(',')) sizes.pop_back();
  return sizes.empty() ? Shape{} : parse_tensor_type(replace_all(sizes, ",", "x")).shape;
}

// Reads elements that are stored in the row-major order of `shape`, and puts them at `strides`.
void read_scattered(std::istream& file, const Shape& shape, const Shape& strides, int64_t size,
                    std::byte* data) {
  for (int64_t i = 0, count = product(shape); i < count; ++i)
    read_exactly(file, data + offset_of(i, shape, strides) * size, size);
}

// NumPy has no 4-bit dtype, so a file holds the bytes: in rows, if each row has whole bytes.
Shape shape_in_file(const TensorType& type) {
  Shape shape = type.shape;
  if (bits_of(type.dtype) >= 8) return shape;
  if (shape.empty() || shape.back() % 2 != 0) return {type.bytes()};
  shape.back() /= 2;
  return shape;
}

// The type of what the file holds. The bytes of 4-bit elements may come in any shape.
TensorType checked_type(const std::string& header, const TensorType& type) {
  const std::string descr = between(header, "'descr':'", "'");
  if (bits_of(type.dtype) == 4) {
    TensorType bytes{header_shape(header), DType::u8};
    if (descr == numpy_descr(type.dtype) && bytes.elements() == type.bytes()) return bytes;
    reject(
        "the file is {} of {}, but the workload needs {}; save {} of uint8, with the first of two elements "
        "in the low half of each",
        shape_text(bytes.shape), quote(descr), type.text(), shape_text(shape_in_file(type)));
  }
  if (descr != numpy_descr(type.dtype)) {
    const std::string recipe = type.dtype == DType::bf16 ? "(x.astype('<f4').view('<u4') >> 16)" : "x";
    reject("the file's dtype is {}, but the workload needs {}; save {}.astype('{}')", quote(descr),
           name_of(type.dtype), recipe, numpy_descr(type.dtype));
  }
  if (const Shape shape = header_shape(header); shape != type.shape)
    reject("the file's shape is {}, but the workload needs {}", shape_text(shape), shape_text(type.shape));
  return type;
}

std::ifstream open_npy(const Path& path) {
  note_input(path);
  std::ifstream file(path, std::ios::binary);
  if (!file) reject("can't read {}: {}", path.string(), system_error_text());
  return file;
}

}  // namespace

Shape read_npy_shape(const Path& path) {
  std::ifstream file = open_npy(path);
  return rejecting_at(path.string(), [&] { return header_shape(read_header(file)); });
}

void read_npy(const Path& path, const TensorType& type, std::byte* data) {
  std::ifstream file = open_npy(path);
  rejecting_at(path.string(), [&] {
    const std::string header = read_header(file);
    const TensorType held = checked_type(header, type);
    const Shape strides = held.element_strides();
    if (between(header, "'fortran_order':", ",}") == "True") {
      read_scattered(file, {held.shape.rbegin(), held.shape.rend()}, {strides.rbegin(), strides.rend()},
                     size_of(held.dtype), data);
    } else if (!held.strides.empty()) {
      read_scattered(file, held.shape, strides, size_of(held.dtype), data);
    } else {
      read_exactly(file, data, type.bytes());
    }
  });
}

void write_npy(const Path& path, const TensorType& type, const std::byte* data) {
  std::string sizes;
  for (const int64_t size : shape_in_file(type)) sizes += fmt::format("{},", size);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}",
                                   numpy_descr(type.dtype), sizes);
  const int64_t prefix_bytes = std::ssize(magic) + 4;
  header.resize(round_up(prefix_bytes + std::ssize(header) + 1, data_alignment) - prefix_bytes, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() & 0xff),
                                       static_cast<char>(header.size() >> 8)};
  replace_file(path, {magic, version_and_length, header,
                      std::string_view(reinterpret_cast<const char*>(data), type.bytes())});
}

}  // namespace temper
