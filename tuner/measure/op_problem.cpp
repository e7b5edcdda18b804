#include "tuner/measure/op_problem.h"

#include <algorithm>
#include <future>

#include "core/arithmetic.h"
#include "core/gpu/gpu.h"
#include "core/host.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/ops/builtin_ops.h"
#include "schedules/peers/peers.h"
#include "tuner/measure/ceilings.h"
#include "tuner/measure/expectation.h"
#include "tuner/measure/replicas.h"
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
  BoundPlan(Device& device, InputSet& set, Plan plan)
      : device_(device),
        set_(set),
        plan_(std::move(plan)),
        workspace_(device.allocate(plan_.workspace_bytes, Placement::aligned)) {}

  const Plan& plan() const { return plan_; }
  void* workspace() const { return workspace_->address(); }

  double time(int64_t calls) {
    void* const output = set_.buffers.output().address();
    const Call call{set_.buffers.input_addresses(), {&output, 1}, workspace_->address()};
    return device_.run(calls, [&](Stream) { plan_.call(call); }, Cache::warm);
  }

  std::optional<std::string> check() {
    if (!set_.expectation) broken_invariant("checks are prepared before they are run");
    Buffer& output = set_.buffers.output();
    output.fill(poison);
    workspace_->fill(poison);
    void* const address = output.address();
    device_.run_once([&](Stream stream) {
      plan_.call({set_.buffers.input_addresses(), {&address, 1}, workspace_->address(), stream});
    });
    if (const auto where = output.damage()) return "it wrote " + *where + " of the output";
    if (const auto where = workspace_->damage()) return "it wrote " + *where + " of the workspace";
    output.download();
    return set_.expectation->find_mistake(output.host());
  }

 private:
  Device& device_;
  InputSet& set_;
  Plan plan_;

  std::unique_ptr<Buffer> workspace_;
};

// A plan for each of the replicas, if it packs weights, since those must go cold too. Otherwise there are
// none.
struct ReplicaPlans {
  std::vector<Plan> plans;
  std::vector<std::vector<Bytes>> packed;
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
    // A thread takes address space, which a CPU worker may need for its tensors.
    std::future<void> other = std::async(target_.gpu ? std::launch::async : std::launch::deferred,
                                         [&] { expect(*integers, true); });
    expect(random_, false);
    other.get();
    integers_ = std::move(integers);
  }

  std::unique_ptr<Runnable> build(const Candidate& candidate) override;

  bool move_tensors() override {
    if (target_.gpu) replicas_ = make_replicas();  // While the old ones still hold their addresses.
    return target_.gpu != nullptr;
  }

  // Null where the checked tensors will do.
  Replicas* replicas() {
    const bool rotates = Replicas::count(workload_.cost().bytes, static_cast<double>(device_.cache_bytes()),
                                         target_.cache) > 1;
    if (!replicas_ && (target_.gpu || rotates)) replicas_ = make_replicas();
    return replicas_.get();
  }

  ReplicaPlans prepare_for_replicas(const Candidate& candidate) {
    ReplicaPlans result;
    if (target_.gpu) return result;
    const auto sets = replicas()->sets();
    for (size_t i = replica_constants_.size(); i < sets.size(); ++i)
      replica_constants_.emplace_back(sets[i].inputs);
    for (Constants& constants : replica_constants_) {
      result.plans.push_back(prepare_any(candidate, constants));
      if (constants.packed_bytes() * std::ssize(sets) > 3 * max_kept_packed_bytes) constants.release_unused();
      result.packed.push_back(constants.forms_in_use());
      if (result.packed.back().empty()) return {};
    }
    return result;
  }

  BoundPlan bind_to_integers(const Candidate& candidate) {
    ensure(integers_ != nullptr, "checks are prepared before they are run");
    return bind(candidate, *integers_);
  }

 private:
  std::unique_ptr<Replicas> make_replicas() const {
    std::vector<Bytes> inputs;
    for (const TensorType& type : workload_.inputs())
      inputs.emplace_back(static_cast<const std::byte*>(random_.buffers.input_addresses()[inputs.size()]),
                          type.bytes());
    return std::make_unique<Replicas>(device_, inputs, workload_.output().bytes(), target_.cache);
  }

  void expect(InputSet& set, bool integers) const {
    const Shape& shape = workload_.output().shape;
    set.expectation.emplace(
        make_oracle(workload_, set.buffers.host_inputs(), integers), workload_.output(),
        choose_checked(shape, workload_.cost().flops, scramble(seed_) + (integers ? 1 : 0)), target_.threads);
  }

  Plan prepare_any(const Candidate& candidate, Constants& constants) {
    if (!is_peer_name(candidate.impl)) return prepare(registry_, workload_, target_, candidate, constants);
    if (peers_.empty()) peers_ = find_peers(registry_, workload_, target_);
    const auto peer = std::ranges::find(peers_, candidate.impl, &Peer::name);
    ensure(peer != peers_.end(), "a worker finds the peers that its parent did");
    return peer->prepare(candidate.knobs, constants);
  }

  BoundPlan bind(const Candidate& candidate, InputSet& set) {
    Plan plan = prepare_any(candidate, set.constants);
    if (set.constants.packed_bytes() > max_kept_packed_bytes) set.constants.release_unused();
    return {device_, set, std::move(plan)};
  }

  const Registry& registry_;
  Workload workload_;
  const Target& target_;
  Device& device_;
  uint64_t seed_;
  InputSet random_;
  std::unique_ptr<InputSet> integers_;
  std::unique_ptr<Replicas> replicas_;
  std::vector<Constants> replica_constants_;
  Peers peers_;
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

  double time(int64_t calls) override {
    Replicas* const replicas = fixture_.replicas();
    if (replicas == nullptr) return on_random_.time(calls);
    if (!on_replicas_) on_replicas_ = fixture_.prepare_for_replicas(candidate_);
    const std::vector<Plan>& plans = on_replicas_->plans;
    const auto call = [&, workspace = on_random_.workspace()](const Replicas::Tensors& tensors,
                                                              Stream stream) {
      const Plan& plan = plans.empty() ? on_random_.plan() : plans[tensors.number];
      plan.call({tensors.inputs, {&tensors.output, 1}, workspace, stream});
    };
    return replicas->time(calls, call, on_replicas_->packed);
  }

  std::string_view thread_pool() const override { return on_random_.plan().thread_pool; }

 private:
  OpFixture& fixture_;
  Candidate candidate_;
  BoundPlan on_random_;
  std::optional<ReplicaPlans> on_replicas_;
  bool checked_integers_ = false;
};

