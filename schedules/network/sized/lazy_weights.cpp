#include "schedules/network/sized/lazy_weights.h"

#include <algorithm>

#include "schedules/dispatch/prepare.h"

namespace temper::inline schedules {

LazyWeights::LazyWeights(const Registry& registry, const Target& target, bool are_fixed)
    : registry_(registry), target_(target), weights_(registry, target, are_fixed) {}

void LazyWeights::take_new(std::span<const NetworkConstant> all) {
  for (const NetworkConstant& constant : all.subspan(numbers_.size())) {
    weights_.add(constant);
    numbers_.push_back(numbers_.size());
  }
}

const std::byte* LazyWeights::kept(size_t constant) {
  if (kept_.insert(constant).second) weights_.hold(constant);
  if (weights_.data(constant) != nullptr) return weights_.data(constant);
  const std::byte* const data = weights_.load(constant);
  weights_.release_unheld();
  return data;
}

// A bias that may be replaced is not packed.
std::vector<size_t> LazyWeights::packed_inputs(const Workload& pass, std::span<const Slot> inputs) const {
  std::vector<size_t> packed = constant_inputs(pass);
  if (packed.empty() || !weights_.are_fixed()) return packed;
  for (const size_t input : packable_inputs(pass)) {
    if (inputs[input].kind == Slot::Kind::constant && std::ranges::count(packed, input) == 0)
      packed.push_back(input);
  }
  return packed;
}

// With the knobs that made a copy, but for each of its own that packs the same.
Plan LazyWeights::prepare_within(const Workload& pass, Candidate& candidate, const Copies& copies,
                                 const Constants& constants) const {
  const auto attempt = [&](const Candidate& other) -> std::optional<Plan> {
    try {
      Constants no_more = constants.limited_to(0);
      return schedules::prepare(registry_, pass, target_, other, no_more);
    } catch (const TooManyForms&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  };
  for (Candidate borrowed : copies.makers) {
    std::optional<Plan> plan = attempt(borrowed);
    if (!plan) continue;
    for (const auto& [name, value] : candidate.knobs) {
      if (borrowed.impl != candidate.impl || borrowed.knobs.at(name) == value) continue;
      Candidate nearer = borrowed;
      nearer.knobs.set(name, value);
      if (std::optional<Plan> nearer_plan = attempt(nearer)) {
        plan = std::move(nearer_plan);
        borrowed = std::move(nearer);
      }
    }
    candidate = std::move(borrowed);
    return std::move(*plan);
  }
  Constants unlimited = constants;
  return schedules::prepare(registry_, pass, target_, candidate, unlimited);
}

Plan LazyWeights::prepare(const Workload& pass, std::span<const Slot> inputs, Candidate& candidate,
                          bool is_tuned) {
  const std::vector<size_t> packed = packed_inputs(pass, inputs);
  std::vector<const void*> identities(inputs.size());
  if (packed.empty()) {
    Constants none(std::move(identities));
    return schedules::prepare(registry_, pass, target_, candidate, none);
  }
  for (const size_t input : packed) identities[input] = &numbers_[inputs[input].index];
  Copies& copies = copies_[inputs[packed.front()].index];
  bool has_loaded = false;
  const Constants constants = copies.forms.sharing_with(identities).loaded_by([&](const void* identity) {
    has_loaded = true;
    return weights_.load(*static_cast<const size_t*>(identity));
  });
  Plan plan;
  try {
    Constants limited =
        constants.limited_to(!is_tuned && pass.anchor().op->family == "conv" ? 1 : max_packed_copies);
    plan = schedules::prepare(registry_, pass, target_, candidate, limited);
  } catch (const TooManyForms&) {
    plan = prepare_within(pass, candidate, copies, constants);
  }
  if (has_loaded) {
    copies.makers.push_back(candidate);
    weights_.release_unheld();
  }
  return plan;
}

int64_t LazyWeights::packed_bytes() const {
  int64_t bytes = 0;
  for (const auto& [constant, copies] : copies_) bytes += copies.forms.packed_bytes();
  return bytes;
}

void LazyWeights::replace(std::string_view name, const void* from) {
  const size_t constant = weights_.replaceable(name);
  const std::vector<bool> changes = weights_.dependents(constant);
  weights_.replace(constant, from);
  replaced_.emplace(name);
  weights_.release_unheld();
  std::erase_if(copies_, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.forms.packed_identities(), [&](const void* identity) {
      return identity != nullptr && changes[*static_cast<const size_t*>(identity)];
    });
  });
}

}  // namespace temper::inline schedules
