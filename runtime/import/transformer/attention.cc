// Attention over grouped heads, and over a latent cache.

#include <cmath>

#include "base/checked_math.h"
#include "runtime/import/transformer/blocks.h"

namespace costd::transformer {
namespace {

// DeepSeek's inner norms do not take the config's.
constexpr double kLatentEpsilon = 1e-6;

// The first elements of each head of [batch, positions, heads * size].
ValueId Rotate(Graph& graph, const std::string& name, ValueId x, int64_t heads, int64_t size,
               Rotation rotation, const Context& context) {
  const auto [cos, sin] = context.angles[rotation.rope];
  Attributes attrs = {{"num_heads", heads}};
  if (rotation.interleaved) attrs.Set("interleaved", 1);
  if (const int64_t rotated = 2 * std::ssize(graph.model().ropes[rotation.rope].rates);
      rotated != size)
    attrs.Set("rotary_embedding_dim", rotated);
  return graph.Op(name, "RotaryEmbedding", {x, cos, sin}, std::move(attrs));
}

ValueId NormHeads(Graph& graph, const std::string& name, ValueId x, int64_t heads,
                  const AttentionSpec& spec) {
  const int64_t size = spec.head_size;
  if (spec.head_norm == HeadNorm::kNone) return x;
  if (spec.head_norm == HeadNorm::kAllHeads) return graph.Norm(name, x, heads * size);
  NormSpec norm = graph.model().norm;
  norm.has_weights = spec.head_norm == HeadNorm::kEachHead;
  x = graph.Norm(name, graph.Reshape(name, x, {0, 0, heads, size}), size, norm);
  return graph.Reshape(name, x, {0, 0, heads * size});
}

// Queries, keys, values, and the gate if there is one.
ValueIds Project(Graph& graph, const std::string& name, ValueId x, const AttentionSpec& spec,
                 const Context& context) {
  const int64_t width = graph.model().width;
  const int64_t queries = spec.heads * spec.head_size;
  const int64_t keys = spec.kv_heads * spec.head_size;
  const auto finish = [&](const char* part, ValueId y, int64_t heads) {
    // A rotation keeps a head's length, so an unweighted norm may come before it.
    y = NormHeads(graph, name + part + ".norm", y, heads, spec);
    return spec.rotation
               ? Rotate(graph, name + part, y, heads, spec.head_size, *spec.rotation, context)
               : y;
  };
  if (spec.fused_qkv) {
    const ValueIds parts =
        graph.Split(name,
                    graph.Dense(name + ".qkv", x, width, CheckedAdd(queries, CheckedMul(2, keys)),
                                spec.qkv_bias),
                    {queries, keys, keys});
    return {finish(".query", parts[0], spec.heads), finish(".key", parts[1], spec.kv_heads),
            parts[2]};
  }
  ValueId q = graph.Dense(name + ".query", x, width, CheckedMul(queries, spec.gated ? 2 : 1),
                          spec.qkv_bias);
  ValueId gate = kNoValue;
  if (spec.gated) {
    const ValueIds halves =
        graph.Split(name, graph.Reshape(name, q, {0, 0, spec.heads, 2 * spec.head_size}),
                    {spec.head_size, spec.head_size});
    q = graph.Reshape(name, halves[0], {0, 0, queries});
    gate = graph.Reshape(name, halves[1], {0, 0, queries});
  }
  return {finish(".query", q, spec.heads),
          finish(".key", graph.Dense(name + ".key", x, width, keys, spec.qkv_bias && spec.key_bias),
                 spec.kv_heads),
          graph.Dense(name + ".value", x, width, keys, spec.qkv_bias), gate};
}

ValueId Heat(Graph& graph, const std::string& name, ValueId q, const AttentionSpec& spec,
             const Context& context) {
  const ValueId count = graph.Op(name, "Add", {context.positions, graph.Integer(1)});
  const ValueId periods = graph.Op(name, "Div", {count, graph.Integer(spec.temperature_period)});
  const ValueId log =
      graph.Op(name, "Log1p", {graph.Op(name, "Cast", {periods}, {{"to", OnnxCode(DType::kF32)}})});
  const ValueId factors =
      graph.Op(name, "Add", {graph.Scale(name, log, spec.temperature), graph.Number(1)});
  return graph.Op(name, "Mul", {q, graph.Op(name, "Unsqueeze", {factors}, {{"axes", 1}})});
}

Attributes AttributesOf(const Graph& graph, const AttentionSpec& spec) {
  Attributes attrs = {{"q_num_heads", spec.heads}, {"kv_num_heads", spec.kv_heads}};
  if (spec.scale) attrs.Set("scale", *spec.scale);
  if (spec.softcap > 0) attrs.Set("softcap", spec.softcap);
  if (spec.window > 0) attrs.Set("left_window_size", spec.window - 1);
  if (spec.chunked) attrs.Set("chunk_size", spec.window);
  if (graph.training()) attrs.Set("dropout_ratio", graph.model().attention_dropout);
  return attrs;
}

ValueId ProjectBack(Graph& graph, const std::string& name, ValueId mixed,
                    const AttentionSpec& spec) {
  return graph.Dense(name + ".output", mixed, spec.heads * spec.head_size, graph.model().width,
                     spec.output_bias);
}

// Adds [batch, positions, size] to a cache with one head.
ValueId Append(Graph& graph, const std::string& name, const std::string& kind, ValueId added,
               Cache& cache) {
  const ValueId all = graph.Op(
      name, "Concat", {cache.past.at(kind), graph.Op(name, "Unsqueeze", {added}, {{"axes", 1}})},
      {{"axis", 2}});
  cache.present.emplace_back(kind, all);
  return all;
}

// A mask of [batch, 1, queries, keys].
ValueId ChooseKeys(Graph& graph, const std::string& name, ValueId x, ValueId narrow_query,
                   const LatentSpec& latent, const Context& context, Cache& cache) {
  const IndexerSpec& spec = latent.indexer.value();
  const int64_t width = graph.model().width;
  const int64_t size = spec.head_size;
  const Rotation rotation{latent.rotation.rope, spec.interleaved};
  const ValueId q = Rotate(
      graph, name + ".query",
      graph.Dense(name + ".query", narrow_query, latent.query_rank, spec.heads * size, false),
      spec.heads, size, rotation, context);
  ValueId k = graph.Norm(name + ".key.norm", graph.Dense(name + ".key", x, width, size, false),
                         size, NormSpec{.epsilon = kLatentEpsilon});
  k = Append(graph, name, "index_key", Rotate(graph, name + ".key", k, 1, size, rotation, context),
             cache);
  const ValueId scores = graph.Op(
      name, "AttentionIndex", {q, k, graph.Dense(name + ".heads", x, width, spec.heads, false)});
  const ValueId count =
      graph.Op(name, "Min", {graph.SizeOf(name, k, 2), graph.Integer(spec.top_k)});
  graph.Op(name, "TopK", {scores, count});
  const ValueId chosen = graph.Outputs(2)[1];
  const auto filled = [&](ValueId like, bool value) {
    return graph.Op(name, "Expand",
                    {graph.builder().Constant(Tensor::Scalar(DType::kBool, value ? 1 : 0)),
                     graph.Op(name, "Shape", {like})});
  };
  const ValueId mask =
      graph.Op(name, "ScatterElements", {filled(scores, false), chosen, filled(chosen, true)},
               {{"axis", 2}});
  return graph.Op(name, "Unsqueeze", {mask}, {{"axes", 1}});
}

}  // namespace

CacheDims CacheOf(const AttentionSpec& spec) {
  const std::vector<std::string> dims = {"batch", std::to_string(spec.kv_heads), "past",
                                         std::to_string(spec.head_size)};
  return {{"key", dims}, {"value", dims}};
}

CacheDims CacheOf(const LatentSpec& spec) {
  CacheDims kinds = {
      {"latent", {"batch", "1", "past", std::to_string(spec.kv_rank + spec.rotary_size)}}};
  if (spec.indexer && !spec.indexer->reuses)
    kinds.push_back({"index_key", {"batch", "1", "past", std::to_string(spec.indexer->head_size)}});
  return kinds;
}

ValueId Mix(Graph& graph, const std::string& name, ValueId x, const AttentionSpec& spec,
            Context& context, Cache& cache) {
  const ValueIds parts = Project(graph, name, x, spec, context);
  const ValueId q = spec.temperature > 0 ? Heat(graph, name, parts[0], spec, context) : parts[0];
  ValueIds inputs = {q, parts[1], parts[2], context.mask};
  Attributes attrs = AttributesOf(graph, spec);
  // The part of a cache that the next position still sees.
  const auto in_window = [&](ValueId all) {
    return spec.window > 0 ? graph.Last(name, all, 2, spec.window - 1) : all;
  };
  const bool decodes = !cache.past.empty();
  if (decodes) {
    attrs.Set("is_causal", 1);
    inputs.insert(inputs.end(),
                  {in_window(cache.past.at("key")), in_window(cache.past.at("value")), kNoValue,
                   spec.sinks ? graph.Weight(name + ".sinks", {spec.heads}) : kNoValue,
                   spec.chunked ? context.past : kNoValue});
    while (inputs.back() == kNoValue) inputs.pop_back();
  }
  ValueId mixed = graph.Op(name, "Attention", std::move(inputs), std::move(attrs));
  if (decodes && !graph.training()) {
    const ValueIds outputs = graph.Outputs(3);
    cache.present = {{"key", in_window(outputs[1])}, {"value", in_window(outputs[2])}};
  }
  if (spec.gated) mixed = graph.Op(name, "Mul", {mixed, graph.Op(name, "Sigmoid", {parts[3]})});
  return ProjectBack(graph, name, mixed, spec);
}

ValueId Mix(Graph& graph, const std::string& name, ValueId x, const LatentSpec& spec,
            Context& context, Cache& cache) {
  const int64_t width = graph.model().width;
  const int64_t heads = spec.heads;
  const NormSpec norm{.rms = true, .epsilon = kLatentEpsilon};
  const int64_t queries = CheckedMul(heads, spec.plain_size + spec.rotary_size);
  ValueId narrow = x;
  if (spec.query_rank > 0) {
    narrow = graph.Dense(name + ".query_down", x, width, spec.query_rank, spec.bias);
    narrow = graph.Norm(name + ".query_down.norm", narrow, spec.query_rank, norm);
  }
  const ValueId q = spec.query_rank > 0
                        ? graph.Dense(name + ".query_up", narrow, spec.query_rank, queries, false)
                        : graph.Dense(name + ".query", x, width, queries, false);
  const ValueIds parts = graph.Split(name, graph.Reshape(name, q, {0, 0, heads, queries / heads}),
                                     {spec.plain_size, spec.rotary_size});
  ValueId turned = graph.Reshape(name, parts[1], {0, 0, heads * spec.rotary_size});
  turned = Rotate(graph, name + ".query", turned, heads, spec.rotary_size, spec.rotation, context);
  turned = graph.Reshape(name, turned, {0, 0, heads, spec.rotary_size});

  const ValueIds kv = graph.Split(
      name, graph.Dense(name + ".kv_down", x, width, spec.kv_rank + spec.rotary_size, spec.bias),
      {spec.kv_rank, spec.rotary_size});
  const ValueId added =
      graph.Op(name, "Concat",
               {graph.Norm(name + ".kv_down.norm", kv[0], spec.kv_rank, norm),
                Rotate(graph, name + ".key", kv[1], 1, spec.rotary_size, spec.rotation, context)},
               {{"axis", -1}});
  ValueIds inputs = {parts[0], turned, Append(graph, name, "latent", added, cache),
                     graph.AdaptedMatrix(name + ".kv_up", spec.kv_rank,
                                         CheckedMul(heads, spec.plain_size + spec.value_size))};
  Attributes attrs = {{"scale", spec.scale}};
  if (graph.training()) attrs.Set("dropout_ratio", graph.model().attention_dropout);
  if (spec.indexer) {
    if (!spec.indexer->reuses)
      context.chosen_keys = ChooseKeys(graph, name + ".indexer", x, narrow, spec, context, cache);
    inputs.push_back(context.chosen_keys);
    attrs.Set("chosen_keys", spec.indexer->top_k);
  }
  const ValueId mixed = graph.Op(name, "LatentAttention", std::move(inputs), std::move(attrs));
  return graph.Dense(name + ".output", mixed, heads * spec.value_size, width, spec.bias);
}

ValueIds ProjectSource(Graph& graph, const std::string& name, ValueId source,
                       const AttentionSpec& spec) {
  const auto project = [&](const char* part, bool bias) {
    const ValueId y =
        graph.Dense(name + part, source, graph.model().width, spec.kv_heads * spec.head_size, bias);
    return graph.Transpose(name + part,
                           graph.Reshape(name + part, y, {0, 0, spec.kv_heads, spec.head_size}),
                           {0, 2, 1, 3});
  };
  return {project(".key", spec.qkv_bias && spec.key_bias), project(".value", spec.qkv_bias)};
}

ValueId AttendToSource(Graph& graph, const std::string& name, ValueId x, const AttentionSpec& spec,
                       const ValueIds& keys_and_values, ValueId mask) {
  const ValueId q = graph.Dense(name + ".query", x, graph.model().width,
                                spec.heads * spec.head_size, spec.qkv_bias);
  return ProjectBack(graph, name,
                     graph.Op(name, "Attention", {q, keys_and_values[0], keys_and_values[1], mask},
                              AttributesOf(graph, spec)),
                     spec);
}

}  // namespace costd::transformer
