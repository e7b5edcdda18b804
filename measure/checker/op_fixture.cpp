#include "measure/checker/op_fixture.h"

#include <algorithm>
#include <future>
#include <map>

#include "core/arithmetic.h"
#include "device/gpu/gpu.h"
#include "measure/checker/audited_runnable.h"
#include "measure/checker/bound_plan.h"
#include "measure/checker/expectation.h"
#include "measure/checker/hard_cases.h"
#include "measure/runner.h"
#include "measure/timing/ceilings.h"
#include "measure/timing/replicas.h"
#include "schedules/dispatch/alternatives.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/peers/peers.h"

namespace temper::measure {
namespace {

// In elements made and compared, for the positions of the deciding element: about a fifth of a second.
constexpr double battery_effort = 1 << 24;

// Of a large workload, temper's own kernels get only the first cases: this many, or as many as take four
// times that effort.
constexpr double least_hard_cases = 6;

// A spot check compares this many times fewer elements than a trial does.
constexpr int64_t spot_thinning = 256;
constexpr int64_t max_kept_spot_bytes = int64_t{32} << 20;

// Names what the timed inputs hold. The first two have known results.
using Contents = uint64_t;
constexpr Contents main_contents = 0;
constexpr Contents other_contents = 1;

// AMD's "MI200 Instruction Set Architecture" has its 16-bit MFMA flush subnormals. Fasi and others,
// "Numerical behavior of NVIDIA tensor cores" (2021), found that those truncate.
MatrixUnits matrix_units_of(const Target& target) {
  if (!target.gpu) return {};
  return {.truncate = true, .flush_subnormals = target.gpu->traits().arch == "gfx90a"};
}

struct InputSet {
  InputSet(Device& device, const Workload& workload, const Target& target, Patterns given,
           Placement placement)
      : patterns(std::move(given)),
        buffers(device, workload, patterns, placement, target.threads, matrix_units_of(target)),
        constants(buffers.input_addresses()) {}

  Patterns patterns;  // What the constants and the expectation are for.
  TestBuffers buffers;
  Constants constants;
  std::optional<Expectation> expectation;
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
        random_(device, workload_, target, patterns_of(workload_, Pattern::Kind::random, seed),
                Placement::aligned) {}

  void prepare_checks() override {
    if (integers_) return;
    // They end right at a page that can't be read, to catch stray reads.
    auto integers =
        std::make_unique<InputSet>(device_, workload_, target_,
                                   patterns_of(workload_, Pattern::Kind::integers, seed_), Placement::tight);
    // A thread takes address space, which a CPU worker may need for its tensors.
    std::future<void> other = std::async(target_.gpu ? std::launch::async : std::launch::deferred,
                                         [&] { expect(*integers, integers->buffers.oracle(), 1); });
    spot_check(other_contents);
    load(main_contents);
    Oracle oracle = random_.buffers.oracle();
    spots_[main_contents] = make_spot_check(oracle, {});
    expect(random_, std::move(oracle), 0);
    other.get();
    integers_ = std::move(integers);
  }

  std::unique_ptr<Runnable> build(const Candidate& candidate) override;

  bool move_tensors() override {
    if (target_.gpu) make_replicas();
    return target_.gpu != nullptr;
  }

  double ceiling_seconds() const override { return measure::ceiling_seconds(workload_, device_, target_); }

 private:
  friend class OpRunnable;

  // Constant inputs are the same in all contents.
  void load(Contents contents) {
    Patterns patterns = random_.patterns;
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (!random_.buffers.inputs()[i].is_constant) patterns[i].seed += contents;
    }
    random_.buffers.load(patterns);
    loaded_ = contents;
  }

  const SpotCheck& spot_check(Contents contents) {
    std::optional<SpotCheck>& spots = spots_.at(contents);
    if (!spots) load(contents), spots = make_spot_check(random_.buffers.oracle(), {});
    return *spots;
  }

  // Where an op keeps its input's shape, the results of the planted elements are among those compared.
  SpotCheck make_spot_check(const Oracle& oracle, const HardCase& hard) const {
    const TensorType& output = workload_.output();
    std::vector<Stretch> checked =
        choose_checked(output.shape, workload_.cost().flops, seed_, hard.seeks_cache ? 1 : spot_thinning);
    for (const Pattern& pattern : hard.patterns) {
      for (const auto& [offset, value] : pattern.planted) {
        if (offset < output.elements()) checked.push_back({offset, offset + 1});
      }
    }
    // A GPU's workloads are large, and the host's cores have nothing else to time.
    return {oracle, output, checked, hard.slack, target_.gpu ? target_.threads : 1};
  }

