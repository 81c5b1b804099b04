#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/import/config/weight_formats.h"
#include "runtime/ir/attributes.h"
#include "runtime/ir/tuning.h"

// A transformer as a list of layer specs. Activations have Hugging Face's names.
namespace costd::transformer {

struct NormSpec {
  bool rms = false;
  bool has_weights = true;
  // It scales by 1 + its weight.
  bool adds_one = false;
  double epsilon = 1e-5;
};

// Rotary positions.
struct RopeSpec {
  // In radians a position, for each pair of elements that is rotated.
  Floats rates;
  double amplitude = 1;
  // LongRoPE takes these for a context that is longer than `long_after`.
  Floats long_rates;
  double long_amplitude = 1;
  int64_t long_after = 0;
};

struct Rotation {
  // An index into ModelSpec::ropes.
  size_t rope = 0;
  // Whether a pair is two neighbours, and not one element of each half.
  bool interleaved = false;

  bool operator==(const Rotation&) const = default;
};

// Of queries and keys.
enum class HeadNorm : uint8_t { kNone, kEachHead, kAllHeads, kEachHeadUnweighted };

struct AttentionSpec {
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_size = 0;
  std::optional<Rotation> rotation;
  // How many keys a query sees, itself included, or 0 for all.
  int64_t window = 0;
  // Whether it sees only those in its own chunk of `window` positions.
  bool chunked = false;
  // By default, one over the root of the head size.
  std::optional<double> scale;
  double softcap = 0;
  // Each head has a learned score that takes weight from the keys.
  bool sinks = false;
  HeadNorm head_norm = HeadNorm::kNone;
  // The query's projection also gives a gate for the result.
  bool gated = false;
  bool fused_qkv = false;
  bool qkv_bias = false;
  // Whisper's keys lack the bias that its queries and values have.
  bool key_bias = true;
  bool output_bias = false;
  // Queries grow by `temperature` times the log of how many periods have passed.
  double temperature = 0;
  int64_t temperature_period = 1;

  bool operator==(const AttentionSpec&) const = default;
};

// Picks the keys that each query attends to.
struct IndexerSpec {
  int64_t heads = 0;
  int64_t head_size = 0;
  int64_t top_k = 0;
  bool interleaved = false;
  // It has no weights, and takes the choice of the layer before.
  bool reuses = false;

  bool operator==(const IndexerSpec&) const = default;
};

// Multi-head latent attention: all heads' keys and values are made from one short vector a token.
struct LatentSpec {
  int64_t heads = 0;
  // 0 if the queries have one plain projection.
  int64_t query_rank = 0;
  int64_t kv_rank = 0;
  // A query or key has `plain_size` elements, and then `rotary_size` that are rotated.
  int64_t plain_size = 0;
  int64_t rotary_size = 0;
  int64_t value_size = 0;
  Rotation rotation;
  double scale = 1;
  bool bias = false;
  std::optional<IndexerSpec> indexer;

  bool operator==(const LatentSpec&) const = default;
};

// Linear attention with the gated delta rule.
struct DeltaNetSpec {
  int64_t key_heads = 0;
  int64_t value_heads = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  int64_t conv_size = 0;
  // Two projections in place of four, with their parts grouped by key head.
  bool fused = false;
  std::string activation;

  bool operator==(const DeltaNetSpec&) const = default;
};

// Mamba-2's state-space layer.
struct MambaSpec {
  int64_t heads = 0;
  int64_t head_size = 0;
  int64_t state_size = 0;
  int64_t groups = 0;
  int64_t conv_size = 0;
  double min_step = 0;
  bool bias = false;
  bool conv_bias = false;
  std::string activation;

  bool operator==(const MambaSpec&) const = default;
};

struct MlpSpec {
  int64_t width = 0;
  std::string activation;
  bool gated = false;
  // One projection gives the gate and then what it multiplies.
  bool fused_gate = false;
  bool bias = false;

  bool operator==(const MlpSpec&) const = default;
};

enum class Scoring : uint8_t {
  // Over all experts, before the best are picked.
  kSoftmax,
  kSigmoid,
  // Over the picked ones alone.
  kSoftmaxOfPicked,
  // Each pick is weighed against the experts that came within `margin` of it.
  kSparseMixer,
};

struct RouterSpec {
  int64_t top_k = 0;
  Scoring scoring = Scoring::kSoftmax;
  // The picked experts' weights add up to 1, and are then multiplied by `scale`.
  bool normalizes = false;
  double scale = 1;
  bool bias = false;
  // A bias that balances the load: it moves the choice, and not the weights.
  bool balances = false;
  // Experts are picked from the best `top_groups` of `groups`, by the sum of each one's best few.
  int64_t groups = 1;
  int64_t top_groups = 1;
  int64_t best_of_group = 1;
  double margin = 0;

