#include "tuner/problems/kernel/kernel_fixture.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "measure/budget.h"
#include "measure/checker/audited_runnable.h"
#include "measure/runner.h"
#include "tuner/problems/kernel/contents.h"
#include "tuner/problems/kernel/program.h"
#include "tuner/problems/kernel/variations.h"

namespace temper::tuner::t1 {
namespace {

// The positions of a deciding element are as many as take writing this many bytes of arguments.
constexpr double deciding_effort_bytes = 1 << 24;
constexpr double most_deciding_rounds = 48;
constexpr int64_t max_kept_result_bytes = int64_t{256} << 20;
constexpr int64_t most_remembered_lanes = 4096;

// The numbers of an argument's variations.
constexpr uint64_t files_contents = 0;
constexpr uint64_t decoy_contents = 1;

// What a call left in each argument that is checked, in the order of those with memory.
using Results = std::vector<std::vector<std::byte>>;

// An argument that has memory.
struct Held {
  const Argument& argument;
  int64_t bytes;
  std::unique_ptr<Buffer> original;  // What it holds before a call.
  std::unique_ptr<Buffer> working;   // Null if the kernel only reads it.
  std::optional<Expected> expected;
  std::vector<std::byte> spoilt;  // What a WriteOnly one holds before a check.
  uint64_t seed = 0;
  std::optional<Variations> variations;  // Made with the checks, if it has any.

  Buffer& given() const { return working ? *working : *original; }
  bool has_changed() const {
    return working->download(), std::memcmp(working->host(), original->host(), bytes) != 0;
  }
};

class KernelFixture final : public measure::Fixture {
 public:
  KernelFixture(std::shared_ptr<const KernelFile> file, Knobs standard, const Target& target, Device& device,
                uint64_t seed)
      : file_(std::move(file)), standard_(std::move(standard)), target_(target), device_(device) {
    const Bindings bindings = shared_bindings(*file_);
    for (const Argument& argument : file_->arguments) {
      if (!argument.has_memory()) continue;
      const int64_t bytes = bytes_of(argument, bindings);
      Held& held = held_.emplace_back(Held{argument, bytes, device.allocate(bytes, Placement::aligned)});
      held.seed = random_bits(seed, held_.size());
      rejecting_at("argument " + printable(argument.name), [&] {
        fill({held.original->host(), static_cast<size_t>(bytes)}, *argument.type.lane, argument.filling,
             bindings, held.seed);
      });
      held.original->upload();
      held.original->make_read_only();
      if (argument.access != Argument::Access::read)
        held.working = device.allocate(bytes, Placement::aligned);
      if (argument.kind == Argument::Kind::vector) addresses_.push_back(held.given().address());
    }
  }

  void prepare_checks() override {
    if (is_prepared_) return;
    if (file_->needs_default()) run_standard();
    for (Held& held : held_) {
      if (!held.argument.is_checked) continue;
      std::vector<std::byte> right(held.bytes);
      if (held.argument.reference) {
        fill(right, *held.argument.type.lane, *held.argument.reference, shared_bindings(*file_), 0);
      } else {
        held.working->download();
        std::memcpy(right.data(), held.working->host(), right.size());
      }
      held.expected.emplace(held.argument, std::move(right));
      if (held.argument.access != Argument::Access::write) continue;
      held.spoilt.assign(held.original->host(), held.original->host() + held.bytes);
      held.expected->spoil(held.spoilt.data());
    }
    const auto needs_work = [](const Held& held) {
      return held.expected && held.expected->is_telling(held.original->host());
    };
    if (std::ranges::none_of(held_, needs_work))
      fail(
          "the right results have no finite number that the arguments lack at first, so a kernel that "
          "computes nothing would pass");
    for (Held& held : held_) {
      Variations made(*file_, held.argument, {held.original->host(), static_cast<size_t>(held.bytes)},
                      held.seed);
      if (made.exist()) held.variations = std::move(made);
    }
    is_prepared_ = true;
  }

  std::unique_ptr<measure::Runnable> build(const Candidate& candidate) override;

