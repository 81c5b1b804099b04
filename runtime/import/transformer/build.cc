#include "runtime/import/transformer/build.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "runtime/import/config/names.h"
#include "runtime/import/transformer/blocks.h"
#include "runtime/ir/folded_layers.h"

namespace costd::transformer {
namespace {

template <typename Spec>
constexpr bool kIsAbsent = std::is_same_v<Spec, std::monostate>;

// The stack whose layers are named "layers.N".
const StackSpec& MainStack(const ModelSpec& model) {
  return model.decoder ? *model.decoder : model.encoder.value();
}

class ModelWriter {
 public:
  ModelWriter(const ModelSpec& model, bool training, const TrainedWeights* weights,
              std::vector<Ints> folded)
      : model_(model), graph_(model, training, weights), builder_(graph_.builder()) {
    const StackSpec& stack = MainStack(model);
    for (const Ints& layers : folded) layers_.push_back(&stack.layers[layers[0]]);
    if (folded.empty()) layers_ = LayersOf(stack);
    builder_.program().folded_layers = std::move(folded);
    Write();
  }

  const Graph& graph() const { return graph_; }
  Program Finish() && { return std::move(builder_).Build(); }

 private:
  using Layers = std::vector<const LayerSpec*>;

  static Layers LayersOf(const StackSpec& stack) {
    Layers layers;
    for (const LayerSpec& layer : stack.layers) layers.push_back(&layer);
    return layers;
  }

  void Write() {
    graph_.set_frozen(model_.tuning.frozen_layers > 0);
    if (model_.vocabulary > 0) {
      table_ = graph_.Weight(
          "embeddings.tokens",
          {model_.vocabulary, model_.embedding_width > 0 ? model_.embedding_width : model_.width});
    }
    if (model_.encoder) DeclareSource();
    AddHead(graph_, model_.decoder ? Decode() : Encode("", layers_), table_);
    if (model_.tuning.lora_rank > 0 && !graph_.has_adapters())
      BadInput(
          "no linear layer of the model gets an adapter; give --lora-targets its checkpoint's "
          "own names or leave it out, and freeze fewer layers");
    if (!graph_.unmet_targets().empty())
      BadInput(
          "no linear layer of the model is named '{}'; correct it in --lora-targets, or leave it "
          "out",
          graph_.unmet_targets().front());
    for (size_t layer = 0; layer < caches_.size() && !graph_.training(); ++layer) {
      for (const auto& [kind, value] : caches_[layer].present)
        builder_.Output(fmt::format("present.{}.{}", layer, kind), value);
    }
    Program& program = builder_.program();
    program.notices = model_.notices;
    program.checkpoint_dtype = model_.dtype;
    program.kv_format = model_.decoder ? model_.formats.kv : Format::kNone;
    if (const int64_t most = MainStack(model_).positions; most > 0) {
      program.dim_cautions = {
          {{"seq", "past"},
           most,
           fmt::format(
               "the model was made for at most {} positions; it is costed as if it took more",
               most)}};
    }
  }

  void DeclareSource() {
    using std::to_string;
    if (const auto* image = std::get_if<ImageInput>(&model_.input)) {
      source_ = builder_.Input(
          "pixel_values", DType::kF32,
          {"batch", to_string(image->channels), to_string(image->side), to_string(image->side)});
    } else if (const auto* audio = std::get_if<AudioInput>(&model_.input)) {
      const int64_t positions = model_.encoder.value().positions;
      source_length_ = to_string(positions);
      source_ = builder_.Input("input_features", DType::kF32,
                               {"batch", to_string(audio->bins), to_string(2 * positions)});
    } else {
      source_length_ = model_.decoder ? "source" : "seq";
      if (model_.decoder) builder_.program().dims_like["source"] = "seq";
      source_ = builder_.Input("input_ids", DType::kI64, {"batch", source_length_});
      const ValueId mask = builder_.Input("attention_mask", DType::kI64, {"batch", source_length_});
      const ValueId rows = graph_.Op("mask", "Unsqueeze", {mask}, {{"axes", Ints{1, 2}}});
      source_mask_ = graph_.Op("mask", "Cast", {rows}, {{"to", OnnxCode(DType::kBool)}});
    }
  }