  bool operator==(const RouterSpec&) const = default;
};

struct ExpertsSpec {
  int64_t count = 0;
  MlpSpec expert;
  RouterSpec router;
  // Every token goes through this too.
  std::optional<MlpSpec> shared;
  bool gates_shared = false;
  // If not 0, tokens are projected to this width for the routed experts.
  int64_t latent_width = 0;
  // The router's weight scales an expert's input, and not its result.
  bool weighs_input = false;
  // Its matrices are stored as inputs by outputs.
  bool inputs_first = false;
  // If not 0, gpt-oss's gate: its two halves alternate, and are clipped to this.
  double gate_limit = 0;

  bool operator==(const ExpertsSpec&) const = default;
};

// A hybrid's layer may have only a mixer, or only an MLP.
struct LayerSpec {
  std::variant<std::monostate, AttentionSpec, LatentSpec, DeltaNetSpec, MambaSpec> mixer;
  std::variant<std::monostate, MlpSpec, ExpertsSpec> mlp;
  bool frozen = false;

  bool operator==(const LayerSpec&) const = default;
};

// Where a block's norms stand.
enum class NormPlace : uint8_t {
  kBefore,
  kAfterSum,
  // On the block's result, before the residual sum.
  kOnResult,
  kBeforeAndOnResult,
  // One norm serves the mixer and the MLP, which both read the layer's input.
  kBeforeBoth,
};

// An encoder or a decoder.
struct StackSpec {
  std::vector<LayerSpec> layers;
  // The most that it was made for, or 0 for any number.
  int64_t positions = 0;
  bool learns_positions = false;
  // Unused rows at the start of a learned position table.
  int64_t position_offset = 0;
  // T5's learned bias by distance.
  int64_t distance_buckets = 0;
  int64_t max_distance = 0;
  bool final_norm = true;
};

struct TextInput {
  int64_t token_types = 0;
  bool has_norm = false;
};

struct ImageInput {
  int64_t channels = 0;
  int64_t side = 0;
  int64_t patch = 0;
};

struct AudioInput {
  int64_t bins = 0;
};

enum class Head : uint8_t {
  // The hidden states, and those of an encoder's pooler.
  kNone,
  kLanguageModel,
  // Masked words, and whether one sentence follows the other.
  kPretraining,
  kSequenceLabels,
  kTokenLabels,
};

// For a key of DefaultNames(), the checkpoint's own.
using Names = std::map<std::string, std::string, std::less<>>;

struct ModelSpec {
  int64_t vocabulary = 0;
  int64_t width = 0;
  // Of the token embeddings, if they are projected in and out. Else 0.
  int64_t embedding_width = 0;
  // The most tokens in a sequence, or 0 if the config does not say.
  int64_t context_tokens = 0;
  // With both, each of the decoder's layers also attends to the encoder's result.
  std::optional<StackSpec> encoder;
  std::optional<StackSpec> decoder;
  // The encoder's.
  std::variant<TextInput, ImageInput, AudioInput> input;
  std::vector<RopeSpec> ropes;
  NormSpec norm;
  NormPlace norm_place = NormPlace::kBefore;
  double embedding_scale = 1;
  double residual_scale = 1;

  Head head = Head::kNone;
  int64_t labels = 0;
  bool tied_head = false;
  bool head_bias = false;
  double logit_scale = 1;
  double logit_softcap = 0;
  // An encoder's first token goes through a dense layer and this. Empty if it has no pooler.
  std::string pooler_activation;
  // Of an encoder's head for masked words.
  std::string head_activation;

  // When training: after the embeddings, on the attention weights, and before each residual sum.
  double embedding_dropout = 0;
  double attention_dropout = 0;
  double residual_dropout = 0;

  // Further layers that each predict one token later, in training.
  int64_t mtp_layers = 0;
  Tuning tuning;

  // What the checkpoint is stored in.
  DType dtype = DType::kF32;
  WeightFormats formats;
  Names names;
  // GPT-2 stores its layers' matrices as inputs by outputs.
  bool stores_inputs_first = false;
  std::vector<std::string> notices;
};

}  // namespace costd::transformer
