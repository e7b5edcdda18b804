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
  if (mismatch == Mismatch::dtype) {
    const std::optional<DType> dtype = dtype_of(tensor.dtype);
    return fmt::format(
        "is {}, but must be {}",
        dtype ? std::string(name_of(*dtype))
              : fmt::format("of DLPack's type {} with {} bits", tensor.dtype.code, tensor.dtype.bits),
        name_of(type.dtype));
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

std::string shapes_text(const NetworkVariant& variant) {
  Names shapes;
  for (const TensorType& type : variant.inputs) shapes.push_back(shape_text(type.shape));
  return join(shapes, " ");
}

using Bytes = std::span<const std::byte>;

bool overlap(Bytes left, Bytes right) {
  const auto start = [](Bytes bytes) { return reinterpret_cast<uintptr_t>(bytes.data()); };
  return !left.empty() && !right.empty() && start(left) < start(right) + right.size() &&
         start(right) < start(left) + left.size();
}

Bytes bytes_of(const DLTensor& tensor, const TensorType& type) {
  return {data_of(tensor), static_cast<size_t>(type.bytes())};
}

bool works_in_place(const NetworkVariant& variant) {
  return variant.nodes.size() == 1 &&
         std::ranges::all_of(variant.nodes.front().pass->stages,
                             [](const Stage& stage) { return stage.op->steps != nullptr; });
}

}  // namespace

void check_tensor(const DLTensor& tensor, const TensorType& type, DeviceKind device, std::string_view role,
                  std::string_view name) {
  const bool is_copied = role == "weight";
  const DLDeviceType wanted = dl_device_of(device).device_type;
  if (!is_on(tensor, wanted) && !(is_copied && is_on(tensor, kDLCPU))) {
    reject("{} {} is on DLPack's device {}:{}, but the plan runs on {}, which is {}:0", role, quote(name),
           static_cast<int>(tensor.device.device_type), tensor.device.device_id, name_of(device),
           static_cast<int>(wanted));
  }
  if (const Mismatch mismatch = find_mismatch(tensor, type); mismatch != Mismatch::none)
    reject("{} {} {}", role, quote(name), mismatch_text(mismatch, tensor, type));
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

size_t checked_variant(const Executable& executable, DlTensors inputs) {
  const Network& network = executable.network();
  std::optional<size_t> variant = network.variants.size() == 1 ? std::optional<size_t>(0) : std::nullopt;
  if (!variant && std::ranges::all_of(inputs, has_shape))
    variant = executable.find_variant([&](size_t input) { return shape_of(inputs[input]); });
  if (!variant) {
    Names shapes;
    for (const DLTensor& input : inputs) shapes.push_back(given_shape(input));
    reject("the inputs are {}, which is none of the plan's {} sizes, from {} to {}", join(shapes, " "),
           network.variants.size(), shapes_text(network.variants.front()),
           shapes_text(network.variants.back()));
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    check_tensor(inputs[i], network.variants[*variant].inputs[i], executable.target().device, "input",
                 network.inputs[i]);
  return *variant;
}

void check_outputs(const Executable& executable, size_t number, DlTensors inputs, DlTensors outputs,
                   Bytes workspace) {
  const Network& network = executable.network();
  const NetworkVariant& variant = network.variants[number];
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (overlap(bytes_of(inputs[i], variant.inputs[i]), workspace))
      reject("input {} overlaps the workspace", quote(network.inputs[i]));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = network.outputs[i];
    check_tensor(outputs[i], variant.outputs[i], executable.target().device, "output", name);
    const Bytes output = bytes_of(outputs[i], variant.outputs[i]);
    if (overlap(output, workspace)) reject("output {} overlaps the workspace", quote(name));
    for (size_t other = 0; other < i; ++other) {
      if (overlap(output, bytes_of(outputs[other], variant.outputs[other])))
        reject("output {} overlaps output {}", quote(name), quote(network.outputs[other]));
    }
    for (size_t other = 0; other < inputs.size(); ++other) {
      const Bytes input = bytes_of(inputs[other], variant.inputs[other]);
      const bool is_same = input.data() == output.data() && variant.inputs[other] == variant.outputs[i];
      if (overlap(output, input) && !(is_same && works_in_place(variant)))
        reject("output {} overlaps input {}", quote(name), quote(network.inputs[other]));
    }
  }
}

}  // namespace temper::api