  // Returns how many positions they hold.
  ValueId DeclareCaches() {
    ValueId growing = kNoValue;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      Cache& cache = caches_.emplace_back();
      const CacheDims kinds = std::visit(
          []<typename Spec>(const Spec& spec) {
            if constexpr (kIsAbsent<Spec>)
              return CacheDims{};
            else
              return CacheOf(spec);
          },
          layers_[layer]->mixer);
      for (const auto& [kind, dims] : kinds) {
        const bool grows = std::ranges::count(dims, "past") > 0;
        if (!grows && graph_.training()) continue;
        cache.past[kind] =
            builder_.Input(fmt::format("past_key_values.{}.{}", layer, kind), DType::kF32, dims);
        if (grows && growing == kNoValue) growing = cache.past[kind];
      }
    }
    if (growing == kNoValue) BadInput("the model has no attention layer; export it to ONNX");
    builder_.program().default_dims["past"] = 0;
    return graph_.SizeOf("positions", growing, 2);
  }

  ValueId AddRows(const std::string& name, ValueId x, int64_t rows, ValueId indices) {
    const ValueId found =
        graph_.Op(name, "Gather", {graph_.Weight(name, {rows, model_.width}), indices});
    return graph_.Op(name.substr(0, name.rfind('.')), "Add", {x, found});
  }

  // Sets the context's positions, and gives `x` those that are learned.
  ValueId Place(const std::string& prefix, ValueId x, const StackSpec& stack, Context& context) {
    const std::string name = prefix + "positions";
    const ValueId first = context.past != kNoValue ? context.past : graph_.Integer(0);
    const ValueId length = graph_.Op(name, "Add", {first, graph_.SizeOf(name, x, 1)});
    context.positions = graph_.Op(name, "Range", {first, length, graph_.Integer(1)});
    for (const RopeSpec& rope : model_.ropes)
      context.angles.push_back(RotaryAngles(graph_, rope, context.positions, length));
    if (stack.distance_buckets > 0) {
      const ValueId bias = DistanceBias(graph_, prefix + "distances", stack, context, length);
      context.mask = context.mask == kNoValue
                         ? bias
                         : graph_.Op("mask", "Where",
                                     {context.mask, bias,
                                      graph_.Number(-std::numeric_limits<double>::infinity())});
    }
    if (!stack.learns_positions) return x;
    ValueId rows = graph_.Op(name, "Min", {context.positions, graph_.Integer(stack.positions - 1)});
    if (stack.position_offset > 0)
      rows = graph_.Op(name, "Add", {rows, graph_.Integer(stack.position_offset)});
    return AddRows(prefix + "embeddings.positions", x, stack.positions + stack.position_offset,
                   rows);
  }

  ValueId EmbedTokens(const std::string& prefix, ValueId ids) {
    const ValueId x = graph_.Op(prefix + "embeddings.tokens", "Gather", {table_, ids});
    if (model_.embedding_width == 0) return graph_.Scale("embeddings", x, model_.embedding_scale);
    return graph_.Dense("embeddings.project", x, model_.embedding_width, model_.width, false);
  }

  ValueId Convolve(const std::string& name, ValueId x, Shape weights, Attributes attrs) {
    return graph_.Op(
        name, "Conv",
        {x, graph_.Weight(name, std::move(weights)), graph_.Bias(name, {model_.width})},
        std::move(attrs));
  }

  ValueId EmbedSource(const std::string& prefix) {
    const std::string name = prefix + "embeddings";
    const int64_t width = model_.width;
    if (const auto* image = std::get_if<ImageInput>(&model_.input)) {
      const int64_t patch = image->patch;
      ValueId x = Convolve(name + ".patches", source_, {width, image->channels, patch, patch},
                           {{"strides", Ints{patch, patch}}});
      x = graph_.Transpose(name, graph_.Reshape(name, x, {0, width, -1}), {0, 2, 1});
      const ValueId shape = graph_.Op(name, "Shape", {graph_.Last(name, x, 1, 1)});
      const ValueId first =
          graph_.Op(name, "Expand", {graph_.Weight(name + ".class_token", {1, 1, width}), shape});
      return graph_.Op(name, "Concat", {first, x}, {{"axis", 1}});
    }
    const auto* audio = std::get_if<AudioInput>(&model_.input);
    if (audio == nullptr) return EmbedTokens(prefix, source_);
    ValueId x = Convolve(name + ".conv1", source_, {width, audio->bins, 3}, {{"pads", Ints{1, 1}}});
    x = Convolve(name + ".conv2", graph_.Op(name, "Gelu", {x}), {width, width, 3},
                 {{"pads", Ints{1, 1}}, {"strides", 2}});
    return graph_.Transpose(name, graph_.Op(name, "Gelu", {x}), {0, 2, 1});
  }

