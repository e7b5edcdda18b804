#include "tuner/problems/kernel/op_implementation.h"

#include <algorithm>

#include "schedules/ops/notation.h"
#include "tuner/problems/kernel/program.h"

namespace temper::tuner::t1 {
namespace {

class OpKernel {
 public:
  OpKernel(const OpTable& ops, KernelFile file)
      : ops_(ops), file_(std::move(file)), tokens_(words(implements().workload)) {
    if (tokens_.empty() || std::ranges::count(tokens_, "then") != 0) reject("its Workload must be one op");
    for (const std::string& token : std::span(tokens_).subspan(1)) {
      if (token.find('=') == std::string::npos) add_shape(token);
    }
    for (const std::string& name : implements().dimensions) {
      const auto has_it = [&](const Names& shape) {
        return std::ranges::count(shape, "{" + name + "}") != 0;
      };
      if (std::ranges::none_of(shapes_, has_it)) reject("{{{}}} is not the size of any input", name);
    }
    for (const Argument& argument : file_.arguments) {
      if (argument.kind == Argument::Kind::vector) vectors_.push_back(&argument);
    }
    const auto inputs = std::ranges::count(vectors_, Argument::Access::read, &Argument::access);
    if (inputs != std::ssize(shapes_) || std::ssize(vectors_) != inputs + 1) {
      reject("its Workload needs {} and one other for the output, but it has {} and {}",
             counted(std::ssize(shapes_), "ReadOnly Vector"), inputs, std::ssize(vectors_) - inputs);
    }
  }

  const KernelFile& file() const { return file_; }
  const ImplementedOp& implements() const { return *file_.implements; }
  const std::string& op() const { return tokens_.front(); }

  std::optional<std::string> obstacle(const Workload& workload) const {
    try {
      default_point(file_, dimensions_of(workload));
      return std::nullopt;
    } catch (const InputError& error) {
      return error.what();
    }
  }

  // The sizes are read off the inputs. With those filled in, the declared workload must be the workload to
  // the letter, so that the kernel never meets a dtype, stride or attribute that it was not written for.
  Dimensions dimensions_of(const Workload& workload) const {
    const std::vector<TensorType> inputs = workload.inputs();
    Dimensions dimensions;
    std::string text = implements().workload;
    for (size_t i = 0; i < std::min(inputs.size(), shapes_.size()); ++i) {
      for (size_t axis = 0; axis < std::min(inputs[i].shape.size(), shapes_[i].size()); ++axis) {
        const std::string& size = shapes_[i][axis];
        if (!size.starts_with('{') || text.find(size) == std::string::npos) continue;
        dimensions.push_back({size.substr(1, size.size() - 2), {inputs[i].shape[axis]}});
        text = replace_all(text, size, dimensions.back().value.text());
      }
    }
    const std::string refusal = "implements only " + printable(implements().workload);
    if (dimensions.size() != implements().dimensions.size() ||
        rejecting_at(refusal, [&] { return parse_workload(ops_, text); }).text() != workload.text())
      reject("{}", refusal);
    return dimensions;
  }

  Plan prepare(const Workload& workload, const Target& target, const Knobs& knobs) const {
    const Program program = load(file_, dimensions_of(workload), knobs, target);
    const size_t output = std::ranges::find(vectors_, true, &Argument::is_checked) - vectors_.begin();
    return {.call =
                [program, output](const Call& call) {
                  std::array<const void*, gpu::max_parameters> addresses;
                  for (size_t i = 0; i < call.inputs.size(); ++i)
                    addresses.at(i < output ? i : i + 1) = call.inputs[i];
                  addresses.at(output) = call.outputs.front();
                  program.call({addresses.data(), call.inputs.size() + 1}, call.stream);
                },
            .thread_pool = program.thread_pool};
  }

 private:
  void add_shape(const std::string& token) {
    Names& sizes = shapes_.emplace_back(1);
    for (const char c : token.substr(0, token.find_first_of(":@"))) {
      const bool is_in_name = sizes.back().starts_with('{') && !sizes.back().ends_with('}');
      if (c == 'x' && !is_in_name) {
        sizes.emplace_back();
      } else {
        sizes.back() += c;
      }
    }
  }

  const OpTable& ops_;
  KernelFile file_;
  Names tokens_;
  std::vector<Names> shapes_;  // Each size as it is written.
  std::vector<const Argument*> vectors_;
};

}  // namespace

void add_kernel_file(Registry& registry, KernelFile file) {
  if (!file.implements)
    reject("it has no \"Implements\", so it is tuned by itself: temper tune {}",
           file.path.filename().string());
  if (file.has_references()) reject("an op has its own reference, so it takes no ReferenceArguments");
  const auto own = std::make_shared<const OpKernel>(registry.ops(), std::move(file));
  const Implementation implementation{
      .name = own->implements().name,
      .summary = printable(own->implements().workload),
      .devices = {own->file().device},
      .space =
          [own](const Workload& workload, const Target&) {
            return space_of(own->file(),
                            own->obstacle(workload) ? Dimensions() : own->dimensions_of(workload));
          },
      .default_knobs =
          [own](const Workload& workload, const Target&) {
            return default_point(own->file(), own->dimensions_of(workload));
          },
      .prepare = [own](const Workload& workload, const Target& target, const Knobs& knobs,
                       Constants&) { return own->prepare(workload, target, knobs); },
      .only_op = own->op(),
      .compiles = true};
  registry.add_plugin(
      {own->file().path, own->file().digest},
      {{implementation, {own->implements().plevel}, [own](const Workload& workload, const Target&) {
          return own->obstacle(workload);
        }}});
}

}  // namespace temper::tuner::t1
