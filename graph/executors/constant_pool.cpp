#include "graph/executors/constant_pool.h"

#include "core/error.h"
#include "device/device_memory.h"

namespace temper::graph {
namespace {

constexpr std::string_view stored_prefix = "stored ";

std::string key_of(const StoredTensor* stored) {
  return fmt::format("{}{}", stored_prefix, static_cast<const void*>(stored));
}

std::string key_of(const NetworkNode& recipe, size_t output) {
  std::string key = fmt::format("output {} of {}", output, recipe.pass->text());
  for (const Slot& input : recipe.inputs) key += fmt::format(" #{}", input.index);
  return key;
}

}  // namespace

Slot ConstantPool::intern(std::string key, FunctionRef<NetworkConstant()> make) {
  const auto [place, is_new] = places_.try_emplace(std::move(key), constants_.size());
  if (is_new) {
    const auto bytes = static_cast<double>(constants_.emplace_back(make()).type.bytes());
    (place->first.starts_with(stored_prefix) ? stored_bytes_ : derived_bytes_) += bytes;
  }
  return {Slot::Kind::constant, place->second};
}

Slot ConstantPool::stored(const TensorInfo& tensor) {
  const auto load = [model = model_, stored = tensor.stored, name = tensor.name](const Target& target,
                                                                                 std::byte* to) {
    try {
      const std::string bytes = read_bytes(*stored, model->folder);
      copy_on(target, to, bytes.data(), std::ssize(bytes));
    } catch (const CannotInfer& error) {
      reject("the weight {} can't be loaded: {}", quote(name), error.what());
    }
  };
  return intern(key_of(tensor.stored), [&] { return NetworkConstant{tensor.name, *tensor.type, load}; });
}

Slot ConstantPool::literal(const TensorType& type, Bytes bytes) {
  return intern("literal " + std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()), [&] {
    return NetworkConstant{.type = type,
                           .load = [bytes = std::move(bytes)](const Target& target, std::byte* to) {
                             copy_on(target, to, bytes.data(), std::ssize(bytes));
                           }};
  });
}

Slot ConstantPool::worked_out(const NetworkNode& recipe, size_t output) {
  return intern(key_of(recipe, output), [&] {
    return NetworkConstant{.type = recipe.pass->outputs()[output], .recipe = recipe, .recipe_output = output};
  });
}

bool ConstantPool::has(const NetworkNode& recipe) const { return places_.contains(key_of(recipe, 0)); }

// One that no node reads is there with no data, so that replacing it gets the right error.
std::vector<NetworkConstant> ConstantPool::take() && {
  for (const auto& entry : built_in_) {
    const auto empty = [&] { return NetworkConstant{entry.second, {{0}}, [](const Target&, std::byte*) {}}; };
    const Slot slot = intern(key_of(entry.first), empty);
    constants_[slot.index].is_built_in = true;
  }
  return std::move(constants_);
}

}  // namespace temper::graph
