#include "schedules/network/weights.h"

#include <algorithm>

#include "device/device_memory.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"

namespace temper::inline schedules {

Weights::Weights(const Registry& registry, Target target, std::vector<NetworkConstant> constants)
    : registry_(registry), target_(std::move(target)), constants_(std::move(constants)) {
  for (NetworkConstant& constant : constants_) {
    data_.push_back(allocate_on(target_, constant.type.bytes()));
    // What it is loaded from may then go.
    constant.recipe ? work_out(data_.size() - 1)
                    : std::exchange(constant.load, {})(target_, data_.back().get());
  }
}

void Weights::work_out(size_t constant) {
  const NetworkNode& recipe = *constants_[constant].recipe;
  std::vector<const void*> inputs(recipe.inputs.size());
  std::ranges::transform(recipe.inputs, inputs.begin(), [&](const Slot& slot) { return data(slot.index); });
  if (!target_.gpu) check_values(recipe, inputs);
  Constants packed(inputs);
  const Plan plan =
      prepare(registry_, *recipe.pass, target_, untuned_choice(registry_, *recipe.pass, target_), packed);
  const std::shared_ptr<std::byte> workspace = allocate_on(target_, plan.workspace_bytes);
  std::vector<std::shared_ptr<std::byte>> memory;
  std::vector<void*> outputs;
  for (const TensorType& type : recipe.pass->outputs()) {
    const bool is_kept = outputs.size() == constants_[constant].recipe_output;
    outputs.push_back(
        memory.emplace_back(is_kept ? data_[constant] : allocate_on(target_, type.bytes())).get());
  }
  run_on(target_, [&](Stream stream) { plan.call({inputs, outputs, workspace.get(), stream}); });
}

int64_t Weights::bytes() const {
  int64_t total = 0;
  for (size_t i = 0; i < data_.size(); ++i) total += data_[i] ? constants_[i].type.bytes() : 0;
  return total;
}

size_t Weights::replaceable(std::string_view name) const {
  const auto found = std::ranges::find(constants_, name, &NetworkConstant::name);
  if (found == constants_.end() || name.empty()) {
    Names known;
    for (const NetworkConstant& constant : constants_) {
      if (!constant.name.empty() && !constant.is_built_in) known.push_back(constant.name);
    }
    reject("{}", unknown_name("weight", name, known));
  }
  if (found->is_built_in)
    reject("{} can't be replaced, since its values were built into the model as it loaded", quote(name));
  return found - constants_.begin();
}

std::vector<bool> Weights::replace(size_t constant, const void* from) {
  const int64_t size = constants_[constant].type.bytes();
  const std::shared_ptr<std::byte> old = allocate_on(target_, size);
  copy_on(target_, old.get(), data(constant), size);
  try {
    return overwrite(constant, from);
  } catch (const InputError&) {
    overwrite(constant, old.get());
    throw;
  }
}

std::vector<bool> Weights::overwrite(size_t constant, const void* from) {
  copy_on(target_, data_[constant].get(), from, constants_[constant].type.bytes());
  std::vector<bool> changed(constants_.size());
  changed[constant] = true;
  for (size_t later = constant + 1; later < constants_.size(); ++later) {
    const std::optional<NetworkNode>& recipe = constants_[later].recipe;
    changed[later] =
        recipe && std::ranges::any_of(recipe->inputs, [&](const Slot& slot) { return changed[slot.index]; });
    if (changed[later]) work_out(later);
  }
  return changed;
}

}  // namespace temper::inline schedules