std::unique_ptr<Runnable> OpFixture::build(const Candidate& candidate) {
  if (auto ceiling = build_ceiling(candidate.impl, workload_.cost(), device_, target_)) return ceiling;
  return std::make_unique<OpRunnable>(*this, candidate, bind(candidate, random_));
}

}  // namespace

OpProblem::OpProblem(const Registry& registry, Workload workload, const Target& target, const Filter& filter)
    : registry_(registry), workload_(std::move(workload)), target_(target), filter_(filter) {}

// For a GPU, whose cache isn't known here, it is a bound.
double OpProblem::replica_count() const {
  constexpr double largest_gpu_cache_bytes = 256 << 20;
  const double cache_bytes =
      target_.gpu ? largest_gpu_cache_bytes : 1024.0 * static_cast<double>(host::cache_kib(3));
  const int64_t count = Replicas::count(cost().bytes, cache_bytes, target_.cache);
  return target_.gpu || count > 1 ? static_cast<double>(count) : 0;
}

// A GPU is far faster than a core, but the host still makes the inputs and compares the outputs.
Guess OpProblem::guess() const {
  if (!target_.gpu) {
    Guess guess = Problem::guess();
    const double rotated_bytes = replica_count() * cost().bytes;
    guess.trial_seconds += rotated_bytes / 4e9;
    guess.fresh_seconds += rotated_bytes / 1e9;
    return guess;
  }
  const auto [flops, bytes] = cost();
  const double call_seconds = 2e-6 + flops / 3e13 + bytes / 2e12;
  return {call_seconds, 0.02 + bytes / 3e9 + 20 * call_seconds, 0.004 + bytes / 1e11};
}

bool OpProblem::compiles(const Candidate& candidate) const {
  const Roster roster(registry_, workload_, target_, filter_);
  const Implementation* implementation = roster.implementation(candidate.impl);
  return implementation != nullptr && implementation->compiles;
}

std::vector<gpu::Resources> OpProblem::compile(const Candidate& candidate) const {
  std::vector<gpu::Resources> kernels;
  const Target target =
      !target_.gpu
          ? target_
          : gpu::without_device(target_, [&](const gpu::Resources& used) { kernels.push_back(used); });
  Constants none(std::vector<const void*>(workload_.inputs().size()));
  prepare(registry_, workload_, target, candidate, none);
  return kernels;
}

// Two sets of tensors and the bounds on their outputs; the packed weights in use, and those that are kept.
double OpProblem::memory_bytes() const {
  double weights = 0;
  double between = 0;  // The reference holds the input of each later stage that is not elementwise.
  for (const Stage& stage : workload_.stages) {
    if (!target_.gpu && has_constant_weights(stage))
      weights += 4 * static_cast<double>(stage.inputs[1].elements());
    if (stage.previous && !stage.op->steps)
      between += 2 * 12 * static_cast<double>(stage.inputs[*stage.previous].elements());
  }
  const double replicas = replica_count() * ((target_.gpu ? 2 : 1) * cost().bytes + 5 * weights);
  return 2 * cost().bytes + replicas + between + static_cast<double>(workload_.output().bytes()) +
         3 * weights + 2 * std::min<double>(3 * weights, max_kept_packed_bytes);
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
