#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "kernels/reference/attention.h"
#include "schedules/attention/attention.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// The attribute `scale` is empty where it is this.
double default_scale(const Stage& stage) {
  return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(stage.inputs[0].shape[3], 1)));
}

double attention_scale(const Stage& stage) {
  return stage.attributes.at("scale") == Value("") ? default_scale(stage) : stage.attributes.real("scale");
}

Shape scores_shape(const Stage& stage) {
  Shape shape = stage.inputs[0].shape;
  shape[3] = stage.inputs[1].shape[2];
  return shape;
}

void check_sizes_match(const Stage& stage, size_t first, size_t second, size_t axis, std::string_view what) {
  if (stage.inputs[first].shape[axis] == stage.inputs[second].shape[axis]) return;
  reject("{} is {} but {} is {}; their {} must match", stage.operand(first).name, stage.inputs[first].text(),
         stage.operand(second).name, stage.inputs[second].text(), what);
}

// An input of integers after v is the lengths, so those can be given without a mask.
bool has_attention_mask(std::span<const TensorType> inputs) {
  return inputs.size() != 4 || !is_integer(inputs[3].dtype);
}

void check_attention_inputs(const Stage& stage) {
  for (const size_t input : {0, 1, 2}) {
    if (stage.inputs[input].shape.size() != 4) {
      reject("{} is {}, but must have 4 axes: batch, heads, length and size", stage.operand(input).name,
             stage.inputs[input].text());
    }
    check_sizes_match(stage, 0, input, 0, "batch sizes");
  }
  check_sizes_match(stage, 1, 2, 1, "numbers of heads");
  check_sizes_match(stage, 0, 1, 3, "last sizes");
  check_sizes_match(stage, 1, 2, 2, "lengths");
  const TensorType& q = stage.inputs[0];
  const TensorType& k = stage.inputs[1];
  if (k.shape[1] == 0 ? q.shape[1] != 0 : q.shape[1] % k.shape[1] != 0)
    reject("q is {} but k is {}; q's number of heads must be a multiple of k's", q.text(), k.text());
  if (const std::optional<size_t> input = input_named(stage, "attn_mask")) {
    check_broadcasts(stage, *input, scores_shape(stage));
    if (const TensorType& mask = stage.inputs[*input]; mask.shape.empty() || mask.shape.back() != k.shape[2])
      reject("attn_mask is {}, but its last size must be the length of k, {}", mask.text(), k.shape[2]);
  }
  if (input_named(stage, "lengths") && stage.inputs.back().shape != Shape{q.shape[0]}) {
    reject("lengths is {}, but must have one axis, of the batch size, {}", stage.inputs.back().text(),
           q.shape[0]);
  }
}

Shape infer_attention(Stage& stage) {
  check_attention_inputs(stage);
  Values& attributes = stage.attributes;
  if (attributes.real("softcap") < 0)
    reject("softcap is {}, but must be positive, or 0 for none", attributes.real("softcap"));
  if (attributes.integer("is_causal") == 0) {
    if (attributes.integer("left_window") >= 0) reject("left_window needs is_causal=1");
    attributes.set("align", "top_left");
  }
  for (const size_t input : {0, 1, 2}) settle_strides(stage, input);
  if (static_cast<float>(attention_scale(stage)) == static_cast<float>(default_scale(stage)))
    attributes.set("scale", "");
  Shape output = stage.inputs[0].shape;
  output[3] = stage.inputs[2].shape[3];
  if (attributes.integer("transpose_y") == 1) std::swap(output[1], output[2]);
  return output;
}

// Kernels count keys in 32 bits.
void check_attention_supported(const Stage& stage) {
  if (stage.inputs[1].shape[2] > std::numeric_limits<int32_t>::max())
    reject("k is {}, but its length must be below 2^31", stage.inputs[1].text());
}

// Of the keys that the queries see, if all are valid.
double attention_flops(const Stage& stage) {
  const AttentionShape shape = attention_shape(stage);
  const auto& [batch, heads, kv_heads, queries, keys, head_size, value_size] = shape.sizes;
  double pairs = static_cast<double>(queries) * static_cast<double>(keys);
  if (shape.visibility.is_causal) {
    // Those where the key is at most `last` places after the query.
    const auto up_to = [rows = static_cast<double>(queries),
                        columns = static_cast<double>(keys)](double last) {
      const auto triangle = [](double side) { return side > 0 ? side * (side + 1) / 2 : 0; };
      return triangle(last + rows) - triangle(last) - triangle(last + rows - columns) +
             triangle(last - columns);
    };
    const int64_t own = shape.visibility.bottom_right ? keys - queries : 0;
    pairs = up_to(static_cast<double>(own));
    if (const int64_t window = shape.visibility.left_window; window >= 0)
      pairs -= up_to(static_cast<double>(own - window - 1));
  }
  return 2 * pairs * static_cast<double>(batch * heads) * static_cast<double>(head_size + value_size);
}

