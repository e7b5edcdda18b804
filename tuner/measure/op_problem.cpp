#include "tuner/measure/op_problem.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/ops/builtin_ops.h"
#include "tuner/measure/expectation.h"
#include "tuner/measure/test_inputs.h"

namespace temper {
namespace {

// Packed weights are kept from trial to trial, up to this much for each set of inputs.
constexpr int64_t max_kept_packed_bytes = int64_t{256} << 20;

struct InputSet {
  InputSet(Device& device, const Workload& workload, InputKind kind, uint64_t seed, int threads)
      : buffers(device, workload, kind, seed, threads), constants(buffers.input_addresses()) {}

  TestBuffers buffers;
  Constants constants;
  std::optional<Expectation> expectation;
};

// A plan for one set of inputs, with its workspace.
class BoundPlan {
 public:
  BoundPlan(Device& device, InputSet& set, Plan plan, int64_t output_bytes)
      : device_(device),
        set_(set),
        plan_(std::move(plan)),
        output_bytes_(output_bytes),
        workspace_(device.allocate(plan_.workspace_bytes, Placement::aligned)) {}

  double time(int64_t calls) {
    void* const output = set_.buffers.output().address();
    Call call{set_.buffers.input_addresses(), {&output, 1}, workspace_->address()};
    return device_.run(calls, [&](Stream stream) {
      call.stream = stream;
      plan_.call(call);
    });
  }

  std::optional<std::string> check() {
    if (!set_.expectation) broken_invariant("checks are prepared before they are run");
    Buffer& output = set_.buffers.output();
    poison(output.host(), output_bytes_);
    poison(workspace_->host(), plan_.workspace_bytes);
    output.upload();
    workspace_->upload();
    time(1);
    if (const auto where = output.damage()) return "it wrote " + *where + " of the output";
    if (const auto where = workspace_->damage()) return "it wrote " + *where + " of the workspace";
    output.download();
    return set_.expectation->find_mistake(output.host());
  }

 private:
  Device& device_;
  InputSet& set_;
  Plan plan_;
  int64_t output_bytes_;
  std::unique_ptr<Buffer> workspace_;
};

class OpFixture final : public Fixture {
 public:
  OpFixture(const Registry& registry, Workload workload, const Target& target, Device& device, uint64_t seed)
      : registry_(registry),
        workload_(std::move(workload)),
        target_(target),
        device_(device),
        seed_(seed),
        random_(device, workload_, InputKind::random, seed, target.threads) {}

  void prepare_checks() override {
    if (integers_) return;
    auto integers =
        std::make_unique<InputSet>(device_, workload_, InputKind::integers, seed_, target_.threads);
    expect(random_, false);
    expect(*integers, true);
    integers_ = std::move(integers);
  }

  std::unique_ptr<Runnable> build(const Candidate& candidate) override;

  BoundPlan bind_to_integers(const Candidate& candidate) {
    ensure(integers_ != nullptr, "checks are prepared before they are run");
    return bind(candidate, *integers_);
  }

 private:
  void expect(InputSet& set, bool integers) const {
    const Shape& shape = workload_.output().shape;
    set.expectation.emplace(
        make_oracle(workload_, set.buffers.host_inputs(), integers), workload_.output(),
        choose_checked(shape, workload_.cost().flops, scramble(seed_) + (integers ? 1 : 0)), target_.threads);
  }

  BoundPlan bind(const Candidate& candidate, InputSet& set) {
    Plan plan = prepare(registry_, workload_, target_, candidate, set.constants);
    if (set.constants.packed_bytes() > max_kept_packed_bytes) set.constants.release_unused();
    return {device_, set, std::move(plan), workload_.output().bytes()};
  }

  const Registry& registry_;
  Workload workload_;
  const Target& target_;
  Device& device_;
  uint64_t seed_;
  InputSet random_;
  std::unique_ptr<InputSet> integers_;
};

class OpRunnable final : public Runnable {
 public:
  OpRunnable(OpFixture& fixture, Candidate candidate, BoundPlan on_random)
      : fixture_(fixture), candidate_(std::move(candidate)), on_random_(std::move(on_random)) {}

  // The random inputs come last, so that they are in cache for the timing that follows.
  std::optional<std::string> check() override {
    if (!checked_integers_) {
      if (const auto mistake = fixture_.bind_to_integers(candidate_).check())
        return "on small integers, " + *mistake;
      checked_integers_ = true;
    }
    if (const auto mistake = on_random_.check()) return "on random inputs, " + *mistake;
    return std::nullopt;
  }

  double time(int64_t calls) override { return on_random_.time(calls); }

 private:
  OpFixture& fixture_;
  Candidate candidate_;
  BoundPlan on_random_;
  bool checked_integers_ = false;
};

std::unique_ptr<Runnable> OpFixture::build(const Candidate& candidate) {
  return std::make_unique<OpRunnable>(*this, candidate, bind(candidate, random_));
}

}  // namespace

OpProblem::OpProblem(const Registry& registry, Workload workload, const Target& target, const Filter& filter)
    : registry_(registry), workload_(std::move(workload)), target_(target), filter_(filter) {}

// Two sets of tensors and the bounds on their outputs; the packed weights in use, and those that are kept.
double OpProblem::memory_bytes() const {
  double weights = 0;
  double between = 0;  // The reference holds the input of each later stage that is not elementwise.
  for (const Stage& stage : workload_.stages) {
    if (has_constant_weights(stage)) weights += 4 * static_cast<double>(stage.inputs[1].elements());
    if (stage.previous && !stage.op->steps)
      between += 2 * 12 * static_cast<double>(stage.inputs[*stage.previous].elements());
  }
  return 2 * cost().bytes + between + static_cast<double>(workload_.output().bytes()) + 3 * weights +
         2 * std::min<double>(3 * weights, max_kept_packed_bytes);
}

std::vector<Variant> OpProblem::variants() const {
  std::vector<Variant> variants;
  for (Contender& contender : find_contenders(registry_, workload_, target_, filter_)) {
    if (contender.obstacle) continue;
    variants.push_back({.name = contender.name(),
                        .version = contender.implementation->version,
                        .plevel = contender.plevel,
                        .is_extern = contender.implementation->is_extern,
                        .space = std::move(contender.space),
                        .default_knobs = std::move(contender.default_knobs)});
  }
  return variants;
}

std::unique_ptr<Fixture> OpProblem::set_up(Device& device, uint64_t seed) const {
  return std::make_unique<OpFixture>(registry_, workload_, target_, device, seed);
}

}  // namespace temper
