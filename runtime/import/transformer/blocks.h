#pragma once

#include <map>

#include "runtime/import/transformer/graph.h"

// The blocks of a layer. Each takes and gives [batch, positions, width].
namespace costd::transformer {

// What the layers of one encoder or decoder share.
struct Context {
  struct Angles {
    ValueId cos;
    ValueId sin;
  };

  // Of the new tokens, and how many came before them. An encoder has no `past`.
  ValueId positions = kNoValue;
  ValueId past = kNoValue;
  // For each of the model's ropes.
  std::vector<Angles> angles;
  // Which keys may be seen, or a bias on their scores.
  ValueId mask = kNoValue;
  // What the last indexer chose.
  ValueId chosen_keys = kNoValue;
};

// One layer's part of the cache, by kind: "key", "value", "latent" and so on.
struct Cache {
  std::map<std::string, ValueId> past;
  std::vector<std::pair<std::string, ValueId>> present;
};

// The kinds that a mixer keeps, with their dims.
using CacheDims = std::vector<std::pair<std::string, std::vector<std::string>>>;

// attention.cc
CacheDims CacheOf(const AttentionSpec& spec);
CacheDims CacheOf(const LatentSpec& spec);
ValueId Mix(Graph& graph, const std::string& name, ValueId x, const AttentionSpec& spec,
            Context& context, Cache& cache);
ValueId Mix(Graph& graph, const std::string& name, ValueId x, const LatentSpec& spec,
            Context& context, Cache& cache);
// The keys and the values of an encoder's result, as [batch, heads, positions, size].
ValueIds ProjectSource(Graph& graph, const std::string& name, ValueId source,
                       const AttentionSpec& spec);
ValueId AttendToSource(Graph& graph, const std::string& name, ValueId x, const AttentionSpec& spec,
                       const ValueIds& keys_and_values, ValueId mask);

// recurrence.cc
CacheDims CacheOf(const DeltaNetSpec& spec);
CacheDims CacheOf(const MambaSpec& spec);
ValueId Mix(Graph& graph, const std::string& name, ValueId x, const DeltaNetSpec& spec,
            Context& context, Cache& cache);
ValueId Mix(Graph& graph, const std::string& name, ValueId x, const MambaSpec& spec,
            Context& context, Cache& cache);

// mlp.cc
ValueId Mlp(Graph& graph, const std::string& name, ValueId x, const MlpSpec& spec);
ValueId Mlp(Graph& graph, const std::string& name, ValueId x, const ExpertsSpec& spec);

// positions.cc
Context::Angles RotaryAngles(Graph& graph, const RopeSpec& rope, ValueId positions, ValueId length);
// [1, heads, queries, keys], for `length` keys.
ValueId DistanceBias(Graph& graph, const std::string& name, const StackSpec& stack,
                     const Context& context, ValueId length);

// heads.cc. Adds the outputs that come before the cache.
void AddHead(Graph& graph, ValueId x, ValueId token_table);
// Adds the loss of the same head on labels of their own.
void AddLaterLoss(Graph& graph, const std::string& name, ValueId x, ValueId token_table);

}  // namespace costd::transformer