  // Of an output that the host can read while a call is under way. A GPU's can't be.
  Bytes watched(const void* output) const {
    return target_.gpu ? Bytes() : Bytes(static_cast<const std::byte*>(output), workload_.output().bytes());
  }

  std::optional<std::string> check_on_integers(const Candidate& candidate) {
    ensure(integers_ != nullptr, "checks are prepared before they are run");
    integers_->buffers.load(integers_->patterns);
    return bind(candidate, *integers_)
        .check(*integers_->expectation, watched(integers_->buffers.output().address()));
  }

  // The battery borrows the integers' buffers. A plan is prepared again only for other weights, so one that
  // keeps something from call to call is found out.
  std::optional<std::string> check_on_hard_inputs(const Candidate& candidate, bool takes_all) {
    ensure(integers_ != nullptr, "checks are prepared before they are run");
    const double effort =
        battery_effort / (target_.gpu && target_.gpu->parts().is_emulated ? 10 * emulator_slowness : 1);
    if (hard_cases_.empty()) hard_cases_ = hard_cases(workload_, seed_, effort);
    const double most =
        takes_all ? HUGE_VAL : std::max(least_hard_cases, 4 * effort / case_effort(workload_));
    TestBuffers& buffers = integers_->buffers;
    std::optional<BoundPlan> plan;
    for (size_t i = 0; i < hard_cases_.size() && static_cast<double>(i) < most; ++i) {
      const HardCase& hard = hard_cases_[i];
      if (hard.seeks_cache && !takes_all) continue;
      if (buffers.load(hard.patterns) || !plan) {
        plan.reset();
        Constants constants(buffers.input_addresses());
        plan.emplace(device_, buffers, prepare_any(candidate, constants));
      }
      auto spots = hard_spots_.find(i);
      if (spots == hard_spots_.end()) {
        spots = hard_spots_.emplace(i, make_spot_check(buffers.oracle(), hard)).first;
        kept_spot_bytes_ += spots->second.bytes();
      }
      const auto mistake = plan->check(spots->second, watched(buffers.output().address()));
      if (kept_spot_bytes_ > max_kept_spot_bytes)
        kept_spot_bytes_ -= hard_spots_.extract(spots).mapped().bytes();
      if (mistake) return fmt::format("on {}, {}", hard.name, *mistake);
    }
    return takes_all && !target_.gpu ? check_unaligned(candidate) : std::nullopt;
  }

  // A caller's tensors may start at any element.
  std::optional<std::string> check_unaligned(const Candidate& candidate) {
    load(main_contents);
    std::vector<std::unique_ptr<Buffer>> copies;
    const auto one_element_in = [&](const TensorType& type) {
      Buffer& buffer =
          *copies.emplace_back(device_.allocate(type.bytes() + size_of(type.dtype), Placement::aligned));
      buffer.fill(poison);
      return buffer.host() + size_of(type.dtype);
    };
    std::vector<const void*> inputs;
    for (const TestInput& input : random_.buffers.inputs()) {
      std::byte* const copy = one_element_in(input.type);
      std::ranges::copy(input_memory(inputs.size()), copy);
      inputs.push_back(copy);
    }
    void* const output = one_element_in(workload_.output());
    Constants constants(inputs);
    const Plan plan = prepare_any(candidate, constants);
    const auto workspace = device_.allocate(plan.workspace_bytes, Placement::aligned);
    plan.call({inputs, {&output, 1}, workspace->address()});
    const std::optional<std::string> mistake = random_.expectation->find_mistake(output);
    return mistake ? std::optional("on tensors that are not aligned, " + *mistake) : std::nullopt;
  }

  // Null where the checked tensors will do.
  Replicas* replicas() {
    const bool rotates = Replicas::count(workload_.tensor_bytes(), static_cast<double>(device_.cache_bytes()),
                                         target_.cache) > 1;
    if (!replicas_ && (target_.gpu || rotates)) make_replicas();
    return replicas_.get();
  }

