#include "runtime/import/config/config.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "runtime/import/config/families.h"
#include "runtime/import/config/quantization_config.h"

namespace costd::transformer {
namespace {

const Families& AllFamilies() {
  static const Families all = [] {
    Families families;
    for (const auto part :
         {ClassicFamilies, DenseFamilies, ExpertFamilies, HybridFamilies, LatentFamilies})
      families.merge(part());
    return families;
  }();
  return all;
}

std::string Architecture(const Keys& keys) {
  const Json* listed = keys.Find("architectures");
  const bool named =
      listed != nullptr && listed->is_array() && !listed->empty() && listed->front().is_string();
  return named ? listed->front().get<std::string>() : "";
}

// The model type, or else the start of an architecture's name, as "llama" of "LlamaForCausalLM".
std::string TypeOf(const Keys& keys) {
  std::string name = Architecture(keys);
  for (const char* suffix : {"For", "LMHead", "Model"}) name = name.substr(0, name.find(suffix));
  return keys.Text("model_type", Lowercase(name));
}

Families::const_iterator FindFamily(std::string_view type) {
  const auto letters = [](std::string_view name) {
    std::string plain(name.substr(0, name.rfind("_text")));
    std::erase_if(plain, [](char letter) { return letter == '_' || letter == '-'; });
    return plain;
  };
  return std::ranges::find(AllFamilies(), letters(type),
                           [&](const auto& family) { return letters(family.first); });
}

// A key with one of these in its name changes the layers themselves, in whatever family it stands.
void RefuseUnreadKeys(const Keys& keys, const std::string& family) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"expert",  "moe",        "lora_rank",    "mamba",           "ssm",
       "linear_", "layer_type", "block_type",   "block_config",    "cross_attention",
       "sparse",  "index_",     "indexer",      "attention_chunk", "shared_layer",
       "hybrid",  "per_layer",  "pruned_heads", "softcap",         "attn_type",
       "qk_norm"});
  for (const auto& [name, value] : keys.json().items()) {
    const std::string key = Lowercase(name);
    const bool is_off = value.empty() || value == false || value == 0;
    // The modules that predict further tokens are built only where a framework trains them.
    const bool is_harmless = key.starts_with('_') || key.find("mtp") != std::string::npos ||
                             key.find("loss") != std::string::npos;
    if (is_off || is_harmless || keys.WasRead(key) || std::ranges::none_of(kWords, [&](auto word) {
          return key.find(word) != std::string::npos;
        }))
      continue;
    BadInput(
        "'{}' would change the cost, and costd does not know it in a {} model; take it out if the "
        "model ignores it, or export the model to ONNX",
        name, family);
  }
}

// Alone, its modules have no prefix in the graph.
void KeepEncoder(ModelSpec& model) {
  constexpr std::string_view kPrefix = "encoder.";
  model.decoder.reset();
  for (const auto& [ours, theirs] : Names(model.names)) {
    if (ours.starts_with(kPrefix)) model.names[ours.substr(kPrefix.size())] = theirs;
  }
}

void SetHead(const Keys& keys, ModelSpec& model) {
  const std::string name = Architecture(keys);
  if (name.ends_with("EncoderModel") && model.encoder) KeepEncoder(model);
  model.head = HeadOf(keys).value_or(model.decoder ? Head::kLanguageModel : Head::kNone);
  const bool labels_sequences = model.head == Head::kSequenceLabels;
  const bool reads_text = std::holds_alternative<TextInput>(model.input);
  const bool is_built =
      model.encoder && model.decoder
          ? model.head <= Head::kLanguageModel && !name.ends_with("CausalLM")
      : model.decoder ? model.head != Head::kPretraining && !name.ends_with("ImageClassification")
      : reads_text    ? model.head != Head::kPretraining || !model.pooler_activation.empty()
                      : model.head == Head::kNone || labels_sequences;
  if (!is_built)
    BadInput("costd does not build the head of {}; use `python -m costd.export MODEL`", name);
  const Json* names = keys.Find("id2label");
  model.labels = name.ends_with("QuestionAnswering")   ? 2
                 : names != nullptr && !names->empty() ? std::ssize(*names)
                                                       : keys.Size("num_labels", 2);
}

