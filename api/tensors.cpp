#include "api/tensors.h"

#include <algorithm>

#include "device/device_memory.h"
#include "device/gpu/source.h"

namespace temper::api {
namespace {

bool has_shape(const DLTensor& tensor) {
  return tensor.ndim == 0 || (tensor.ndim > 0 && tensor.ndim <= int{max_rank} && tensor.shape != nullptr);
}

std::string given_shape(const DLTensor& tensor) {
  if (!has_shape(tensor)) return fmt::format("of {} axes", tensor.ndim);
  return shape_text({shape_of(tensor).begin(), shape_of(tensor).end()});
}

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

std::string shapes_text(const NetworkVariant& variant, int64_t below) {
  Names shapes(variant.inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = shape_text(variant.input(i, below).type().shape);
  return join(shapes, " ");
}

using Bytes = std::span<const std::byte>;

bool overlap(Bytes left, Bytes right) {
  const auto start = [](Bytes bytes) { return reinterpret_cast<uintptr_t>(bytes.data()); };
  return !left.empty() && !right.empty() && start(left) < start(right) + right.size() &&
         start(right) < start(left) + left.size();
}

Bytes bytes_of(const DLTensor& tensor, const SizedType& type) {
  return {data_of(tensor), static_cast<size_t>(type.bytes())};
}

bool works_in_place(const NetworkVariant& variant) {
  return variant.nodes.size() == 1 &&
         std::ranges::all_of(variant.nodes.front().pass->stages,
                             [](const Stage& stage) { return stage.op->steps != nullptr; });
}

}  // namespace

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

NetworkSize checked_size(const Executable& executable, DlTensors inputs) {
  const Network& network = executable.network();
  const NetworkVariant& first = network.variants.front();
  std::optional<NetworkSize> size;
  if (network.variants.size() == 1 && first.range.count == 1) {
    size = NetworkSize{};
  } else if (std::ranges::all_of(inputs, has_shape)) {
    // Packed bytes don't say what shape they have, so they serve only where that is fixed.
    size = executable.find_size([&](size_t input) {
      const TensorType& type = first.inputs[input];
      return is_packed_bytes(inputs[input], type.dtype) ? std::span(type.shape) : shape_of(inputs[input]);
    });
  }
  if (!size) {
    Names shapes;
    for (const DLTensor& input : inputs) shapes.push_back(given_shape(input));
    reject("the inputs are {}, which is none of the plan's {} sizes, from {} to {}", join(shapes, " "),
           network.size_count(), shapes_text(first, first.range.count - 1),
           shapes_text(network.variants.back(), 0));
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    check_tensor(inputs[i], network.variants[size->variant].input(i, size->below), executable.target().device,
                 "input", network.inputs[i]);
  return *size;
}

void check_outputs(const Executable& executable, NetworkSize size, DlTensors inputs, DlTensors outputs,
                   Bytes workspace) {
  const Network& network = executable.network();
  const NetworkVariant& variant = network.variants[size.variant];
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (overlap(bytes_of(inputs[i], variant.input(i, size.below)), workspace))
      reject("input {} overlaps the workspace", quote(network.inputs[i]));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = network.outputs[i];
    check_tensor(outputs[i], variant.output(i, size.below), executable.target().device, "output", name);
    const Bytes output = bytes_of(outputs[i], variant.output(i, size.below));
    if (overlap(output, workspace)) reject("output {} overlaps the workspace", quote(name));
    for (size_t other = 0; other < i; ++other) {
      if (overlap(output, bytes_of(outputs[other], variant.output(other, size.below))))
        reject("output {} overlaps output {}", quote(name), quote(network.outputs[other]));
    }
    for (size_t other = 0; other < inputs.size(); ++other) {
      const Bytes input = bytes_of(inputs[other], variant.input(other, size.below));
      const bool is_same = input.data() == output.data() && variant.inputs[other] == variant.outputs[i];
      if (overlap(output, input) && !(is_same && works_in_place(variant)))
        reject("output {} overlaps input {}", quote(name), quote(network.inputs[other]));
    }
  }
}

}  // namespace temper::api
