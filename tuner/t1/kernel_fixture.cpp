#include "tuner/t1/kernel_fixture.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "tuner/budget.h"
#include "tuner/measure/runner.h"
#include "tuner/t1/contents.h"
#include "tuner/t1/program.h"

namespace temper::t1 {
namespace {

// An argument that has memory.
struct Held {
  const Argument& argument;
  int64_t bytes;
  std::unique_ptr<Buffer> original;  // What it holds before a call.
  std::unique_ptr<Buffer> working;   // Null if the kernel only reads it.
  std::optional<Expected> expected;
  std::vector<std::byte> spoilt;  // What a WriteOnly one holds before a check.

  Buffer& given() const { return working ? *working : *original; }
  bool has_changed() const {
    return working->download(), std::memcmp(working->host(), original->host(), bytes) != 0;
  }
};

class KernelFixture final : public Fixture {
 public:
  KernelFixture(std::shared_ptr<const KernelFile> file, Knobs standard, const Target& target, Device& device,
                uint64_t seed)
      : file_(std::move(file)), standard_(std::move(standard)), target_(target), device_(device) {
    const Bindings bindings = shared_bindings(*file_);
    for (const Argument& argument : file_->arguments) {
      if (!argument.has_memory()) continue;
      const int64_t bytes = bytes_of(argument, bindings);
      Held& held = held_.emplace_back(Held{argument, bytes, device.allocate(bytes, Placement::aligned)});
      rejecting_at("argument " + printable(argument.name), [&] {
        fill({held.original->host(), static_cast<size_t>(bytes)}, *argument.type.lane, argument.filling,
             bindings, random_bits(seed, held_.size()));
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
    is_prepared_ = true;
  }

  std::unique_ptr<Runnable> build(const Candidate& candidate) override;

  Program load_point(const Knobs& point) const {
    Program program = load(*file_, {}, point, target_);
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

  void run(const Program& program) const {
    for (const Held& held : held_) {
      if (held.spoilt.empty()) {
        restore(held);
      } else {
        std::memcpy(held.working->host(), held.spoilt.data(), held.bytes);
        held.working->upload();
      }
    }
    device_.run_once([&](Stream stream) { program.call(addresses_, stream); });
  }

  std::optional<std::string> find_mistake() const {
    if (auto misdeed = find_misdeed()) return misdeed;
    for (const Held& held : held_) {
      if (!held.expected) continue;
      held.working->download();
      if (auto mistake = held.expected->find_mistake(held.working->host())) return mistake;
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
    for (const double start = steady_seconds();
         made < calls && (made == 0 || steady_seconds() - start < 2 * slice_seconds); ++made) {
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
  std::optional<std::string> find_misdeed() const {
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

  void run_standard() const {
    try {
      run(load_point(standard_));
      if (const auto misdeed = find_misdeed()) fail("{}", *misdeed);
    } catch (const std::runtime_error& error) {
      fail("the default configuration, {}, failed: {}", standard_.text(), error.what());
    }
  }

  std::shared_ptr<const KernelFile> file_;
  Knobs standard_;
  const Target& target_;
  Device& device_;
  std::vector<Held> held_;
  std::vector<const void*> addresses_;
  bool is_prepared_ = false;
};

class KernelRunnable final : public Runnable {
 public:
  KernelRunnable(const KernelFixture& fixture, Program program)
      : fixture_(fixture), program_(std::move(program)) {}

  std::optional<std::string> check() override {
    fixture_.run(program_);
    if (!changed_) changed_ = fixture_.changed_in_place();
    return fixture_.find_mistake();
  }

  double time(int64_t calls) override {
    if (!changed_) fixture_.run(program_), changed_ = fixture_.changed_in_place();
    return fixture_.time(program_, calls, *changed_);
  }

  std::string_view thread_pool() const override { return program_.thread_pool; }

 private:
  const KernelFixture& fixture_;
  Program program_;
  std::optional<std::vector<const Held*>> changed_;
};

std::unique_ptr<Runnable> KernelFixture::build(const Candidate& candidate) {
  return std::make_unique<KernelRunnable>(*this, load_point(candidate.knobs));
}

}  // namespace

std::unique_ptr<Fixture> make_fixture(std::shared_ptr<const KernelFile> file, Knobs standard,
                                      const Target& target, Device& device, uint64_t seed) {
  return std::make_unique<KernelFixture>(std::move(file), std::move(standard), target, device, seed);
}

}  // namespace temper::t1