  ValueId Encode(const std::string& prefix, const Layers& layers) {
    const StackSpec& stack = model_.encoder.value();
    Context context{.mask = source_mask_};
    ValueId x = Place(prefix, EmbedSource(prefix), stack, context);
    if (const auto* text = std::get_if<TextInput>(&model_.input)) {
      if (text->token_types > 0) {
        x = AddRows("embeddings.token_types", x, text->token_types,
                    builder_.Input("token_type_ids", DType::kI64, {"batch", "seq"}));
      }
      if (text->has_norm) x = graph_.Norm("embeddings.norm", x, model_.width);
    }
    x = graph_.Drop(prefix + "embeddings", x, model_.embedding_dropout);
    Cache none;
    for (size_t at = 0; const LayerSpec* layer : layers)
      x = Layer(fmt::format("{}layers.{}", prefix, at++), x, *layer, context, none, {});
    graph_.set_frozen(false);
    return stack.final_norm ? graph_.Norm(prefix + "norm", x, model_.width) : x;
  }

  // Each of the decoder's layers' keys and values of the source, which the cache has after the
  // first step.
  ValueIds SourceKeysAndValues(ValueId past) {
    const auto& attention = std::get<AttentionSpec>(layers_[0]->mixer);
    const auto compute = [&] {
      const ValueId encoded = Encode("encoder.", LayersOf(model_.encoder.value()));
      ValueIds all;
      for (size_t layer = 0; layer < layers_.size(); ++layer) {
        std::ranges::copy(ProjectSource(graph_, fmt::format("layers.{}.cross_attention", layer),
                                        encoded, attention),
                          std::back_inserter(all));
      }
      return all;
    };
    if (graph_.training()) return compute();
    ValueIds cached;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      for (auto [kind, dims] : CacheOf(attention)) {
        dims[2] = source_length_;
        cached.push_back(builder_.Input(fmt::format("past_key_values.{}.cross_{}", layer, kind),
                                        DType::kF32, dims));
      }
    }
    return graph_.If(
        "encoder", graph_.Op("encoder", "Greater", {past, graph_.Integer(0)}),
        [&] { return cached; }, compute);
  }

  ValueId Decode() {
    const StackSpec& stack = model_.decoder.value();
    const ValueId ids = builder_.Input(model_.encoder ? "decoder_input_ids" : "input_ids",
                                       DType::kI64, {"batch", "seq"});
    Context context{.past = DeclareCaches()};
    const ValueIds source = model_.encoder ? SourceKeysAndValues(context.past) : ValueIds{};
    ValueId x = Place("", EmbedTokens("", ids), stack, context);
    x = graph_.Drop("embeddings", x, model_.embedding_dropout);
    for (size_t at = 0; at < layers_.size(); ++at) {
      const ValueIds own = source.empty() ? source : ValueIds{source[2 * at], source[2 * at + 1]};
      x = Layer(fmt::format("layers.{}", at), x, *layers_[at], context, caches_[at], own);
    }
    graph_.set_frozen(false);
    if (stack.final_norm) x = graph_.Norm("norm", x, model_.width);
    PredictLater(x, context);
    return x;
  }

  // DeepSeek-V3's modules: each joins the states before it with the next tokens, has a layer like
  // the last, and shares the embeddings and the head.
  void PredictLater(ValueId x, Context& context) {
    const int64_t width = model_.width;
    LayerSpec layer = MainStack(model_).layers.back();
    layer.frozen = false;
    const auto like = std::ranges::find(layers_, layer.mixer, &LayerSpec::mixer);
    for (int64_t depth = 1; depth <= model_.mtp_layers; ++depth) {
      const std::string name = fmt::format("mtp{}", depth);
      const ValueId next = EmbedTokens(
          name + ".", builder_.Input(name + ".input_ids", DType::kI64, {"batch", "seq"}));
      const ValueIds both = {graph_.Norm(name + ".state_norm", x, width),
                             graph_.Norm(name + ".token_norm", next, width)};
      x = graph_.Dense(name + ".join", graph_.Op(name, "Concat", both, {{"axis", -1}}), 2 * width,
                       width, false);
      x = Layer(name, x, layer, context, caches_[like - layers_.begin()], {});
      AddLaterLoss(graph_, name, graph_.Norm(name + ".norm", x, width), table_);
    }
  }

