// Targets and .npy files.
#include "core/tensor/npy.h"
#include "device/target.h"
#include "fuzz/targets.h"

namespace temper::fuzz {
namespace {

// The caller chooses a tensor's type and owns its memory. This one follows the file, up to a point.
constexpr int64_t most_npy_elements = 4096;

// Any other is refused at once.
DType dtype_named_in(std::string_view bytes) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f64, DType::i8, DType::u8, DType::i32, DType::u32,
                            DType::i64, DType::boolean}) {
    if (bytes.find(numpy_descr(dtype)) != std::string_view::npos) return dtype;
  }
  return DType::f32;
}

std::string npy_elements(const Path& path, const TensorType& type) {
  std::vector<char> data(type.bytes());
  read_npy(path, type, reinterpret_cast<std::byte*>(data.data()));
  return {data.begin(), data.end()};
}

}  // namespace

void fuzz_targets(std::string_view bytes) {
  const std::string text = parse_target(bytes, 1).text();
  ensure_same(text, read_back(text, [&] { return parse_target(text, 1).text(); }));
}

void fuzz_npy(std::string_view bytes) {
  const Path path = scratch_file("given.npy", bytes);
  TensorType type{read_npy_shape(path), dtype_named_in(bytes)};
  if (type.elements() > most_npy_elements) type.shape = {most_npy_elements};
  const std::string elements = npy_elements(path, type);

  const Path copy = path.parent_path() / "written.npy";
  write_npy(copy, type, reinterpret_cast<const std::byte*>(elements.data()));
  ensure_same(elements, read_back(type.text(), [&] { return npy_elements(copy, type); }));

  if (type.shape.empty() || type.elements() == 0) return;
  TensorType with_gaps = type;
  with_gaps.strides = type.element_strides();
  for (int64_t& stride : with_gaps.strides) stride *= 2;
  const size_t size = size_of(type.dtype);
  const std::string spread = read_back(type.text(), [&] { return npy_elements(path, with_gaps); });
  for (size_t at = 0; at < elements.size(); at += size)
    ensure_same(elements.substr(at, size), spread.substr(2 * at, size));
}

}  // namespace temper::fuzz
