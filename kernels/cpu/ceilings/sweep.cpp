#include "kernels/cpu/ceilings/sweep.h"

#include <algorithm>

namespace temper::cpu {

// Of more inputs than a microkernel takes, it reads the largest.
Sweep::Pass Sweep::in_rounds(std::vector<Piece> inputs, const Piece& output, int64_t streams) {
  constexpr int64_t lines_a_round = 16;
  inputs.resize(std::min<size_t>(inputs.size(), max_sweep_streams / streams));
  const int64_t longest = std::max(inputs.front().lines, output.lines) / streams;
  const int64_t rounds = std::max<int64_t>(1, ceil_div(longest, lines_a_round));
  Pass pass{.output = {0, output.first, output.lines, ceil_div(output.lines, rounds)}};
  for (const Piece& input : inputs) {
    for (int64_t stream = 0; stream < streams; ++stream) {
      const int64_t first = part_start(input.lines, streams, stream);
      const int64_t lines = part_start(input.lines, streams, stream + 1) - first;
      pass.inputs.push_back({input.input, input.first + first, lines, ceil_div(lines, rounds)});
    }
  }
  return pass;
}

// An output of some size goes beside as many pieces of its length as the inputs give. What is left of each
// input is then read by itself.
std::vector<Sweep::Pass> Sweep::in_lockstep(std::vector<Piece> inputs, const Piece& output, int64_t streams) {
  const auto cut = [](Piece& from, int64_t lines) {
    from = {from.input, from.first + lines, from.lines - lines};
    return Piece{from.input, from.first - lines, lines};
  };
  std::vector<Pass> passes;
  if (output.lines > 0) {
    Pass& pass = passes.emplace_back(Pass{.output = output});
    const bool is_sizeable = 8 * output.lines >= inputs.front().lines;
    for (Piece& input : inputs) {
      while (is_sizeable && input.lines >= output.lines && std::ssize(pass.inputs) < max_lockstep_inputs)
        pass.inputs.push_back(cut(input, output.lines));
    }
  }
  constexpr int64_t least_lines_a_stream = 16;
  for (Piece& input : inputs) {
    if (const int64_t lines = input.lines / streams; lines >= least_lines_a_stream) {
      Pass& pass = passes.emplace_back();
      while (std::ssize(pass.inputs) < streams) pass.inputs.push_back(cut(input, lines));
    }
    if (input.lines > 0) passes.push_back({{input}});
  }
  return passes;
}

Sweep::Sweep(const Shape& input_bytes, int64_t output_bytes, const SweepKnobs& knobs,
             const Microkernels& microkernels)
    : knobs_(knobs), microkernels_(&microkernels.of<CeilingMicrokernels>()) {
  // A kernel's threads take over one another's tasks, and so must these.
  constexpr int64_t tasks_a_thread = 4;
  const int64_t tasks = Sharing{knobs.threads, knobs.is_lockstep ? tasks_a_thread : 1}.total_tasks();
  for (int64_t task = 0; task < tasks; ++task) {
    const auto piece_of = [&](size_t input, int64_t bytes) {
      const int64_t first = part_start(bytes / cache_line_bytes, tasks, task);
      return Piece{input, first, part_start(bytes / cache_line_bytes, tasks, task + 1) - first};
    };
    std::vector<Piece> inputs;
    for (const int64_t bytes : input_bytes) inputs.push_back(piece_of(inputs.size(), bytes));
    std::ranges::sort(inputs, std::greater<>(), &Piece::lines);
    const Piece output = piece_of(0, output_bytes);
    tasks_.push_back(knobs.is_lockstep ? in_lockstep(inputs, output, knobs.streams)
                                       : std::vector{in_rounds(inputs, output, knobs.streams)});
  }
}

void Sweep::operator()(const Tensors& tensors) const {
  const auto stream = [](const void* data, const Piece& piece) {
    return SweepStream{static_cast<const float*>(data) + piece.first * (cache_line_bytes / float_bytes),
                       piece.lines, piece.lines_a_round};
  };
  parallel_for({knobs_.threads, std::ssize(tasks_)}, std::ssize(tasks_), [&](Range range) {
    for (const Pass& pass : tasks_[range.begin]) {
      SweepBlock block;  // Zeroing all its streams would take as long as a small tensor does.
      block.input_count = 0;
      for (const Piece& piece : pass.inputs)
        block.inputs[block.input_count++] = stream(tensors.inputs[piece.input], piece);
      block.output = stream(tensors.y, pass.output);
      block.prefetch = knobs_.prefetch_bytes / float_bytes;
      block.bypass_cache = knobs_.bypass_cache;
      block.is_lockstep = knobs_.is_lockstep;
      microkernels_->sweep(block);
    }
  });
}

}  // namespace temper::cpu
