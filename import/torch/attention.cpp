#include "import/torch/attention.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "core/value.h"

namespace temper::importer {
namespace {

// With 4 axes. The one before the last two is the heads, and any before that are the batch.
Shape as_four_axes(Shape shape) {
  if (shape.size() < 4) shape.insert(shape.begin(), 4 - shape.size(), 1);
  const std::span sizes(shape);
  return {product(sizes.first(sizes.size() - 3)), shape.end()[-3], shape.end()[-2], shape.back()};
}

// A tensor that was expanded along one of its first few axes holds only one entry there.
TensorType without_repeats(TensorType view, size_t axes) {
  for (size_t axis = 0; axis < std::min(axes, view.strides.size()); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = std::min<int64_t>(view.shape[axis], 1);
  }
  return view;
}

// With strides only if it is a view that temper can take.
TensorType heads_argument(const TorchArguments& args, size_t i) {
  const TensorType given = args.view(i);
  if (given.shape.size() < 2) reject("argument {} has fewer than 2 axes", i + 1);
  TensorType heads{as_four_axes(given.shape), given.dtype};
  if (given.strides.empty() || given.shape.size() > 4 || heads.elements() == 0) return heads;
  heads.strides = given.strides;
  heads.strides.insert(heads.strides.begin(), 4 - given.strides.size(), 0);
  // The stride along a single element means nothing.
  int64_t span = 1;
  for (size_t axis = 4; axis-- > 0;) {
    if (heads.shape[axis] == 1) heads.strides[axis] = span;
    check_size({{heads.shape[axis], heads.strides[axis]}});
    span = heads.shape[axis] * heads.strides[axis];
  }
  if (heads.strides.back() != 1 || overlaps_itself(heads)) heads.strides.clear();
  return heads;
}

}  // namespace

const std::map<std::string, std::string>& attention_signatures() {
  // `bottom_right` is no argument, and says how the causal mask is aligned.
  static const std::map<std::string, std::string> all{
      {"scaled_dot_product_attention", "mask dropout is_causal scale"},
      {"_scaled_dot_product_attention_math", "mask dropout is_causal dropout_mask scale"},
      {"_scaled_dot_product_cudnn_attention", "mask log_sum_exp dropout is_causal debug scale"},
      {"_scaled_dot_product_efficient_attention", "mask log_sum_exp dropout is_causal scale"},
      {"_scaled_dot_product_flash_attention", "dropout is_causal debug scale bottom_right"},
      {"_scaled_dot_product_flash_attention_for_cpu", "dropout is_causal mask scale"},
      {"_scaled_dot_product_fused_attention_overrideable", "mask dropout is_causal debug scale"}};
  return all;
}

WorkloadBuilder aten_attention(const std::string& signature, const TorchArguments& args) {
  const Names names = words("q k v " + signature);
  const auto has = [&](const char* name) { return std::ranges::count(names, name) != 0; };
  const auto place = [&](const char* name) -> size_t {
    return std::ranges::find(names, name) - names.begin();
  };
  const auto is_set = [&](const char* name) {
    return std::ranges::any_of(args.numbers(place(name)), [](double value) { return value != 0; });
  };
  if (is_set("dropout")) reject("temper's attention has no dropout");

  const std::array heads{heads_argument(args, 0), heads_argument(args, 1), heads_argument(args, 2)};
  std::string rest = heads[1].text() + " " + heads[2].text();
  if (has("mask") && args.is_tensor(place("mask"))) {
    const TensorType view = args.view(place("mask"));
    Shape shape = as_four_axes(without_repeats(view, view.shape.size() - 1).shape);
    shape.back() = heads[1].shape[2];
    rest += " " + TensorType{shape, view.dtype}.text();
  }
  for (size_t i = 0; i < heads.size(); ++i) {
    if (!heads[i].strides.empty())
      rest += fmt::format(" {}_strides={}", names[i], value_text(heads[i].strides));
  }
  if (is_set("is_causal")) rest += " is_causal=1";
  if (is_set("is_causal") && has("bottom_right") && heads[0].shape[2] != heads[1].shape[2])
    rest += " align=bottom_right";
  for (const double scale : args.numbers(place("scale"))) rest += " scale=" + value_text(scale);
  return WorkloadBuilder(heads[0]).then("attention", rest);
}

}  // namespace temper::importer
