#include "api/tensors.h"

#include <algorithm>

#include "device/device_memory.h"
#include "device/gpu/source.h"

namespace temper::api {
namespace {

std::string mismatch_text(Mismatch mismatch, const DLTensor& tensor, const TensorType& type) {
  if (is_packed_bytes(tensor, type.dtype) && mismatch == Mismatch::shape) {
    return fmt::format("is {}:u8, but {} takes {}, with two elements in each", given_shape(tensor),
                       type.text(), counted(type.bytes(), "byte"));
  }
  if (is_packed_bytes(tensor, type.dtype) && mismatch == Mismatch::strides) return "must be contiguous";
  if (mismatch == Mismatch::dtype) {
    const std::optional<DType> dtype = dtype_of(tensor.dtype);
    return fmt::format(
        "is {}, but must be {}{}",
        dtype ? std::string(name_of(*dtype))
              : fmt::format("of DLPack's type {} with {} bits", tensor.dtype.code, tensor.dtype.bits),
        name_of(type.dtype), bits_of(type.dtype) == 4 ? ", or u8 with two elements in each byte" : "");
  }
  if (mismatch == Mismatch::shape)
    return fmt::format("is {}, but must be {}", given_shape(tensor), shape_text(type.shape));
  if (mismatch == Mismatch::data) return "has no data, or data that is not aligned to its elements";
  return fmt::format(
      "{}, but must have the strides {}",
      tensor.strides != nullptr
          ? "has the strides " + value_text(Integers(tensor.strides, tensor.strides + tensor.ndim))
          : "is contiguous",
      value_text(type.element_strides()));
}

// The memory of one of a call's tensors, or of its workspace.
struct MemorySpan {
  enum class Kind : uint8_t { input, output, workspace };

  uintptr_t start;
  uintptr_t end;
  Kind kind;
  uint32_t index;
};

std::string span_text(const MemorySpan& span, const CallMemory& call) {
  if (span.kind == MemorySpan::Kind::workspace) return "the workspace";
  return span.kind == MemorySpan::Kind::input ? "input " + quote(call.input_names[span.index])
                                              : "output " + quote(call.output_names[span.index]);
}

void check_pair(MemorySpan one, MemorySpan other, const CallMemory& call,
                FunctionRef<bool(size_t, size_t)> may_be_same) {
  using Kind = MemorySpan::Kind;
  if (one.kind == Kind::input && other.kind == Kind::input) return;
  // The message starts with an output, and of two with the later.
  const auto rank = [](const MemorySpan& span) {
    return std::pair(span.kind == Kind::workspace ? -1 : static_cast<int>(span.kind), span.index);
  };
  if (rank(one) < rank(other)) std::swap(one, other);
  if (one.start == other.start && other.kind == Kind::input && may_be_same(one.index, other.index)) return;
  reject("{} overlaps {}", span_text(one, call), span_text(other, call));
}

}  // namespace

bool has_shape(const DLTensor& tensor) {
  return tensor.ndim == 0 || (tensor.ndim > 0 && tensor.ndim <= int{max_rank} && tensor.shape != nullptr);
}

std::string given_shape(const DLTensor& tensor) {
  if (!has_shape(tensor)) return fmt::format("of {} axes", tensor.ndim);
  return shape_text({shape_of(tensor).begin(), shape_of(tensor).end()});
}

void check_tensor(const DLTensor& tensor, const SizedType& type, DeviceKind device, std::string_view role,
                  std::string_view name) {
  const bool is_copied = role == "weight";
  const DLDeviceType wanted = dl_device_of(device).device_type;
  if (!is_on(tensor, wanted) && !(is_copied && is_on(tensor, kDLCPU))) {
    reject("{} {} is on DLPack's device {}:{}, but the plan runs on {}, which is {}:0", role, quote(name),
           static_cast<int>(tensor.device.device_type), tensor.device.device_id, name_of(device),
           static_cast<int>(wanted));
  }
  if (const Mismatch mismatch = find_mismatch(tensor, type.largest(), type.shape());
      mismatch != Mismatch::none)
    reject("{} {} {}", role, quote(name), mismatch_text(mismatch, tensor, type.type()));
  if (device != DeviceKind::cpu && !is_copied &&
      reinterpret_cast<uintptr_t>(data_of(tensor)) % gpu::tensor_alignment != 0)
    reject("{} {} is on a GPU, so it must start on a multiple of {} bytes", role, quote(name),
           gpu::tensor_alignment);
}

void check_count(const DLTensor* tensors, size_t count, const Names& names, std::string_view role) {
  if (count == names.size() && (tensors != nullptr || count == 0)) return;
  reject("the plan takes {} ({}), but was given {}", counted(std::ssize(names), role), printable(join(names)),
         tensors != nullptr ? count : 0);
}

void check_overlaps(const CallMemory& call, FunctionRef<bool(size_t, size_t)> may_be_same) {
  std::array<MemorySpan, 2 * max_ports + 1> all;
  size_t count = 0;
  const auto add = [&](const std::byte* data, int64_t bytes, MemorySpan::Kind kind, size_t index) {
    const auto start = reinterpret_cast<uintptr_t>(data);
    if (bytes > 0) all[count++] = {start, start + bytes, kind, static_cast<uint32_t>(index)};
  };
  for (size_t i = 0; i < call.inputs.size(); ++i)
    add(data_of(call.inputs[i]), call.input_bytes(i), MemorySpan::Kind::input, i);
  for (size_t i = 0; i < call.outputs.size(); ++i)
    add(data_of(call.outputs[i]), call.output_bytes(i), MemorySpan::Kind::output, i);
  add(call.workspace.data(), std::ssize(call.workspace), MemorySpan::Kind::workspace, 0);
  std::ranges::sort(std::span(all).first(count), {}, &MemorySpan::start);
  for (size_t i = 0; i < count; ++i) {
    for (size_t later = i + 1; later < count && all[later].start < all[i].end; ++later)
      check_pair(all[i], all[later], call, may_be_same);
  }
}

}  // namespace temper::api
