#include "graph/ir/tensor_info.h"

#include "core/error.h"
#include "core/tensor/element.h"
#include "kernels/cpu/integer_types.h"

namespace temper::graph {
namespace {

[[noreturn]] void give_up_folding() {
  throw CannotInfer("it depends on a constant past the limits on folding");
}

}  // namespace

void ConstantFolder::spend(int64_t elements) {
  if (elements > max_folding_work - work_) give_up_folding();
  work_ += elements;
}

const Bytes& ConstantFolder::bytes(const TensorInfo& tensor) {
  if (!tensor.is_constant || !tensor.type) throw CannotInfer("it depends on values that come at run time");
  const int64_t count = tensor.type->elements();
  if (count == 0) return known_[&tensor];
  const TensorInfo& own = *tensor.storage();
  if (const auto found = known_.find(&own); found != known_.end()) return found->second;
  if (!own.evaluator) throw CannotInfer("it depends on a constant that temper can't fold");
  if (count > max_folded_elements || depth_ == max_folding_depth) give_up_folding();

  // Before the work, so that an evaluator which fails at its end can't be tried for nothing again and again.
  spend(count);
  Bytes result;
  ++depth_;
  try {
    result = own.evaluator();
  } catch (...) {
    --depth_;
    throw;
  }
  --depth_;
  ensure(std::ssize(result) == tensor.type->bytes(), "an evaluator gives every element");
  return known_[&own] = std::move(result);
}

Reals ConstantFolder::numbers(const TensorInfo& tensor) {
  const Bytes& held = bytes(tensor);
  spend(tensor.type->elements());
  Reals result(tensor.type->elements());
  for (int64_t i = 0; i < std::ssize(result); ++i)
    result[i] = read_element(held.data(), tensor.type->dtype, i);
  return result;
}

Integers ConstantFolder::integers(const TensorInfo& tensor) {
  const Bytes& held = bytes(tensor);
  if (tensor.type->dtype == DType::i64) {
    spend(tensor.type->elements());
    const auto* const first = reinterpret_cast<const int64_t*>(held.data());
    return {first, first + tensor.type->elements()};
  }
  Integers result;
  for (const double number : numbers(tensor))
    result.push_back(static_cast<int64_t>(round_to(DType::i64, number)));
  return result;
}

Bytes tabulate(DType dtype, int64_t count, FunctionRef<double(int64_t)> element) {
  Bytes bytes(TensorType{{count}, dtype}.bytes());
  for (int64_t i = 0; i < count; ++i) write_element(bytes.data(), dtype, i, element(i));
  return bytes;
}

Bytes tabulate_integers(DType dtype, int64_t count, FunctionRef<int64_t(int64_t)> element) {
  if (bits_of(dtype) == 4)
    return tabulate(dtype, count,
                    [&](int64_t i) { return wrap_to(dtype, static_cast<double>(element(i) & 15)); });
  Bytes bytes(count * size_of(dtype));
  cpu::with_integer_type(dtype, [&]<class Stored>(Stored) {
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<Stored*>(bytes.data())[i] = static_cast<Stored>(element(i));
  });
  return bytes;
}

Evaluator stored_evaluator(const StoredTensor& stored, const Path& folder) {
  return [&stored, &folder] {
    const std::string text = read_bytes(stored, folder);
    const auto bytes = std::as_bytes(std::span(text));
    return Bytes(bytes.begin(), bytes.end());
  };
}

}  // namespace temper::graph
