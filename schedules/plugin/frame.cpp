#include "schedules/plugin/frame.h"

#include "core/tensor/dl_tensor.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

const void* pack_for_plugin(const TemperCall* call, size_t input, const char* layout, int64_t bytes,
                            const char* (*fill)(void*, void*), void* context) noexcept {
  const auto* tuning = static_cast<const Tuning*>(call->host);
  if (tuning == nullptr || !tuning->pack) return nullptr;
  return tuning->pack(input, layout, bytes, [&](void* memory) { return fill(context, memory); });
}

void share_for_plugin(const TemperCall* call, int64_t count, void (*task)(void*, int64_t, int64_t, int64_t),
                      void* context) noexcept {
  const auto* tuning = static_cast<const Tuning*>(call->host);
  cpu::parallel_for(tuning != nullptr ? tuning->sharing : cpu::Sharing(), count,
                    [&](cpu::Range range) { task(context, range.begin, range.end, range.slot); });
}

std::string arch_of(const Target& target) {
  for (const char* option : {"isa", "arch"}) {
    if (target.options.has(option)) return target.options.word(option);
  }
  return "";
}

}  // namespace

Frame::Frame(const TemperImplementation& implementation, Stage stage, const Target& target)
    : implementation_(implementation),
      stage_(std::move(stage)),
      target_(target.kind),
      arch_(arch_of(target)),
      most_threads_(implementation.is_parallel != 0 ? target.threads : 1) {
  for (TensorType& input : stage_.inputs) add_tensor(input, target.device);
  for (TensorType& output : stage_.outputs) add_tensor(output, target.device);
  for (const char* name : std::span(implementation.attributes, implementation.attribute_count))
    add_attribute(stage_.attributes.at(name));
}

void Frame::add_tensor(TensorType& type, DeviceKind device) {
  tensors_.push_back({.device = dl_device_of(device),
                      .ndim = static_cast<int>(type.shape.size()),
                      .dtype = dl_dtype_of(type.dtype),
                      .shape = type.shape.data(),
                      .strides = strides_.emplace_back(type.element_strides()).data()});
}

void Frame::add_attribute(const Value& value) {
  auto& [text, integers, reals] = values_.emplace_back(Attribute{value_text(value)});
  if (const auto* flag = std::get_if<bool>(&value)) integers = {*flag ? 1 : 0};
  if (const auto* integer = std::get_if<int64_t>(&value)) integers = {*integer};
  if (const auto* list = std::get_if<Integers>(&value)) integers = *list;
  if (const auto* real = std::get_if<double>(&value)) reals = {*real};
  if (const auto* list = std::get_if<Reals>(&value)) reals = *list;
  attributes_.push_back({text.c_str(), integers.size() + reals.size(),
                         integers.empty() ? nullptr : integers.data(),
                         reals.empty() ? nullptr : reals.data()});
}

Tuning Frame::tuning(const Knobs& knobs) const {
  Tuning result;
  if (implementation_.is_parallel != 0) result.sharing = sharing_of(knobs);
  for (const TemperKnob& knob : std::span(implementation_.knobs, implementation_.knob_count))
    result.values.push_back(knobs.integer(knob.name));
  return result;
}

TemperCall Frame::call(const Tuning* tuning) const {
  return {.struct_size = sizeof(TemperCall),
          .user = implementation_.user,
          .target = target_.c_str(),
          .arch = arch_.c_str(),
          .input_count = stage_.inputs.size(),
          .inputs = tensors_.data(),
          .output_count = stage_.outputs.size(),
          .outputs = &tensors_[stage_.inputs.size()],
          .attributes = attributes_.data(),
          .knobs = tuning != nullptr ? tuning->values.data() : nullptr,
          .threads = tuning != nullptr ? tuning->sharing.threads : most_threads_,
          .pack = pack_for_plugin,
          .parallel_for = share_for_plugin,
          .host = const_cast<Tuning*>(tuning)};
}

}  // namespace temper::inline schedules
