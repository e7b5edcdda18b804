#include "import/common/workload_builder.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "core/value.h"

namespace temper::importer {
namespace {

void swap_matrix_axes(TensorType& type) {
  std::iter_swap(type.shape.end() - 1, type.shape.end() - 2);
  std::iter_swap(type.strides.end() - 1, type.strides.end() - 2);
}

struct StoredMatrix {
  TensorType type;  // With strides only if it is a view that temper can take.
  bool depth_last;
};

StoredMatrix as_stored(TensorType type, bool depth_is_last) {
  check_size(type);
  const size_t rank = type.shape.size();
  if (rank < 2) reject("a matrix has fewer than 2 axes");
  if (type.strides.size() != rank) type.strides = strides_for(type.shape, plain_order(rank));
  if (!depth_is_last) swap_matrix_axes(type);
  const bool depth_last =
      type.shape.back() == 1 || type.strides.back() == 1 || (type.strides[rank - 2] != 1 && depth_is_last);
  if (!depth_last) swap_matrix_axes(type);

  // A batch that repeats one matrix broadcasts, and the stride along a single element means nothing.
  int64_t span = 1;
  for (size_t axis = rank; axis-- > 0;) {
    if (axis + 2 < rank && type.strides[axis] == 0) type.shape[axis] = std::min<int64_t>(type.shape[axis], 1);
    if (type.shape[axis] == 1) type.strides[axis] = span;
    check_size({{type.shape[axis], type.strides[axis]}});
    span = type.shape[axis] * type.strides[axis];
  }
  if (type.elements() == 0 || type.strides.back() != 1 || overlaps_itself(type)) type.strides.clear();
  return {type, depth_last};
}

}  // namespace

WorkloadBuilder::WorkloadBuilder(const MatrixProduct& product) {
  for (const DType side : {product.a.dtype, product.b.dtype}) {
    if (!is_float(side) && side != DType::i8) reject("temper has no products of {}", name_of(side));
  }
  StoredMatrix a = as_stored(product.a, true);
  const StoredMatrix b = as_stored(product.b, false);
  const auto batch = [](const TensorType& type) { return Shape(type.shape.begin(), type.shape.end() - 2); };
  const std::optional<Shape> whole = broadcast(batch(product.a), batch(product.b));
  if (!whole) reject("the batches of its matrices differ");
  if (broadcast(batch(a.type), batch(b.type)) != whole) {  // Both repeat, but each product is still made.
    a.type = {{a.type.shape.end() - 2, a.type.shape.end()}, a.type.dtype};
    a.type.shape.insert(a.type.shape.begin(), whole->begin(), whole->end());
  }
  shape = product_shape(product.a.shape, product.b.shape).value_or(Shape{});
  if (shape.empty()) reject("the K sizes of its matrices differ");
  dtype = product.output.value_or(product.a.dtype == DType::i8 ? DType::i32 : product.a.dtype);

  const bool is_dense = whole->empty();
  text_ = fmt::format("{} {} {}", is_dense ? "dense" : "batch_matmul", a.type.text(), b.type.text());
  for (const TensorType& other : product.others) text_ += " " + other.text();
  text_ += fmt::format(" transpose_a={} transpose_b={} out_dtype={} alpha={} beta={}", !a.depth_last,
                       b.depth_last, name_of(dtype), product.alpha, product.beta);
  for (const auto& [name, strides] :
       {std::pair{is_dense ? 'x' : 'a', a.type.strides}, {is_dense ? 'w' : 'b', b.type.strides}}) {
    if (!strides.empty()) text_ += fmt::format(" {}_strides={}", name, value_text(strides));
  }
}

WorkloadBuilder& WorkloadBuilder::then(std::string_view op, std::string_view rest) {
  text_ += text_.empty() ? fmt::format("{} {} {}", op, input_, rest) : fmt::format(" then {} {}", op, rest);
  return *this;
}

WorkloadBuilder& WorkloadBuilder::combine(std::string_view op, const Shape& other) {
  shape = broadcast(shape, other).value_or(shape);
  return then(op, TensorType{other, dtype}.text());
}

WorkloadBuilder& WorkloadBuilder::cast(DType to) {
  return std::exchange(dtype, to) == to ? *this : then("cast", fmt::format("to={}", name_of(to)));
}

std::string WorkloadBuilder::text() const { return text_.empty() ? "identity " + input_ : text_; }

DType dtype_named(std::string_view name) {
  try {
    if (const DType dtype = parse_dtype(name); dtype != DType::f64 && bits_of(dtype) >= 8) return dtype;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it would suggest another name.
  }
  reject("temper has no kernels for the dtype {}", quote(name));
}

Shape in_order(const Shape& shape, const AxisOrder& order) {
  if (shape.size() != order.size()) return shape;
  Shape stored;
  for (const size_t axis : order) stored.push_back(shape[axis]);
  return stored;
}

Shape strides_for(const Shape& shape, const AxisOrder& order) {
  check_size({shape});
  const Shape stored = TensorType{in_order(shape, order)}.element_strides();
  Shape strides(shape.size());
  for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = stored[i];
  return strides;
}

}  // namespace temper::importer