  Program load_point(const Knobs& point, Statics statics = Statics::shared) const {
    Program program = load(*file_, {}, point, target_, statics);
    auto variable = program.variables.begin();
    for (const Held& held : held_) {
      if (!held.argument.fills_symbol) continue;
      if (std::ssize(*variable) < held.bytes)
        fail("{} has room for {} bytes, but the argument has {}", held.argument.name, variable->size(),
             held.bytes);
      device_.copy((variable++)->data(), held.original->address(), held.bytes);
    }
    return program;
  }

  const std::vector<Held>& held() const { return held_; }
  bool is_on_gpu() const { return target_.gpu != nullptr; }

  void load_contents(uint64_t number, bool even_if_there = false) {
    prepare_checks();
    if (loaded_ == number && !even_if_there) return;
    rewrite_arguments(number);
    for (const Held& held : held_) {
      if (held.argument.access == Argument::Access::both) restore(held);
    }
    loaded_ = number;
  }

  // With `keeps_results`, the WriteOnly arguments still hold what the last call wrote.
  void call_afresh(const Program& program, bool keeps_results = false) const {
    for (const Held& held : held_) {
      if (!keeps_results || held.argument.access != Argument::Access::write) restore(held);
    }
    device_.run_once([&](Stream stream) { program.call(addresses_, stream); });
  }

  // On the file's contents.
  std::optional<std::string> check(const Program& program) {
    load_contents(files_contents);
    for (const Held& held : held_) {
      if (held.spoilt.empty()) {
        restore(held);
      } else {
        std::memcpy(held.working->host(), held.spoilt.data(), held.bytes);
        held.working->upload();
      }
    }
    std::vector<measure::OutputGlimpse> glimpses(held_.size());
    device_.run_once([&](Stream stream) {
      program.call(addresses_, stream);
      for (size_t i = 0; i < held_.size() && !is_on_gpu(); ++i) {
        if (held_[i].working)
          glimpses[i].take({held_[i].working->host(), static_cast<size_t>(held_[i].bytes)});
      }
    });
    std::optional<std::string> mistake = find_mistake();
    return std::ranges::any_of(glimpses, &measure::OutputGlimpse::has_changed)
               ? measure::OutputGlimpse::complaint
               : mistake;
  }

  std::optional<std::string> find_mistake() const {
    if (auto violation = find_violation()) return violation;
    for (const Held& held : held_) {
      if (!held.expected) continue;
      held.working->download();
      if (auto mistake = held.expected->find_mistake(held.working->host())) return mistake;
    }
    return std::nullopt;
  }

  std::optional<std::string> check_on_hard_inputs(const Program& program, measure::InputRange range) {
    const double slowness = is_on_gpu() && target_.gpu->parts().is_emulated ? measure::emulator_slowness : 1;
    const double rounds = std::clamp(deciding_effort_bytes / slowness / static_cast<double>(all_bytes()), 2.0,
                                     most_deciding_rounds);
    for (const HardContents& hard : hard_contents_for(*file_, range, static_cast<int64_t>(rounds))) {
      if (const auto mistake = check_on(hard, program))
        return fmt::format("on {}, against the default configuration, {}", hard.name(), *mistake);
    }
    return std::nullopt;
  }

  // Those that the latest call changed, and that the next would read.
  std::vector<const Held*> changed_in_place() const {
    std::vector<const Held*> changed;
    for (const Held& held : held_) {
      if (held.argument.access == Argument::Access::both && held.has_changed()) changed.push_back(&held);
    }
    return changed;
  }

  // Restoring may take far longer than a call, so a slice may get fewer calls than were asked for.
  double time(const Program& program, int64_t calls, std::span<const Held* const> changed) const {
    const auto call = [&](Stream stream) { program.call(addresses_, stream); };
    if (changed.empty() && target_.cache == Cache::warm) return device_.run(calls, call, Cache::warm);
    double seconds = 0;
    int64_t made = 0;
    for (const double start = measure::steady_seconds();
         made < calls && (made == 0 || measure::steady_seconds() - start < 2 * measure::slice_seconds);
         ++made) {
      for (const Held* held : changed) restore(*held);
      for (size_t i = 0; target_.cache == Cache::cold && i < held_.size(); ++i) {
        const std::span<const std::byte> memory(static_cast<std::byte*>(held_[i].given().address()),
                                                held_[i].bytes);
        device_.evict({&memory, 1});
      }
      seconds += device_.run(1, call, target_.cache);
    }
    return seconds / static_cast<double>(made);
  }