void SetStorage(const Keys& outer, const Keys& keys, ModelSpec& model) {
  const auto dtype_of = [](const Keys& each, const std::string& fallback) {
    return each.Text("dtype", each.Text("torch_dtype", fallback));
  };
  bool quantized = false;
  for (const Keys* each : {&outer, &keys}) {
    for (const char* key : {"quantization_config", "compression_config"}) {
      if (quantized || each->Section(key).json().empty()) continue;
      quantized = true;
      model.formats =
          WithContext([&] { return key; }, [&] { return ReadQuantization(each->Section(key)); });
    }
  }
  const std::string stored = dtype_of(outer, dtype_of(keys, quantized ? "bfloat16" : "float32"));
  const std::optional<Format> format = FindFormat(stored);
  if (format == Format::kF16 || format == Format::kBF16 || format == Format::kF32) {
    model.dtype = ParseDType(Name(*format));
    return;
  }
  model.dtype = quantized ? DType::kBF16 : DType::kF32;
  model.notices.push_back(
      fmt::format("the checkpoint's dtype '{}' is taken for {}; --dtype sets another", stored,
                  Name(model.dtype)));
}

}  // namespace

std::optional<Head> HeadOf(const Keys& keys) {
  constexpr auto kEndings = std::to_array<std::pair<std::string_view, Head>>(
      {{"causallm", Head::kLanguageModel},
       {"maskedlm", Head::kLanguageModel},
       {"conditionalgeneration", Head::kLanguageModel},
       {"lmheadmodel", Head::kLanguageModel},
       // Its makers' own class has the head.
       {"chatglmmodel", Head::kLanguageModel},
       {"pretraining", Head::kPretraining},
       {"sequenceclassification", Head::kSequenceLabels},
       {"imageclassification", Head::kSequenceLabels},
       {"tokenclassification", Head::kTokenLabels},
       {"questionanswering", Head::kTokenLabels}});
  const std::string name = Architecture(keys);
  if (name.empty()) return std::nullopt;
  for (const auto& [ending, head] : kEndings) {
    if (Lowercase(name).ends_with(ending)) return head;
  }
  if (Lowercase(name).ends_with("model") && name.find("For") == std::string::npos &&
      name.find("Head") == std::string::npos)
    return Head::kNone;
  BadInput(
      "costd does not build the head of {}; name a class that ends in Model in `architectures` for "
      "the cost without it, or export the model to ONNX",
      name);
}

ModelSpec ReadConfig(std::string_view json) {
  const Json parsed = ParseJson(json);
  const Keys outer(parsed);
  const bool is_nested = !outer.Section("text_config").json().empty();
  const Keys keys = is_nested ? outer.Section("text_config") : outer;
  const std::string type = keys.Text("model_type", TypeOf(outer));
  const auto family = FindFamily(type);
  if (family == AllFamilies().end()) {
    const auto names = std::views::keys(AllFamilies());
    BadInput(
        "the model_type '{}' is not supported; run `python -m costd.export MODEL` and give costd "
        "the graph that it writes. costd itself builds {}",
        type, Join({names.begin(), names.end()}, ", "));
  }
  ModelSpec model = family->second(keys);
  RefuseUnreadKeys(keys, family->first);
  if (is_nested && !keys.Flag("tie_word_embeddings", false))
    model.tied_head = outer.Flag("tie_word_embeddings", model.tied_head);
  model.context_tokens = keys.SizeOrNone("max_position_embeddings", 0);
  model.mtp_layers = keys.SizeOrNone("num_nextn_predict_layers", 0);
  SetHead(outer, model);
  SetStorage(outer, keys, model);
  if (outer.Find("vision_config") != nullptr || outer.Find("audio_config") != nullptr) {
    model.notices.emplace_back(
        "only the language model is costed, without the encoder of images or sound; count their "
        "tokens in --dim seq");
  }
  return model;
}

}  // namespace costd::transformer
