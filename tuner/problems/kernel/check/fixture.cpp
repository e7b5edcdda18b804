#include "tuner/problems/kernel/check/fixture.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "measure/checker/audited_runnable.h"
#include "tuner/problems/kernel/check/kernel_checker.h"

namespace temper::tuner::t1 {
namespace {

constexpr int64_t most_sampled_lanes = 4096;

// Some of the elements that one call wrote.
class SampledResult {
 public:
  explicit SampledResult(const DeviceArgument& written) : written_(&written) {
    const int64_t each = written.argument.type.lane->bytes;
    const int64_t lanes = written.bytes / each;
    const int64_t count = std::min(lanes, most_sampled_lanes);
    written.working->download();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = part_start(lanes, count, i) * each;
      if (std::memcmp(written.working->host() + at, written.original->host() + at, each) != 0)
        offsets_.push_back(at);
    }
    values_ = read();
  }

  bool is_there_now() const {
    written_->working->download();
    return !written_->expected->find_gross_mistake(read().data(), values_);
  }

  bool is_empty() const { return offsets_.empty(); }

 private:
  std::vector<std::byte> read() const {
    std::vector<std::byte> values;
    for (const int64_t at : offsets_) {
      const std::byte* const from = written_->working->host() + at;
      values.insert(values.end(), from, from + written_->argument.type.lane->bytes);
    }
    return values;
  }

  const DeviceArgument* written_;
  std::vector<int64_t> offsets_;
  std::vector<std::byte> values_;
};

// Only the results for the file's own contents are known. So a kernel's first call is on decoy contents: if
// it keeps that result, the check on the file's fails. If it keeps a later one, it can't give the first
// again.
class KernelRunnable final : public measure::AuditedRunnable {
 public:
  KernelRunnable(DeviceArguments& arguments, KernelChecker& checker, Program program)
      : arguments_(arguments), checker_(checker), program_(std::move(program)) {
    distrust();
  }

  std::optional<std::string> check() override {
    if (!on_decoy_) remember_decoy();
    std::optional<std::string> mistake = checker_.check(program_);
    if (!changed_) changed_ = arguments_.changed_in_place();
    if (mistake && has_variations() && !on_decoy_->empty() && gave_decoys_results())
      *mistake += "; it gave much the same for other contents";
    return mistake;
  }

  std::optional<std::string> check_on_changed_inputs() override {
    if (on_decoy_ && has_variations()) {
      checker_.load_contents(decoy_contents);
      arguments_.call_afresh(program_, true);
      if (!gave_decoys_results()) return "it did not give what it had first given for the same contents";
    }
    return check();
  }

  std::optional<std::string> check_on_hard_inputs(measure::InputRange range) override {
    return checker_.check_on_hard_inputs(program_, range);
  }

  std::string_view thread_pool() const override { return program_.thread_pool; }

 private:
  bool has_variations() const {
    return std::ranges::any_of(arguments_.all(),
                               [](const DeviceArgument& each) { return each.variations.has_value(); });
  }

  void remember_decoy() {
    checker_.load_contents(decoy_contents);
    on_decoy_.emplace();
    if (!has_variations()) return;
    arguments_.call_afresh(program_);
    for (const DeviceArgument& each : arguments_.all()) {
      if (each.expected) on_decoy_->emplace_back(each);
    }
    std::erase_if(*on_decoy_, std::mem_fn(&SampledResult::is_empty));
  }

  bool gave_decoys_results() const { return std::ranges::all_of(*on_decoy_, &SampledResult::is_there_now); }

  double time_batch(int64_t calls) override {
    checker_.load_contents(files_contents);
    return arguments_.time(program_, calls, *changed_);
  }

  // A GPU may repeat a call to time it, with nothing restored in between.
  std::optional<std::string> check_latest_call() override {
    return arguments_.is_on_gpu() && !changed_->empty() ? std::nullopt : checker_.find_mistake();
  }

  double time_after_writing(uint64_t number) override {
    checker_.load_contents(decoy_contents + number, true);
    return arguments_.time(program_, 1, {});
  }

  DeviceArguments& arguments_;
  KernelChecker& checker_;
  Program program_;
  std::optional<std::vector<SampledResult>> on_decoy_;
  std::optional<std::vector<const DeviceArgument*>> changed_;
};

class KernelFixture final : public measure::Fixture {
 public:
  KernelFixture(std::shared_ptr<const KernelFile> file, Knobs default_point, const Target& target,
                Device& device, uint64_t seed)
      : file_(std::move(file)),
        arguments_(*file_, target, device, seed),
        checker_(*file_, std::move(default_point), arguments_) {}

  void prepare_checks() override { checker_.prepare_checks(); }

  std::unique_ptr<measure::Runnable> build(const Candidate& candidate) override {
    return std::make_unique<KernelRunnable>(arguments_, checker_, arguments_.load_program(candidate.knobs));
  }

 private:
  std::shared_ptr<const KernelFile> file_;
  DeviceArguments arguments_;
  KernelChecker checker_;
};

}  // namespace

std::unique_ptr<measure::Fixture> make_fixture(std::shared_ptr<const KernelFile> file, Knobs default_point,
                                               const Target& target, Device& device, uint64_t seed) {
  return std::make_unique<KernelFixture>(std::move(file), std::move(default_point), target, device, seed);
}

}  // namespace temper::tuner::t1