 private:
  void restore(const Held& held) const {
    if (held.working) device_.copy(held.working->address(), held.original->address(), held.bytes);
  }

  // On a GPU, an input can't be protected, so it is read back.
  std::optional<std::string> find_violation() const {
    for (const Held& held : held_) {
      const std::string name = printable(held.argument.name);
      if (const auto where = held.given().damage()) return fmt::format("it wrote {} of {}", *where, name);
      if (held.working || !target_.gpu) continue;
      const std::vector<std::byte> before(held.original->host(), held.original->host() + held.bytes);
      held.original->download();
      if (std::memcmp(before.data(), held.original->host(), held.bytes) != 0)
        return fmt::format("it wrote to {}, which is ReadOnly", name);
    }
    return std::nullopt;
  }

  void run_standard() {
    try {
      call_afresh(standard_program());
      if (const auto violation = find_violation()) fail("{}", *violation);
    } catch (const std::runtime_error& error) {
      fail("the default configuration, {}, failed: {}", standard_.text(), error.what());
    }
  }

  // With static variables of its own, so that what it keeps is not the candidate's of the same point.
  const Program& standard_program() {
    if (!standard_program_) standard_program_ = load_point(standard_, Statics::own);
    return *standard_program_;
  }

  void rewrite_arguments(const auto&... which) {
    loaded_.reset();
    for (const Held& held : held_) {
      if (held.variations)
        held.original->rewrite([&](std::byte* to) { held.variations->write(to, which...); });
    }
  }

  Results results_of(const Program& program) const {
    call_afresh(program);
    Results results(held_.size());
    for (size_t i = 0; i < held_.size(); ++i) {
      if (!held_[i].expected) continue;
      held_[i].working->download();
      results[i].assign(held_[i].working->host(), held_[i].working->host() + held_[i].bytes);
    }
    return results;
  }

  std::optional<std::string> find_gross_mistake(const Results& got, const Results& right,
                                                std::span<const Results> nearby) const {
    for (size_t i = 0; i < held_.size(); ++i) {
      std::vector<std::span<const std::byte>> moved;
      for (const Results& results : nearby) moved.emplace_back(results[i]);
      if (!held_[i].expected) continue;
      if (auto mistake = held_[i].expected->find_gross_mistake(got[i].data(), right[i], moved))
        return mistake;
    }
    return std::nullopt;
  }

  std::optional<std::string> check_on(HardContents hard, const Program& program) {
    rewrite_arguments(hard, 0);
    const auto kept = hard_results_.find(hard);
    const Results made = kept == hard_results_.end() ? results_of(standard_program()) : Results();
    const Results& right = made.empty() ? kept->second : made;
    if (!made.empty() && all_bytes() * std::ssize(hard_results_) < max_kept_result_bytes)
      hard_results_[hard] = made;

    const Results got = results_of(program);
    if (auto violation = find_violation()) return violation;
    if (!find_gross_mistake(got, right, {})) return std::nullopt;
    std::vector<Results> nearby;
    for (const int nudge : {-1, 1}) {
      rewrite_arguments(hard, nudge);
      nearby.push_back(results_of(standard_program()));
    }
    return find_gross_mistake(got, right, nearby);
  }

  int64_t all_bytes() const {
    int64_t bytes = 0;
    for (const Held& held : held_) bytes += held.bytes;
    return bytes;
  }

  std::shared_ptr<const KernelFile> file_;
  Knobs standard_;
  std::optional<Program> standard_program_;
  const Target& target_;
  Device& device_;
  std::vector<Held> held_;
  std::vector<const void*> addresses_;
  bool is_prepared_ = false;
  std::optional<uint64_t> loaded_ = files_contents;
  std::map<HardContents, Results> hard_results_;  // The default configuration's.
};

// Some of the elements that one call wrote.
class Remembered {
 public:
  explicit Remembered(const Held& held) : held_(&held) {
    const int64_t each = held.argument.type.lane->bytes;
    const int64_t lanes = held.bytes / each;
    const int64_t count = std::min(lanes, most_remembered_lanes);
    held.working->download();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = part_start(lanes, count, i) * each;
      if (std::memcmp(held.working->host() + at, held.original->host() + at, each) != 0)
        offsets_.push_back(at);
    }
    values_ = read();
  }

