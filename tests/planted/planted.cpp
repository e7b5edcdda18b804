#include "planted/planted.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <csignal>
#include <fstream>

#include "schedules/cpu/kernel_provider.h"
#include "schedules/matmul/matmul.h"

namespace temper::testing {
namespace {

// One call of a planted kernel.
struct Attempt {
  const Call& call;
  const Plan& right;
  const MatmulShape& shape;
  int64_t number;  // Of the call, from 1.
  int64_t variety;

  void compute() const { right.call(call); }
  const float* input(size_t i) const { return static_cast<const float*>(call.inputs[i]); }
  std::span<float> y() const {
    return {static_cast<float*>(call.outputs[0]), static_cast<size_t>(shape.m * shape.n)};
  }
};

using Fault = std::function<void(const Attempt&)>;

Implementation planted(const std::string& name, const Fault& fault) {
  const auto prepare = [fault](const Workload& workload, const Target& target, const Knobs& knobs,
                               Constants& constants) {
    const Implementation real = packed_matmul(generic_provider());
    const Plan right = real.prepare(workload, target, real.default_knobs(workload, target), constants);
    return Plan{right.workspace_bytes,
                [=, shape = matmul_shape(workload.anchor()), variety = knobs.integer("variety"),
                 calls = std::make_shared<int64_t>(0)](const Call& call) {
                  fault({call, right, shape, ++*calls, variety});
                }};
  };
  return {.name = "planted." + name,
          .space = [](const Workload&, const Target&) { return Space{.knobs = {{"variety", {0, 1}}}}; },
          .default_knobs = [](const Workload&, const Target&) { return Knobs{{"variety", 0}}; },
          .prepare = prepare};
}

// Computes the right result, and then spoils something.
Fault afterwards(const Fault& spoil) {
  return [spoil](const Attempt& attempt) {
    attempt.compute();
    spoil(attempt);
  };
}

void drop_last_term(const Attempt& a) {
  const MatmulShape& s = a.shape;
  for (int64_t i = 0; i < s.m * s.n; ++i) {
    a.y()[i] -= a.input(0)[i / s.n * s.k + s.k - 1] * a.input(1)[i % s.n * s.k + s.k - 1];
  }
}

void skip_last_column(const Attempt& a) {
  std::vector<float> before(a.y().begin(), a.y().end());
  a.compute();
  for (int64_t i = a.shape.n - 1; i < std::ssize(before); i += a.shape.n) a.y()[i] = before[i];
}

void keep_ten_bits(const Attempt& a) {
  for (float& y : a.y()) y = std::bit_cast<float>(std::bit_cast<uint32_t>(y) & 0xffffe000);
}

void add_to_old_output(const Attempt& a) {
  const float old = a.y()[0];
  a.compute();
  a.y()[0] += old;
}

void read_past_input(const Attempt& a) {
  [[maybe_unused]] const volatile float beyond = a.input(0)[a.shape.m * a.shape.k];
}

void hang(const Attempt& /*attempt*/) {
  while (true) pause();
}

// It is right. PLANTED_CALLS names a file for when each call began and ended, and with PLANTED_KILLED it ends
// as a process does that Linux has no memory for.
void watched(const Attempt& a) {
  if (std::getenv("PLANTED_KILLED") != nullptr) (void)std::raise(SIGKILL);
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  const int64_t start = now();
  a.compute();
  usleep(2000);
  if (const char* log = std::getenv("PLANTED_CALLS"))
    std::ofstream(log, std::ios::app) << fmt::format("{} {}\n", start, now());
}

std::vector<Implementation> all_planted() {
  return {
      planted("crash", [](const Attempt&) { (void)std::raise(SIGSEGV); }),
      planted("exit", [](const Attempt&) { _exit(0); }),
      planted("throw", [](const Attempt&) { throw std::runtime_error("no luck"); }),
      planted("hang", hang),
      planted("write_past", afterwards([](const Attempt& a) { *(a.y().data() + a.y().size()) = 1; })),
      planted("write_before", afterwards([](const Attempt& a) { *(a.y().data() - 1) = 1; })),
      planted("write_far",
              afterwards([](const Attempt& a) { *(a.y().data() + a.y().size() + 100'000) = 1; })),
      planted("write_workspace",
              afterwards([](const Attempt& a) { *(static_cast<float*>(a.call.workspace) - 1) = 1; })),
      planted("write_input", afterwards([](const Attempt& a) { *const_cast<float*>(a.input(0)) = 1; })),
      planted("read_past", afterwards(read_past_input)),
      planted("nothing", [](const Attempt&) {}),
      planted("zeros", [](const Attempt& a) { std::ranges::fill(a.y(), 0.0F); }),
      planted("drop_term", afterwards(drop_last_term)),
      planted("drop_column", skip_last_column),
      planted("imprecise", afterwards(keep_ten_bits)),
      planted("accumulate", add_to_old_output),
      planted("first_call_only", [](const Attempt& a) { a.number == 1 ? a.compute() : void(); }),
      planted("wrong_off_default", [](const Attempt& a) { a.variety == 0 ? a.compute() : void(); }),
      planted("slow", afterwards([](const Attempt&) { usleep(2000); })),
      planted("watched", watched),
      planted("chatty", afterwards([](const Attempt& a) {
                a.number == 1 ? (void)dprintf(STDOUT_FILENO, "hello\n") : void();
              })),
  };
}

}  // namespace

void add_planted(Registry& registry, int plevel) {
  for (const auto& [key, builtin] : registry.strategy("dense").all()) {
    Strategy strategy = builtin;
    for (const Implementation& implementation : all_planted())
      strategy.add(implementation, {.plevel = plevel});
    registry.strategy("dense").on(key, strategy, Replace::yes);
  }
}

}  // namespace temper::testing
