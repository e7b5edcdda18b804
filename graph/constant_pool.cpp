#include "graph/constant_pool.h"

#include "core/device_memory.h"
#include "core/element.h"
#include "core/error.h"

namespace temper::graph {

Slot ConstantPool::intern(std::string key, FunctionRef<NetworkConstant()> make) {
  const auto [place, is_new] = places_.try_emplace(std::move(key), constants.size());
  if (is_new) constants.push_back(make());
  return {Slot::Kind::constant, place->second};
}

Slot ConstantPool::stored(const Tensor& tensor) {
  const auto load = [model = model_, stored = tensor.stored, name = tensor.name](const Target& target,
                                                                                 std::byte* to) {
    try {
      const std::string bytes = read_bytes(*stored, model->folder);
      copy_on(target, to, bytes.data(), std::ssize(bytes));
    } catch (const Unknown& unknown) {
      reject("the weight {} can't be loaded: {}", quote(name), unknown.what());
    }
  };
  return intern(fmt::format("stored {}", static_cast<const void*>(tensor.stored)),
                [&] { return NetworkConstant{tensor.name, *tensor.type, load}; });
}

Slot ConstantPool::literal(const TensorType& type, const Reals& numbers) {
  std::vector<std::byte> bytes(type.bytes());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) write_element(bytes.data(), type.dtype, i, numbers[i]);
  return intern("literal " + std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()), [&] {
    return NetworkConstant{.type = type,
                           .load = [bytes = std::move(bytes)](const Target& target, std::byte* to) {
                             copy_on(target, to, bytes.data(), std::ssize(bytes));
                           }};
  });
}

Slot ConstantPool::worked_out(NetworkNode recipe) {
  std::string key = recipe.pass->text();
  for (const Slot& input : recipe.inputs) key += fmt::format(" #{}", input.index);
  return intern(key, [&] { return NetworkConstant{.type = recipe.pass->output(), .recipe = recipe}; });
}

}  // namespace temper::graph
