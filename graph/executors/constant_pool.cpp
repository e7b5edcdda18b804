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

// Unless the model came through a pipe, it is not held. Its mapped pages would count as the process's own
// while the weights load.
std::function<std::string()> reader_of(const StoredTensor& stored,
                                       const std::shared_ptr<const Model>& model) {
  if (!model->open_file) return [&stored, model] { return read_bytes(stored, model->folder); };
  const int64_t offset = stored.message.empty() ? 0 : stored.message.data() - model->file->bytes().data();
  return [name = stored.name, type = stored.type, size = stored.message.size(), offset,
          file = model->open_file, folder = model->folder] {
    std::string message(size, '\0');
    file->read(offset, std::as_writable_bytes(std::span(message)));
    return read_bytes({name, type, message}, folder);
  };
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

std::shared_ptr<const OpenFile> ConstantPool::file_at(const Path& location) {
  // Some models have a file for each weight.
  constexpr size_t most_open_files = 16;
  if (location.empty()) return model_->open_file;
  if (!files_.contains(location) && files_.size() < most_open_files)
    files_[location] = OpenFile::open(model_->folder / location);
  return files_.contains(location) ? files_.at(location) : nullptr;
}

Slot ConstantPool::stored(const TensorInfo& tensor) {
  return intern(key_of(tensor.stored), [&] {
    NetworkConstant constant{tensor.name, *tensor.type};
    const int64_t size = tensor.type->bytes();
    const std::optional<RawPlace> place = raw_place_of(*tensor.stored, model_->file->bytes());
    const std::shared_ptr<const OpenFile> file = place ? file_at(place->location) : nullptr;
    constant.loads_again = file && place->offset >= 0 && place->offset <= file->size() - size;
    if (constant.loads_again) {
      constant.load = [file, offset = place->offset, size](const Target& target, std::byte* to) {
        fill_on(target, to, size, [&](std::byte* host) { file->read(offset, {host, host + size}); });
      };
      return constant;
    }
    constant.load = [read = reader_of(*tensor.stored, model_), name = tensor.name](const Target& target,
                                                                                   std::byte* to) {
      try {
        const std::string bytes = read();
        copy_on(target, to, bytes.data(), std::ssize(bytes));
      } catch (const CannotInfer& error) {
        reject("the weight {} can't be loaded: {}", quote(name), error.what());
      }
    };
    return constant;
  });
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

Names ConstantPool::built_in_names() const {
  Names names;
  for (const auto& [stored, name] : built_in_) names.push_back(name);
  return names;
}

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
