// Attention and RotaryEmbedding, in terms of plainer ops.

#include <cmath>
#include <limits>

#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// To [batch, heads, positions, size], from that or from [batch, positions, heads * size].
ValueId SplitHeads(OpContext& op, size_t index, std::string_view heads_attribute) {
  op.RequireRank(index, 3, 4);
  if (op.rank(index) == 4) return op.input(index);
  const Shape& shape = op.shape(index);
  const int64_t heads = op.attrs().Int(heads_attribute);
  if (heads < 1) BadInput("{} must be positive", heads_attribute);
  return op.Transpose(op.Reshape(op.input(index), {shape[0], shape[1], heads, shape[2] / heads}),
                      {0, 2, 1, 3});
}

// Back to the rank of the first input.
ValueId MergeHeads(OpContext& op, ValueId x) {
  if (op.rank(0) == 4) return x;
  const Shape& shape = op.ShapeOf(x);
  return op.Reshape(op.Transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

ValueId RepeatHeads(OpContext& op, ValueId x, int64_t heads) {
  const Shape& shape = op.ShapeOf(x);
  if (shape[1] == heads) return x;
  if (shape[1] == 0 || heads % shape[1] != 0) {
    BadInput("{} query heads cannot share {} key and value heads", heads, shape[1]);
  }
  const ValueId grouped = op.Expand(op.Reshape(x, {shape[0], shape[1], 1, shape[2], shape[3]}),
                                    {1, 1, heads / shape[1], 1, 1});
  return op.Reshape(grouped, {shape[0], heads, shape[2], shape[3]});
}

ValueId MaskToBias(OpContext& op, ValueId allowed) {
  return op.Emit("Where",
                 {allowed, op.ScalarLike(op.input(0), 0), op.ScalarLike(op.input(0), kMasked)});
}

// Keys past the end of a short mask are masked.
ValueId GivenBias(OpContext& op, int64_t keys) {
  op.RequireRank(3, 1, 4);
  const ValueId bias =
      op.dtype(3) == DType::kBool ? MaskToBias(op, op.input(3)) : op.Cast(op.input(3), op.dtype(0));
  const Ints pads = {0, std::max<int64_t>(keys - op.shape(3).back(), 0)};
  return op.Emit("Pad", {bias}, {{"pads", pads}, {"axes", -1}, {"value", kMasked}});
}

ValueId CausalBias(OpContext& op, int64_t queries, int64_t keys, int64_t past) {
  const ValueId rows = op.Reshape(op.Arange(queries), {queries, 1});
  const ValueId last_key = op.Emit("Add", {rows, op.ScalarLike(rows, static_cast<double>(past))});
  return MaskToBias(op, op.Emit("LessOrEqual", {op.Arange(keys), last_key}));
}

ValueIds ExpandAttention(OpContext& op) {
  const ValueId q = SplitHeads(op, 0, "q_num_heads");
  ValueId k = SplitHeads(op, 1, "kv_num_heads");
  ValueId v = SplitHeads(op, 2, "kv_num_heads");
  const int64_t new_keys = op.ShapeOf(k)[2];
  if (op.has(4) || op.has(5)) {
    k = op.Emit("Concat", {op.input(4), k}, {{"axis", 2}});
    v = op.Emit("Concat", {op.input(5), v}, {{"axis", 2}});
  }
  const Shape& query_shape = op.ShapeOf(q);
  const int64_t heads = query_shape[1];
  const int64_t keys = op.ShapeOf(k)[2];

  const double scale = op.attrs().Float("scale", 1 / std::sqrt(query_shape[3]));
  ValueId scores = op.Emit("MatMul", {q, op.Transpose(RepeatHeads(op, k, heads), {0, 1, 3, 2})});
  scores = op.Emit("Mul", {scores, op.ScalarLike(q, scale)});
  if (const double softcap = op.attrs().Float("softcap"); softcap > 0) {
    const ValueId cap = op.ScalarLike(q, softcap);
    scores = op.Emit("Mul", {op.Emit("Tanh", {op.Emit("Div", {scores, cap})}), cap});
  }
  if (op.has(3)) scores = op.Emit("Add", {scores, GivenBias(op, keys)});
  if (op.attrs().Flag("is_causal")) {
    scores = op.Emit("Add", {scores, CausalBias(op, query_shape[2], keys, keys - new_keys)});
  }
  ValueId weights = op.Emit("Softmax", {scores});
  if (op.has(3)) {
    // A query with every key masked attends to nothing.
    weights = op.Emit("Where", {op.Emit("IsNaN", {weights}), op.ScalarLike(q, 0), weights});
  }
  return {MergeHeads(op, op.Emit("MatMul", {weights, RepeatHeads(op, v, heads)})), k, v};
}

ValueIds ExpandRotaryEmbedding(OpContext& op) {
  const ValueId x = SplitHeads(op, 0, "num_heads");
  const Shape& shape = op.ShapeOf(x);
  const int64_t asked = op.attrs().Int("rotary_embedding_dim");
  const int64_t rotated = asked > 0 ? asked : shape[3];
  if (rotated > shape[3] || rotated % 2 != 0) {
    BadInput("cannot rotate {} elements of a head of {}", rotated, shape[3]);
  }
  const auto angles = [&](size_t index) {
    const ValueId table =
        op.has(3) ? op.Emit("Gather", {op.input(index), op.input(3)}) : op.input(index);
    return op.Reshape(table, {-1, 1, shape[2], rotated / 2});
  };
  const ValueId cos = angles(1);
  const ValueId sin = angles(2);

  const bool interleaved = op.attrs().Flag("interleaved");
  const auto half = [&](int64_t which) {
    if (!interleaved) return op.Slice(x, 3, which * rotated / 2, (which + 1) * rotated / 2);
    return op.Emit("Slice", {x}, {{"axes", 3}, {"starts", which}, {"ends", rotated}, {"steps", 2}});
  };
  const ValueId first = half(0);
  const ValueId second = half(1);
  ValueIds parts = {op.Emit("Sub", {op.Emit("Mul", {first, cos}), op.Emit("Mul", {second, sin})}),
                    op.Emit("Add", {op.Emit("Mul", {first, sin}), op.Emit("Mul", {second, cos})})};
  if (interleaved) {
    for (ValueId& part : parts) part = op.Emit("Unsqueeze", {part}, {{"axes", 4}});
    parts = {op.Reshape(op.Emit("Concat", parts, {{"axis", 4}}),
                        {shape[0], shape[1], shape[2], rotated})};
  }
  if (rotated < shape[3]) parts.push_back(op.Slice(x, 3, rotated, shape[3]));
  return {MergeHeads(op, op.Emit("Concat", parts, {{"axis", 3}}))};
}

}  // namespace

OpDefs AttentionOps() {
  return {
      // Softmax always runs in f32, whatever `softmax_precision` says.
      {.name = "Attention",
       .min_inputs = 3,
       .max_inputs = 6,
       .max_outputs = 3,
       .attributes = {{"is_causal", 0},
                      {"kv_num_heads"},
                      {"q_num_heads"},
                      {"qk_matmul_output_mode"},
                      {"scale"},
                      {"softcap", 0.0},
                      {"softmax_precision"}},
       .expand = ExpandAttention},
      {.name = "RotaryEmbedding",
       .min_inputs = 3,
       .max_inputs = 4,
       .attributes = {{"interleaved", 0}, {"num_heads"}, {"rotary_embedding_dim", 0}},
       .expand = ExpandRotaryEmbedding},
  };
}

}  // namespace costd