  bool is_there_now() const {
    held_->working->download();
    return !held_->expected->find_gross_mistake(read().data(), values_);
  }

  bool is_empty() const { return offsets_.empty(); }

 private:
  std::vector<std::byte> read() const {
    std::vector<std::byte> values;
    for (const int64_t at : offsets_) {
      const std::byte* const from = held_->working->host() + at;
      values.insert(values.end(), from, from + held_->argument.type.lane->bytes);
    }
    return values;
  }

  const Held* held_;
  std::vector<int64_t> offsets_;
  std::vector<std::byte> values_;
};

// Only the results for the file's own contents are known. So a kernel's first call is on decoy contents: if
// it keeps that result, the check on the file's fails. If it keeps a later one, it can't give the first
// again.
class KernelRunnable final : public measure::AuditedRunnable {
 public:
  KernelRunnable(KernelFixture& fixture, Program program) : fixture_(fixture), program_(std::move(program)) {
    distrust();
  }

  std::optional<std::string> check() override {
    if (!on_decoy_) remember_decoy();
    std::optional<std::string> mistake = fixture_.check(program_);
    if (!changed_) changed_ = fixture_.changed_in_place();
    if (mistake && has_variations() && !on_decoy_->empty() && gave_decoys_results())
      *mistake += "; it gave much the same for other contents";
    return mistake;
  }

  std::optional<std::string> check_on_changed_inputs() override {
    if (on_decoy_ && has_variations()) {
      fixture_.load_contents(decoy_contents);
      fixture_.call_afresh(program_, true);
      if (!gave_decoys_results()) return "it did not give what it had first given for the same contents";
    }
    return check();
  }

  std::optional<std::string> check_on_hard_inputs(measure::InputRange range) override {
    return fixture_.check_on_hard_inputs(program_, range);
  }

  std::string_view thread_pool() const override { return program_.thread_pool; }

 private:
  bool has_variations() const {
    return std::ranges::any_of(fixture_.held(), [](const Held& held) { return held.variations.has_value(); });
  }

  void remember_decoy() {
    fixture_.load_contents(decoy_contents);
    on_decoy_.emplace();
    if (!has_variations()) return;
    fixture_.call_afresh(program_);
    for (const Held& held : fixture_.held()) {
      if (held.expected) on_decoy_->emplace_back(held);
    }
    std::erase_if(*on_decoy_, std::mem_fn(&Remembered::is_empty));
  }

  bool gave_decoys_results() const { return std::ranges::all_of(*on_decoy_, &Remembered::is_there_now); }

  double time_batch(int64_t calls) override {
    fixture_.load_contents(files_contents);
    return fixture_.time(program_, calls, *changed_);
  }

  // A GPU may repeat a call to time it, with nothing restored in between.
  std::optional<std::string> check_latest_call() override {
    return fixture_.is_on_gpu() && !changed_->empty() ? std::nullopt : fixture_.find_mistake();
  }

  double time_after_writing(uint64_t number) override {
    fixture_.load_contents(decoy_contents + number, true);
    return fixture_.time(program_, 1, {});
  }

  KernelFixture& fixture_;
  Program program_;
  std::optional<std::vector<Remembered>> on_decoy_;
  std::optional<std::vector<const Held*>> changed_;
};

std::unique_ptr<measure::Runnable> KernelFixture::build(const Candidate& candidate) {
  return std::make_unique<KernelRunnable>(*this, load_point(candidate.knobs));
}

}  // namespace

std::unique_ptr<measure::Fixture> make_fixture(std::shared_ptr<const KernelFile> file, Knobs standard,
                                               const Target& target, Device& device, uint64_t seed) {
  return std::make_unique<KernelFixture>(std::move(file), std::move(standard), target, device, seed);
}

}  // namespace temper::tuner::t1