  // The old ones hold their addresses until the new ones have theirs.
  void make_replicas() {
    load(main_contents);
    std::vector<Bytes> inputs(random_.buffers.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input_memory(i);
    replicas_ = std::make_unique<Replicas>(device_, inputs, workload_.output().bytes(), target_.cache);
    replica_contents_.assign(replicas_->sets().size(), main_contents);
  }

  Bytes input_memory(size_t input) const {
    return {static_cast<const std::byte*>(random_.buffers.input_addresses()[input]),
            static_cast<size_t>(random_.buffers.inputs()[input].type.bytes())};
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

  void expect(InputSet& set, Oracle oracle, uint64_t salt) const {
    const TensorType& output = workload_.output();
    set.expectation.emplace(std::move(oracle), output,
                            choose_checked(output.shape, workload_.cost().flops, scramble(seed_) + salt),
                            target_.threads);
  }

  // `constants` has every input. A bias is constant on the small integers, as in a model, and on other inputs
  // it changes between calls, so both forms of a kernel are checked.
  Plan prepare_any(const Candidate& candidate, Constants& constants) {
    if (!is_peer_name(candidate.impl)) {
      const bool packs_all = integers_ && &constants == &integers_->constants;
      Constants own = constants.only(packs_all ? packable_inputs(workload_) : constant_inputs(workload_));
      return prepare(registry_, workload_, target_, candidate, own);
    }
    if (peers_.empty()) peers_ = find_peers(registry_, workload_, target_);
    const auto peer = std::ranges::find(peers_, candidate.impl, &Peer::name);
    ensure(peer != peers_.end(), "a worker finds the peers that its parent did");
    return peer->prepare(candidate.knobs, constants);
  }

  BoundPlan bind(const Candidate& candidate, InputSet& set) {
    Plan plan = prepare_any(candidate, set.constants);
    if (set.constants.packed_bytes() > max_kept_packed_bytes) set.constants.release_unused();
    return {device_, set.buffers, std::move(plan)};
  }

  const Registry& registry_;
  Workload workload_;
  const Target& target_;
  Device& device_;
  uint64_t seed_;
  InputSet random_;  // These are the ones that get timed.
  Contents loaded_ = main_contents;
  std::array<std::optional<SpotCheck>, 2> spots_;  // By contents.
  std::unique_ptr<InputSet> integers_;
  std::vector<HardCase> hard_cases_;
  std::map<size_t, SpotCheck> hard_spots_;  // Of the first cases.
  int64_t kept_spot_bytes_ = 0;
  std::unique_ptr<Replicas> replicas_;
  std::vector<Contents> replica_contents_;
  std::vector<Constants> replica_constants_;
  Peers peers_;
};

class OpRunnable final : public AuditedRunnable {
 public:
  OpRunnable(OpFixture& fixture, Candidate candidate)
      : fixture_(fixture),
        buffers_(fixture.random_.buffers),
        candidate_(std::move(candidate)),
        is_peer_(is_peer_name(candidate_.impl)),
        plan_(fixture.bind(candidate_, fixture.random_)) {
    if (!is_peer_ && is_from_plugin(fixture.registry_, fixture.workload_, fixture.target_, candidate_))
      distrust();
  }

  // The random inputs come last, so that they are in cache for the timing that follows.
  std::optional<std::string> check() override {
    if (!std::exchange(checked_integers_, true)) {
      if (const auto mistake = fixture_.check_on_integers(candidate_))
        return "on small integers, " + *mistake;
    }
    fixture_.load(main_contents);
    if (const auto mistake = plan_.check(*fixture_.random_.expectation, watched()))
      return "on random inputs, " + *mistake;
    return std::nullopt;
  }

  // A peer may have made any input part of itself, as a framework would with a bias.
  std::optional<std::string> check_on_changed_inputs() override {
    if (latest_) return is_distrusted() ? check_on_changed_replica(replica(*latest_)) : std::nullopt;
    const Contents contents = is_peer_ || fixture_.loaded_ == other_contents ? main_contents : other_contents;
    const SpotCheck& expected = fixture_.spot_check(contents);
    fixture_.load(contents);
    return plan_.check(expected, watched(), is_peer_);
  }

  std::optional<std::string> check_on_hard_inputs(InputRange /*range*/) override {
    return fixture_.check_on_hard_inputs(candidate_, is_distrusted());
  }

  std::string_view thread_pool() const override { return plan_.plan().thread_pool; }

 private:
  Bytes watched() const { return fixture_.watched(buffers_.output().address()); }
  const Replicas::Tensors& replica(size_t number) const { return fixture_.replicas_->sets()[number]; }

  double time_batch(int64_t calls) override {
    Replicas* const replicas = fixture_.replicas();
    if (replicas == nullptr) return plan_.time(calls);
    if (!on_replicas_) on_replicas_ = fixture_.prepare_for_replicas(candidate_);
    const auto call = [this](const Replicas::Tensors& tensors, Stream stream) { call_on(tensors, stream); };
    return replicas->time(calls, call, on_replicas_->packed);
  }

  void call_on(const Replicas::Tensors& tensors, Stream stream) {
    const std::vector<Plan>& plans = on_replicas_->plans;
    const Plan& plan = plans.empty() ? plan_.plan() : plans[tensors.number];
    plan.call({tensors.inputs, {&tensors.output, 1}, plan_.workspace(), stream});
    latest_ = tensors.number;
  }

  std::optional<std::string> check_latest_call() override {
    if (!latest_) {
      std::optional<std::string> mistake = judge_output(fixture_.loaded_);
      if (mistake || !is_distrusted() || fixture_.target_.gpu) return mistake;
      plan_.call_on_spoilt_output(fixture_.workload_.output().bytes());
      return judge_output(fixture_.loaded_);
    }
    fetch_output(replica(*latest_));
    return judge_output(fixture_.replica_contents_[*latest_]);
  }

  // That is the replica whose next turn is furthest off, so it will be cold again. On a GPU the copies are
  // queued right before and after the call, so work in a stream that is not joined to this one misses one of
  // them.
  std::optional<std::string> check_on_changed_replica(const Replicas::Tensors& tensors) {
    Contents& contents = fixture_.replica_contents_[tensors.number];
    contents = contents == main_contents ? other_contents : main_contents;
    fixture_.load(contents);
    OutputGlimpse glimpse;
    const auto call = [&](Stream stream) {
      for (size_t i = 0; i < tensors.inputs.size(); ++i) {
        const Bytes from = fixture_.input_memory(i);
        if (!buffers_.inputs()[i].is_constant)
          fixture_.device_.copy(const_cast<void*>(tensors.inputs[i]), from.data(), std::ssize(from));
      }
      call_on(tensors, stream);
      glimpse.take(fixture_.watched(tensors.output));
      fetch_output(tensors);
    };
    fixture_.device_.run(1, call, Cache::warm);
    std::optional<std::string> mistake = judge_output(contents);
    return glimpse.has_changed() ? OutputGlimpse::complaint : mistake;
  }

  void fetch_output(const Replicas::Tensors& tensors) const {
    fixture_.device_.copy(buffers_.output().address(), tensors.output, fixture_.workload_.output().bytes());
  }

  std::optional<std::string> judge_output(Contents contents) const {
    buffers_.output().download();
    return fixture_.spot_check(contents).find_mistake(buffers_.output().host());
  }

  double time_after_writing(uint64_t number) override {
    buffers_.forget_contents();
    fixture_.load(other_contents + number);
    const Cache cache = fixture_.target_.cache;
    for (size_t i = 0; cache == Cache::cold && i < buffers_.inputs().size(); ++i) {
      const Bytes memory = fixture_.input_memory(i);
      fixture_.device_.evict({&memory, 1});
    }
    if (cache == Cache::cold) fixture_.device_.evict(fixture_.random_.constants.forms_in_use());
    return plan_.time(1, cache);
  }

  OpFixture& fixture_;
  TestBuffers& buffers_;
  Candidate candidate_;
  bool is_peer_;
  BoundPlan plan_;
  std::optional<ReplicaPlans> on_replicas_;
  std::optional<size_t> latest_;  // The replica of its latest call.
  bool checked_integers_ = false;
};

std::unique_ptr<Runnable> OpFixture::build(const Candidate& candidate) {
  if (auto ceiling = build_ceiling(candidate.impl, workload_.cost(), device_, target_)) return ceiling;
  if (is_peer_name(candidate.impl)) load(main_contents);
  return std::make_unique<OpRunnable>(*this, candidate);
}

}  // namespace

std::unique_ptr<Fixture> make_op_fixture(const Registry& registry, Workload workload, const Target& target,
                                         Device& device, uint64_t seed) {
  return std::make_unique<OpFixture>(registry, std::move(workload), target, device, seed);
}

bool is_from_plugin(const Registry& registry, const Workload& workload, const Target& target,
                    const Candidate& candidate) {
  if (registry.plugins().empty()) return false;
  const Filter no_filter;
  const Implementation* implementation =
      BoundStrategy(registry, workload, target, no_filter).implementation(candidate.impl);
  return implementation != nullptr && implementation->is_from_plugin();
}

}  // namespace temper::measure