TestInputs attention_test_inputs(const Stage& stage, size_t input) {
  if (stage.operand(input).name != "lengths") return {};
  return {.least = 0, .most = stage.inputs[1].shape[2], .with_zero = true, .are_indices = true};
}

}  // namespace

void add_attention_ops(OpTable& ops) {
  ops.add(
      {.name = "attention",
       .family = "attention",
       .summary = "Y = softmax(scale * Q * K^T + attn_mask) * V, on inputs of [batch, heads, length, size]",
       .example = "1x12x197x64 1x12x197x64 1x12x197x64",
       .inputs = {{"q", "T"},
                  {"k", "KV"},
                  {"v", "KV"},
                  {"attn_mask", "M", Arity::optional, has_attention_mask},
                  {"lengths", "L", Arity::optional}},
       .outputs = {{"y", "T"}},
       .types = {{"T", floats()},
                 {"KV", floats()},
                 {"M", {DType::f32, DType::f16, DType::bf16, DType::boolean}},
                 {"L", {DType::i32, DType::i64}}},
       .attributes = {{.name = "scale",
                       .kind = Option::Kind::real,
                       .fallback = "",
                       .help = "by default 1 / sqrt(q's last size)"},
                      real("softcap", 0, "unless it is 0, a score s becomes softcap * tanh(s / softcap)"),
                      zero_or_one("is_causal", 0, "1 hides the keys after a query's own position"),
                      choice("align", {"top_left", "bottom_right"},
                             "the first query is at the first key, or the last at the last valid one"),
                      {.name = "left_window",
                       .fallback = -1,
                       .help = "with is_causal, how many keys before its own a query sees; -1 for all",
                       .least = -1},
                      zero_or_one("nan_to_zero", 0,
                                  "1 turns a softmax that is NaN, as of a masked row, into 0"),
                      zero_or_one("transpose_y", 0, "1 makes y [batch, length, heads, size]"),
                      integer_list("q_strides", Integers{}, "in elements, if q is a view", 1),
                      integer_list("k_strides", Integers{}, "the same for k", 1),
                      integer_list("v_strides", Integers{}, "the same for v", 1)},
       .infer = infer_attention,
       .check_supported = check_attention_supported,
       .flops = attention_flops,
       .counts_multiply_adds = true,
       .reference = [](const Stage& stage,
                       InputData inputs) { return reference::attention(attention_shape(stage), inputs); },
       .fuses_nothing = [](const Stage&) { return true; },
       .test_inputs = attention_test_inputs,
       .hard_inputs =
           [](const Stage&) {
             return HardInputs{.joined_axes = {false, false, false, true}, .largest = largest_factor};
           }});
}

AttentionShape attention_shape(const Stage& stage) {
  const auto rows_of = [](const TensorType& type) {
    const Shape strides = type.element_strides();
    return HeadStrides{strides[0], strides[1], strides[2], type.dtype};
  };
  const Values& attributes = stage.attributes;
  const Shape& q = stage.inputs[0].shape;
  const Shape& v = stage.inputs[2].shape;
  AttentionShape shape{.sizes = {.batch = q[0],
                                 .heads = q[1],
                                 .kv_heads = v[1],
                                 .queries = q[2],
                                 .keys = v[2],
                                 .head_size = q[3],
                                 .value_size = v[3]},
                       .q = rows_of(stage.inputs[0]),
                       .k = rows_of(stage.inputs[1]),
                       .v = rows_of(stage.inputs[2]),
                       .y = rows_of(stage.output()),
                       .visibility = {.is_causal = attributes.integer("is_causal") == 1,
                                      .bottom_right = attributes.word("align") == "bottom_right",
                                      .left_window = attributes.integer("left_window")},
                       .scoring = {.scale = attention_scale(stage),
                                   .softcap = attributes.real("softcap"),
                                   .nan_to_zero = attributes.integer("nan_to_zero") == 1}};
  if (attributes.integer("transpose_y") == 1) std::swap(shape.y.head, shape.y.row);
  if (stage.inputs.size() > 3 && has_attention_mask(stage.inputs)) {
    const Shape strides = broadcast_strides(stage.inputs[3].shape, scores_shape(stage));
    shape.mask = {strides[0], strides[1], strides[2], stage.inputs[3].dtype};
  }
  if (stage.inputs.size() > shape.lengths_input()) shape.visibility.lengths = stage.inputs.back().dtype;
  return shape;
}

}  // namespace temper::inline schedules