  ValueId Layer(const std::string& layer, ValueId x, const LayerSpec& spec, Context& context,
                Cache& cache, const ValueIds& source) {
    const NormPlace place = model_.norm_place;
    graph_.set_frozen(spec.frozen);
    ValueId normed = kNoValue;
    const auto residual = [&](const std::string& name, const auto& block) {
      const auto norm = [&](const char* part, ValueId y) {
        return graph_.Norm(name + part, y, model_.width);
      };
      if (place != NormPlace::kBeforeBoth || normed == kNoValue)
        normed =
            place == NormPlace::kAfterSum || place == NormPlace::kOnResult ? x : norm(".norm", x);
      ValueId result = block(name, normed);
      if (place == NormPlace::kOnResult || place == NormPlace::kBeforeAndOnResult)
        result = norm(".result_norm", result);
      result = graph_.Scale(name, graph_.Drop(name, result, model_.residual_dropout),
                            model_.residual_scale);
      x = graph_.Op(name, "Add", {result, x});
      if (place == NormPlace::kAfterSum) x = norm(".norm", x);
    };
    std::visit(
        [&]<typename Spec>(const Spec& mixer) {
          if constexpr (!kIsAbsent<Spec>) {
            constexpr bool kAttends =
                std::is_same_v<Spec, AttentionSpec> || std::is_same_v<Spec, LatentSpec>;
            residual(layer + (kAttends ? ".attention" : ".recurrence"),
                     [&](const std::string& name, ValueId in) {
                       return Mix(graph_, name, in, mixer, context, cache);
                     });
          }
        },
        spec.mixer);
    if (!source.empty()) {
      residual(layer + ".cross_attention", [&](const std::string& name, ValueId in) {
        return AttendToSource(graph_, name, in, std::get<AttentionSpec>(spec.mixer), source,
                              source_mask_);
      });
      cache.present.insert(cache.present.end(),
                           {{"cross_key", source[0]}, {"cross_value", source[1]}});
    }
    std::visit(
        [&]<typename Spec>(const Spec& mlp) {
          if constexpr (!kIsAbsent<Spec>)
            residual(layer + ".mlp", [&](const std::string& name, ValueId in) {
              return Mlp(graph_, name, in, mlp);
            });
        },
        spec.mlp);
    return x;
  }

  const ModelSpec& model_;
  Graph graph_;
  ProgramBuilder& builder_;
  // Of the main stack, as the graph has them.
  Layers layers_;
  std::vector<Cache> caches_;
  ValueId table_ = kNoValue;
  // What the encoder reads, and its positions as a dim.
  ValueId source_ = kNoValue;
  ValueId source_mask_ = kNoValue;
  std::string source_length_;
};

// The same number for equal items.
template <typename Item>
Ints KindsOf(const std::vector<Item>& items) {
  std::vector<const Item*> distinct;
  Ints kinds;
  for (const Item& item : items) {
    kinds.push_back(
        std::ranges::find_if(distinct, [&](const Item* each) { return *each == item; }) -
        distinct.begin());
    if (kinds.back() == std::ssize(distinct)) distinct.push_back(&item);
  }
  return kinds;
}

// Tells apart the layers in which the checkpoint quantises other modules.
Ints KindsWithFormats(const ModelSpec& model, const Ints& kinds) {
  std::vector<std::pair<int64_t, std::vector<Quantization>>> layers;
  for (const int64_t kind : kinds) layers.push_back({kind, {}});
  const std::vector<Ints> folded = FoldLayers(kinds);
  if (folded.empty()) return kinds;
  ModelWriter writer(model, /*training=*/false, nullptr, folded);
  const std::vector<std::string> modules = writer.graph().linear_layers();
  const Program program = std::move(writer).Finish();
  for (const std::string& module : modules) {
    const std::optional<int64_t> built = LayerOf(program, module);
    if (!built) continue;
    for (const int64_t layer : folded[*built])
      layers[layer].second.push_back(
          model.formats.For(ModuleNames(model, NameInLayer(program, module, layer))));
  }
  return KindsOf(layers);
}

}  // namespace

Program Build(const ModelSpec& model, bool training, const TrainedWeights* weights) {
  return ModelWriter(model, training, weights, {}).Finish();
}

Program BuildFolded(const ModelSpec& model, bool training) {
  if (model.encoder && model.decoder) return Build(model, training, nullptr);
  Ints kinds = KindsOf(MainStack(model).layers);
  if (model.formats.NamesModules()) kinds = KindsWithFormats(model, kinds);
  std::vector<Ints> folded = FoldLayers(kinds);
  // Behind a layer that trains, a frozen one would get a backward pass.
  std::ranges::stable_partition(
      folded, [&](const Ints& alike) { return MainStack(model).layers[alike.front()].frozen; });
  return ModelWriter(model, training, nullptr, std::move(folded)).Finish();
}

}  // namespace costd::transformer
