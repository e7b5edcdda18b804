#include "schedules/network/weights.h"

#include <algorithm>

#include "device/device_memory.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"

namespace temper::inline schedules {
namespace {

std::span<const Slot> recipe_inputs(const NetworkConstant& constant) {
  return constant.recipe ? std::span(constant.recipe->inputs) : std::span<const Slot>();
}

// As a bias is. Keeping those costs little, and spares their file.
bool is_small(const NetworkConstant& constant) { return constant.type.bytes() <= 32 * 1024; }

}  // namespace

Weights::Weights(const Registry& registry, Target target, std::vector<NetworkConstant> constants,
                 bool are_fixed)
    : registry_(registry),
      target_(std::move(target)),
      are_fixed_(are_fixed),
      constants_(std::move(constants)),
      uses_(constants_.size()),
      data_(constants_.size()) {
  for (size_t constant = 0; constant < constants_.size(); ++constant) {
    const std::span<const Slot> inputs = recipe_inputs(constants_[constant]);
    uses_[constant].holds_inputs = true;
    for (const Slot& input : inputs) {
      hold(input.index);
      if (inputs.size() > 1) need_again(input.index);
    }
  }
}

Weights::Weights(const Registry& registry, Target target, bool are_fixed)
    : Weights(registry, std::move(target), {}, are_fixed) {}

void Weights::add(NetworkConstant constant) {
  constants_.push_back(std::move(constant));
  uses_.push_back({.was_added = true});
  data_.emplace_back();
}

void Weights::need_again(size_t constant) {
  for (std::vector<size_t> left{constant}; !are_fixed_ && !left.empty();) {
    const size_t next = left.back();
    left.pop_back();
    if (std::exchange(uses_[next].is_needed_again, true)) continue;
    for (const Slot& input : recipe_inputs(constants_[next])) left.push_back(input.index);
  }
}

// With a stack of its own, since a chain of recipes may be as long as the model.
const std::byte* Weights::load(size_t constant) {
  for (std::vector<size_t> left{constant}; !left.empty();) {
    const size_t next = left.back();
    const std::span<const Slot> inputs = recipe_inputs(constants_[next]);
    const auto missing = std::ranges::find_if(inputs, [&](const Slot& input) { return !data_[input.index]; });
    if (!data_[next] && missing != inputs.end()) {
      left.push_back(missing->index);
      continue;
    }
    if (!data_[next]) make(next);
    left.pop_back();
  }
  return data(constant);
}

void Weights::make(size_t constant) {
  NetworkConstant& own = constants_[constant];
  data_[constant] = allocate_on(target_, own.type.bytes());
  try {
    own.recipe ? work_out(constant) : own.load(target_, data_[constant].get());
  } catch (...) {
    data_[constant].reset();
    throw;
  }
  if (uses_[constant].was_added) return;
  // What it is loaded from may then go.
  if (!own.loads_again || !uses_[constant].is_needed_again || is_small(own)) own.load = nullptr;
  if (!std::exchange(uses_[constant].holds_inputs, false)) return;
  for (const Slot& input : recipe_inputs(own)) let_go(input.index);
}

void Weights::let_go(size_t constant) {
  --uses_[constant].holders;
  release_if_unheld(constant);
}

void Weights::release_if_unheld(size_t constant) {
  const NetworkConstant& own = constants_[constant];
  const bool is_spare = !is_small(own) && (!uses_[constant].is_needed_again || own.load);
  const bool may_go = uses_[constant].was_added ? !is_small(own) && (own.recipe || own.load)
                                                : are_fixed_ || own.recipe || is_spare;
  if (uses_[constant].holders != 0 || !may_go) return;
  // The allocator keeps the pages of what is freed, and an aligned block never fits in the hole that its twin
  // has left. So the originals would stay in memory between their packed forms.
  if (!target_.gpu && data_[constant].use_count() == 1)
    release_pages(data_[constant].get(), own.type.bytes());
  data_[constant].reset();
}

void Weights::release_unheld() {
  for (size_t constant = 0; constant < data_.size(); ++constant) release_if_unheld(constant);
}

void Weights::work_out(size_t constant) {
  const NetworkNode& recipe = *constants_[constant].recipe;
  std::vector<const void*> inputs(recipe.inputs.size());
  std::ranges::transform(recipe.inputs, inputs.begin(), [&](const Slot& slot) { return data(slot.index); });
  if (!target_.gpu) check_values(recipe.name, *recipe.pass, inputs);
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

void reject_built_in(std::string_view name) {
  reject("{} can't be replaced, since its values were built into the model as it loaded", quote(name));
}

size_t Weights::replaceable(std::string_view name) const {
  if (are_fixed_) reject("the weights are fixed; only a model without link-params can have one replaced");
  const auto found = std::ranges::find(constants_, name, &NetworkConstant::name);
  if (found == constants_.end() || name.empty()) {
    Names known;
    for (const NetworkConstant& constant : constants_) {
      if (!constant.name.empty() && !constant.is_built_in) known.push_back(constant.name);
    }
    reject("{}", unknown_name("weight", name, known));
  }
  if (found->is_built_in) reject_built_in(name);
  return found - constants_.begin();
}

std::vector<bool> Weights::dependents(size_t constant) const {
  std::vector<bool> changes(constants_.size());
  changes[constant] = true;
  for (size_t later = constant + 1; later < constants_.size(); ++later) {
    changes[later] = std::ranges::any_of(recipe_inputs(constants_[later]),
                                         [&](const Slot& input) { return changes[input.index]; });
  }
  return changes;
}

// The new values are all worked out elsewhere, before any goes into its place.
void Weights::replace(size_t constant, const void* from) {
  const std::vector<bool> changes = dependents(constant);
  std::map<size_t, std::shared_ptr<std::byte>> places;
  try {
    for (size_t i = constant; i < constants_.size(); ++i) {
      if (!changes[i]) continue;
      for (const Slot& input : recipe_inputs(constants_[i])) load(input.index);
      const int64_t size = constants_[i].type.bytes();
      std::shared_ptr<std::byte> fresh = allocate_on(target_, size);
      places[i] = std::exchange(data_[i], std::move(fresh));
      i == constant ? copy_on(target_, data_[i].get(), from, size) : work_out(i);
    }
  } catch (...) {
    for (auto& [i, place] : places) data_[i] = std::move(place);
    throw;
  }
  for (auto& [i, place] : places) {
    if (!place) continue;
    copy_on(target_, place.get(), data(i), constants_[i].type.bytes());
    data_[i] = std::move(place);
  }
  constants_[constant].load = nullptr;
}

}  // namespace temper::inline schedules
