// A quantised product or convolution as one primitive of oneDNN 3, set up as a framework would for speed: all
// the scales are one for each channel, and x's zero point is in the bias unless padding needs it.
#include <algorithm>
#include <numeric>

#include "core/tensor/element.h"
#include "schedules/conv/onednn.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/ops/notation.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/quantized/onednn.h"
#include "schedules/quantized/onednn_post_ops.h"
#include "schedules/quantized/schemas.h"

namespace temper::inline schedules {
namespace {

using onednn::Layout;
using onednn::Library;
using onednn::Place;

bool is_quantized_conv(const Workload& workload) { return workload.anchor().op->family == "quantized_conv"; }

// After the call's own inputs, a dynamic product's primitive gets x's scale, and then its zero point as an
// i32.
constexpr auto found_scale_input = static_cast<int64_t>(max_inputs);

class QuantizedPrimitive {
 public:
  // `kind` is conv, matmul or inner_product.
  QuantizedPrimitive(const Workload& workload, const Library& dnnl, std::string kind)
      : dnnl_(dnnl),
        workload_(workload),
        stage_(workload.anchor()),
        types_(workload.inputs()),
        kind_(std::move(kind)),
        product_(quantized_product(workload)),
        stored_(stored_with(workload.output().dtype)),
        columns_(is_quantized_conv(workload) ? stage_.inputs[1].shape[0] : stage_.output().shape.back()) {}

  // Those for which the library has more than its reference code.
  std::vector<Knobs> settings() const {
    std::vector<Knobs> found;
    for (const Knobs& knobs : {Knobs{}, Knobs{{"residual", "sum"}}}) {
      const auto post_ops = post_ops_for(knobs, [](int /*input*/) { return 2.0; });
      if (!post_ops || (knobs.has("residual") && !(post_ops->summed && is_quantized_conv(workload_))))
        continue;
      try {
        if (!describe(*post_ops).is_reference()) found.push_back(knobs);
      } catch (const RunError&) {
        continue;
      }
    }
    return found;
  }

  Plan prepare(const Knobs& knobs, Reorders reorders, onednn::Sequence sequence, Constants& constants) const {
    const QuantizedPostOps post_ops =
        post_ops_for(knobs, [&](int input) { return value(constants, input, 0); }).value();
    const onednn::Primitive primitive = describe(post_ops);
    const std::string purpose = fmt::format("{} of {} with {}", kind_, workload_.text(), knobs.text());
    const onednn::Product& stored = stored_.product;
    const Layout x = primitive.layout_of(onednn::source);
    const Layout y = primitive.layout_of(onednn::destination);
    const bool reorders_x = reorders == Reorders::included && x != stored.x;
    const bool reorders_y = reorders == Reorders::included && y != stored.y;
    const Place x_place = reorders_x ? sequence.reserve(x.bytes()) : Place::input(0);
    const Place y_place = reorders_y ? sequence.reserve(y.bytes()) : Place{};

    std::map<int, Place> places = parameter_places(post_ops.first, purpose, constants);
    places.insert({{onednn::source, x_place}, {onednn::destination, y_place}});
    places[onednn::weights] =
        reordered_constant(sequence, 1, stored.w, primitive.layout_of(onednn::weights), purpose, constants);
    post_ops.tail.add_places(primitive, places);

    if (reorders_x) add_direct(sequence, onednn::reorder(stored.x, x), {{onednn::destination, x_place}});
    if (post_ops.summed && reorders == Reorders::included) {
      sequence.add(onednn::reorder(stored.y, y),
                   {{onednn::source, Place::input(*post_ops.summed)}, {onednn::destination, y_place}});
    }
    sequence.add(primitive, places);
    if (reorders_y) add_direct(sequence, onednn::reorder(y, stored.y), {{onednn::source, y_place}});
    return onednn_plan(std::move(sequence));
  }

 private:
  bool is_dynamic() const { return product_.x == DType::f32; }

  bool folds_zero_point() const {
    if (!is_quantized_conv(workload_)) return !is_dynamic();
    return std::ranges::all_of(quantized_conv_shape(stage_).axes, [](const PoolAxis& axis) {
      return axis.pad_before == 0 && axis.pad_after == 0;
    });
  }

