#include "tuner/problems/kernel/kernel_problem.h"

#include <algorithm>

#include "schedules/dispatch/alternatives.h"
#include "tuner/problems/kernel/check/contents.h"
#include "tuner/problems/kernel/check/fixture.h"
#include "tuner/problems/kernel/program.h"

namespace temper::tuner::t1 {
namespace {

constexpr std::string_view recipe_start = "@kernel ";

}  // namespace

KernelProblem::KernelProblem(std::shared_ptr<const KernelFile> file, const Target& target,
                             const std::vector<Setting>& fixed_knobs)
    : file_(std::move(file)), target_(target) {
  if (file_->device != target.device)
    reject("{} is for a {} device, but the target is {}", file_->path.filename().string(),
           name_of(file_->device), target.kind);
  rejecting_at(file_->path.filename().string(), [&] {
    for (const Argument& argument : file_->arguments) {
      if (argument.has_memory()) bytes_ += static_cast<double>(bytes_of(argument, shared_bindings(*file_)));
    }
    default_point_ = default_point(*file_, {});
  });
  variant_ = {.name = file_->name, .space = space_of(*file_, {}), .default_knobs = default_point_};
  if (const auto violation = fix_knobs(variant_.space, variant_.default_knobs, fixed_knobs))
    reject("--knobs: {}", *violation);
}

std::unique_ptr<measure::Problem> KernelProblem::from_recipe(const std::string& recipe,
                                                             const Target& target) {
  if (!recipe.starts_with(recipe_start)) return nullptr;
  const Path path = recipe.substr(recipe.find('/'));
  auto problem = std::make_unique<KernelProblem>(std::make_shared<KernelFile>(read_kernel_file(path)), target,
                                                 std::vector<Setting>());
  if (problem->recipe() != recipe) reject("{} or one of its files was changed during the run", path.string());
  return problem;
}

std::string KernelProblem::key() const {
  return fmt::format("{} in {}", file_->name, printable(file_->path.filename().string()));
}

std::string KernelProblem::recipe() const {
  return fmt::format("{}{} {}", recipe_start, file_->digest, file_->path.string());
}

// Filling the arguments takes most of it.
measure::Guess KernelProblem::guess() const {
  return {1e-6 + bytes_ / 1e10, 0.01 + bytes_ / 5e8, 0.01 + bytes_ / (target_.gpu ? 1e10 : 2e8),
          0.02 + bytes_ / 5e7};
}

std::optional<double> KernelProblem::timeout_seconds() const {
  return file_->timeout_seconds.value_or(target_.gpu && target_.gpu->parts().is_emulated ? 600 : 60);
}

std::vector<gpu::Resources> KernelProblem::compile(const Candidate& candidate) const {
  return t1::compile(*file_, {}, candidate.knobs, target_);
}

std::unique_ptr<measure::Fixture> KernelProblem::set_up(Device& device, uint64_t seed) const {
  return make_fixture(file_, default_point_, target_, device, seed);
}

std::string KernelProblem::standard() const {
  Names given;
  Names others;
  for (const Argument& argument : file_->arguments) {
    if (argument.is_checked) (argument.reference ? given : others).push_back(printable(argument.name));
  }
  Names parts;
  if (!given.empty()) parts.push_back("the file's reference for " + join(given));
  if (!others.empty())
    parts.push_back(fmt::format("the default configuration's {} ({}), since the file gives no reference",
                                join(others), default_point_.text()));
  return join(parts, ", and ");
}

}  // namespace temper::tuner::t1