  OnednnOperands stored_with(DType result) const {
    if (is_quantized_conv(workload_)) return onednn_conv_operands(dnnl_, stage_, result);
    MatmulShape shape = quantized_dense_shape(stage_);
    if (is_dynamic()) shape.a.dtype = DType::u8;
    return onednn_product_operands(dnnl_, shape, result, kind_);
  }

  double value(const Constants& constants, int input, int64_t column) const {
    if (input == no_input) return 0;
    const TensorType& type = types_[input];
    return read_element(constants.inputs()[input], type.dtype, type.elements() == 1 ? 0 : column);
  }

  std::optional<QuantizedPostOps> post_ops_for(const Knobs& knobs, FunctionRef<double(int)> scalar) const {
    const auto like_output = [&](DType dtype) { return stored_with(dtype).product.y; };
    return quantized_post_ops(workload_, {scalar, like_output, knobs.has("residual")});
  }

  onednn::Primitive describe(const QuantizedPostOps& post_ops) const {
    const bool is_conv = is_quantized_conv(workload_);
    const bool has_groups = is_conv && quantized_conv_shape(stage_).groups > 1;
    onednn::Product product = stored_.product;
    product.w = dnnl_.any(stored_.weight_sizes, product_.w);
    product.bias = dnnl_.plain(kind_ == "matmul" ? Shape{1, columns_} : Shape{columns_});
    product.after = post_ops.tail.ops;
    product.parameters = {
        {onednn::scales_of + onednn::weights, kind_ == "matmul" ? 2 : (has_groups ? 3 : 1)}};
    if (is_dynamic()) product.parameters.push_back({onednn::scales_of + onednn::source});
    if (!folds_zero_point()) product.parameters.push_back({onednn::zero_points_of + onednn::source});
    if (!is_conv) return onednn_product(kind_, product);
    product.x = onednn_channels_last(dnnl_, stage_, ConvImage::input, product_.x);
    product.y = onednn_channels_last(dnnl_, stage_, ConvImage::output, workload_.output().dtype);
    return onednn::convolution(onednn::Convolution::direct, product, onednn_window(stage_));
  }

  Integers column_sums(const Constants& constants) const {
    const int64_t count = stage_.inputs[1].elements();
    const int64_t stride =
        is_quantized_conv(workload_) ? count / columns_ : quantized_dense_shape(stage_).b.line_stride;
    const auto* const weights = static_cast<const int8_t*>(constants.inputs()[1]);
    Integers sums(columns_);
    for (int64_t at = 0; at < count; at += stride)
      sums[at / stride % columns_] += std::accumulate(weights + at, weights + at + stride, int64_t{0});
    return sums;
  }

  std::map<int, Place> parameter_places(LinearMap first, const std::string& purpose,
                                        Constants& constants) const {
    const QuantizedInputs& at = product_.inputs;
    const double x_scale = is_dynamic() ? 1 : value(constants, at.x_scale, 0);
    const double x_zero_point = value(constants, at.x_zero_point, 0);
    const Integers sums = folds_zero_point() ? column_sums(constants) : Integers(columns_);
    const auto unit = [&](int64_t column) { return x_scale * value(constants, at.w_scale, column); };
    const auto for_columns = [&](const char* name, const auto& of_column) {
      return derived_constant(dnnl_.plain({columns_}), name + purpose, constants, [&](std::byte* to) {
        for (int64_t column = 0; column < columns_; ++column)
          write_element(to, DType::f32, column, of_column(column));
      });
    };
    std::map<int, Place> places;
    places[onednn::scales_of + onednn::weights] =
        for_columns("scales of ", [&](int64_t column) { return unit(column) * first.factor; });
    places[onednn::bias] = for_columns("bias of ", [&](int64_t column) {
      const double bias =
          value(constants, at.bias, column) * (product_.bias == DType::i32 ? unit(column) : 1);
      return (bias - x_zero_point * static_cast<double>(sums[column]) * unit(column)) * first.factor +
             first.offset;
    });
    places[onednn::bias].layout = {};

    const Layout one_integer = dnnl_.plain({1}, DType::i32);
    if (is_dynamic()) {
      places[onednn::scales_of + onednn::source] = {
          Place::Kind::input, found_scale_input, {}, dnnl_.plain({1})};
      places[onednn::zero_points_of + onednn::source] = {
          Place::Kind::input, found_scale_input + 1, {}, one_integer};
    } else if (!folds_zero_point()) {
      places[onednn::zero_points_of + onednn::source] =
          derived_constant(one_integer, "zero point of " + purpose, constants,
                           [&](std::byte* to) { write_element(to, DType::i32, 0, x_zero_point); });
    }
    return places;
  }

  const Library& dnnl_;
  const Workload& workload_;
  const Stage& stage_;
  std::vector<TensorType> types_;
  std::string kind_;
  QuantizedProduct product_;
  OnednnOperands stored_;
  int64_t columns_;
};

// oneDNN can't find a tensor's range quickly, so temper's kernel quantises x, on the calling thread.
Plan after_quantizing(Plan product, const Registry& registry, const TensorType& x, Target target) {
  target.threads = 1;
  Constants none({nullptr});
  const Plan quantize = prepare_apart(
      registry, parse_workload(registry.ops(), "dynamic_quantize_linear " + x.text()), target, none);
  const int64_t offset =
      round_up(std::max(product.workspace_bytes, quantize.workspace_bytes), cache_line_bytes);
  product.workspace_bytes = offset + x.elements();
  product.call = [multiply = product.call, quantize, offset](const Call& call) {
    float scale = 0;
    uint8_t zero_point = 0;
    const std::array<void*, 3> found{static_cast<std::byte*>(call.workspace) + offset, &scale, &zero_point};
    quantize.call({call.inputs.first(1), found, call.workspace});
    const int32_t wide_zero_point = zero_point;
    std::array<const void*, found_scale_input + 2> inputs{};
    std::ranges::copy(call.inputs, inputs.begin());
    inputs[0] = found[0];
    inputs[found_scale_input] = &scale;
    inputs[found_scale_input + 1] = &wide_zero_point;
    multiply({inputs, call.outputs, call.workspace});
  };
  return product;
}

void add_quantized_primitive(PeerList& list, const Library& library, const std::string& kind) {
  library.use_threads(list.target.threads);
  const std::vector<Knobs> settings = QuantizedPrimitive(list.workload, library, kind).settings();
  if (settings.empty()) return;
  const auto peer = [&](const std::string& name, Reorders reorders) {
    const auto prepare = [kind, reorders, &registry = list.registry, &workload = list.workload,
                          &target = list.target](onednn::Sequence sequence, const Knobs& knobs,
                                                 Constants& constants) {
      const QuantizedPrimitive primitive(workload, sequence.library(), kind);
      const Plan plan = primitive.prepare(knobs, reorders, std::move(sequence), constants);
      const TensorType& x = workload.anchor().inputs[0];
      return x.dtype == DType::f32 ? after_quantizing(plan, registry, x, target) : plan;
    };
    return onednn_peer(list, library, name, settings, prepare);
  };
  if (is_quantized_conv(list.workload)) return add_onednn_conv_rows(list, peer);
  list.peers.push_back(peer(kind, Reorders::included));
}

}  // namespace

void add_quantized_onednn_peers(PeerList& list) {
  const Workload& workload = list.workload;
  const Stage& stage = workload.anchor();
  const QuantizedProduct product = quantized_product(workload);
  if (list.target.gpu ||
      !suits_libraries(workload, std::array{DType::f32, DType::i32, DType::u8, DType::i8}) ||
      product.y == DType::i32 || product.w != DType::i8 || product.inputs.w_zero_point != no_input ||
      !has_constant_weights(stage))
    return;
  const bool is_conv = is_quantized_conv(workload);
  if (is_conv ? stage.inputs[0].layout == TensorLayout::channel_blocks : stage.output().shape.size() > 2)
    return;
  for (const std::string& kind : is_conv ? Names{"conv"} : Names{"conv", "matmul", "inner_product"}) {
    for (const Library* library : onednn::libraries()) {
      if (library->is_version_3() && library->uses_vnni()) add_quantized_primitive(list, *library, kind);
    }
  }
}

}  // namespace temper::inline schedules
