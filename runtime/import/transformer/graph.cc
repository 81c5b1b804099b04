#include "runtime/import/transformer/graph.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "runtime/import/config/names.h"
#include "runtime/ir/folded_layers.h"

namespace costd::transformer {

ValueId Graph::Op(const std::string& name, const std::string& op, ValueIds inputs,
                  Attributes attrs) {
  return builder_.Op(name + "." + op, op, std::move(inputs), std::move(attrs));
}

ValueIds Graph::Outputs(size_t count) {
  Program& program = builder_.program();
  Node& node = program.nodes.back();
  while (node.outputs.size() < count) node.outputs.push_back(program.AddValue(node.name, {}));
  return node.outputs;
}

ValueIds Graph::If(const std::string& name, ValueId condition,
                   const std::function<ValueIds()>& then,
                   const std::function<ValueIds()>& otherwise) {
  std::vector<Node>& nodes = builder_.program().nodes;
  std::vector<Block> blocks;
  for (const auto* write : {&then, &otherwise}) {
    std::vector<Node> outer = std::exchange(nodes, {});
    ValueIds outputs = (*write)();
    blocks.push_back(
        {.nodes = std::exchange(nodes, std::move(outer)), .outputs = std::move(outputs)});
  }
  const size_t count = blocks[0].outputs.size();
  Op(name, "If", {condition});
  nodes.back().blocks = std::move(blocks);
  return Outputs(count);
}

ValueId Graph::Integer(int64_t value) {
  return builder_.Constant(Tensor::FromInts({DType::kI64, {}}, {&value, 1}));
}

ValueId Graph::Number(double value) {
  return builder_.Constant(Tensor::Scalar(DType::kF32, value));
}

ValueId Graph::Scale(const std::string& name, ValueId x, double factor) {
  return factor == 1 ? x : Op(name, "Mul", {x, Number(factor)});
}

ValueId Graph::Reshape(const std::string& name, ValueId x, Ints shape) {
  return Op(name, "Reshape", {x}, {{"shape", std::move(shape)}});
}

ValueId Graph::Transpose(const std::string& name, ValueId x, Ints perm) {
  return Op(name, "Transpose", {x}, {{"perm", std::move(perm)}});
}

ValueIds Graph::Split(const std::string& name, ValueId x, const Ints& sizes) {
  Op(name, "Split", {x}, {{"axis", -1}, {"split", sizes}});
  return Outputs(sizes.size());
}

ValueId Graph::Last(const std::string& name, ValueId x, int64_t axis, int64_t count) {
  const int64_t end = count > 0 ? std::numeric_limits<int64_t>::max() : 0;
  return Op(name, "Slice", {x}, {{"axes", axis}, {"starts", -count}, {"ends", end}});
}

ValueId Graph::SizeOf(const std::string& name, ValueId x, int64_t axis) {
  return Op(name, "Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

ValueId Graph::Stored(const std::string& name, TrainedWeights::Wanted wanted) {
  const auto [entry, is_new] = stored_.try_emplace(name + (wanted.is_bias ? ".bias" : ".weight"));
  if (!is_new) return entry->second;
  const ValueId id = entry->second = builder_.Weight(entry->first, wanted.shape);
  Value& value = builder_.program().values[id];
  // A new task's head trains beside the adapters.
  if (frozen_ || (model_.tuning.lora_rank > 0 && name != "classifier"))
    value.role = WeightRole::kFrozen;
  WithContext([&] { return fmt::format("weight '{}'", value.name); },
              [&] { value.type.Validate(); });
  if (weights_ == nullptr) return id;
  wanted.modules = CheckpointNames(model_, name);
  value.load = weights_->Loader(wanted);
  return id;
}

ValueId Graph::Weight(const std::string& name, Shape shape) {
  return Stored(name, {.shape = std::move(shape)});
}

ValueId Graph::Bias(const std::string& name, Shape shape) {
  return Stored(name, {.is_bias = true, .shape = std::move(shape)});
}

ValueId Graph::Buffer(const std::string& name, Shape shape) {
  const ValueId id = Weight(name, std::move(shape));
  builder_.program().values[id].role = WeightRole::kBuffer;
  return id;
}

ValueId Graph::Table(const Floats& values) {
  const ValueId id =
      builder_.Constant(Tensor::FromDoubles({DType::kF32, {std::ssize(values)}}, values));
  builder_.program().values[id].role = WeightRole::kBuffer;
  return id;
}

void Graph::Quantize(const std::string& name, ValueId id, int64_t inputs, int64_t outputs) {
  const WeightFormats& formats = model_.formats;
  const bool in_layer = name.find("layers.") != std::string::npos;
  if (formats.rules.empty() || name.ends_with("router") ||
      !(in_layer || (name == "lm_head" && formats.includes_head)))
    return;
  linear_layers_.push_back(name);
  Program& program = builder_.program();
  const std::optional<int64_t> layer = LayerOf(program, name);
  const std::string module =
      layer ? NameInLayer(program, name, program.folded_layers[*layer][0]) : name;
  program.values[id].storage =
      Storage::OfMatrix(formats.For(formats.NamesModules() ? ModuleNames(model_, module)
                                                           : std::vector<std::string>{}),
                        inputs, outputs);
}

ValueId Graph::Matrix(const std::string& name, int64_t inputs, int64_t outputs) {
  const bool flipped = !model_.stores_inputs_first || !name.starts_with("layers.");
  const ValueId id = Stored(name, {.shape = {inputs, outputs}, .flipped = flipped});
  Quantize(name, id, inputs, outputs);
  return id;
}

ValueIds Graph::Adapter(const std::string& name, int64_t inputs, int64_t outputs) {
  const int64_t rank = model_.tuning.lora_rank;
  if (rank == 0 || frozen_ || name.find("layers.") == std::string::npos) return {};
  std::vector<std::string> names = ModuleNames(model_, name);
  names.push_back(name);
  const auto is_target = [&](const std::string& each) { return targets_.Contains(each); };
  if (targets_.empty() ? name.ends_with("router") : std::ranges::none_of(names, is_target))
    return {};
  has_adapters_ = true;
  std::erase_if(unmet_targets_, [&](const std::string& target) {
    const ModuleSet one({target});
    return std::ranges::any_of(names, [&](const std::string& each) { return one.Contains(each); });
  });
  return {builder_.Weight(name + std::string(kAdapterInput), {inputs, rank}),
          builder_.Weight(name + std::string(kAdapterOutput), {rank, outputs})};
}

ValueId Graph::AdaptedMatrix(const std::string& name, int64_t inputs, int64_t outputs) {
  const ValueId matrix = Matrix(name, inputs, outputs);
  const ValueIds adapter = Adapter(name, inputs, outputs);
  return adapter.empty()
             ? matrix
             : Op(name + ".lora", "Add", {matrix, Op(name + ".lora", "MatMul", adapter)});
}

ValueId Graph::ExpertMatrices(const std::string& name, const ExpertsSpec& experts, int64_t inputs,
                              int64_t outputs) {
  const ValueId id =
      Stored(name, {.shape = experts.inputs_first ? Shape{experts.count, inputs, outputs}
                                                  : Shape{experts.count, outputs, inputs},
                    .flipped = experts.inputs_first});
  Quantize(name, id, inputs, outputs);
  return id;
}

ValueId Graph::Dense(const std::string& name, ValueId x, int64_t inputs, int64_t outputs,
                     bool bias) {
  ValueIds operands = {x, Matrix(name, inputs, outputs)};
  if (bias) operands.push_back(Bias(name, {outputs}));
  const ValueId y = Op(name, "Gemm", std::move(operands));
  const ValueIds adapter = Adapter(name, inputs, outputs);
  if (adapter.empty()) return y;
  // PEFT's default alpha.
  constexpr double kAlpha = 8;
  const std::string lora = name + ".lora";
  const ValueId change = Op(lora, "Gemm", {Op(lora, "Gemm", {x, adapter[0]}), adapter[1]});
  const ValueId scale = Number(kAlpha / static_cast<double>(model_.tuning.lora_rank));
  return Op(lora, "Add", {y, Op(lora, "Mul", {change, scale})});
}

ValueId Graph::Norm(const std::string& name, ValueId x, int64_t size,
                    std::optional<NormSpec> spec) {
  const NormSpec norm = spec.value_or(model_.norm);
  ValueIds inputs = {x, norm.has_weights ? Weight(name, {size})
                                         : Op(name, "Expand", {Number(1)}, {{"shape", size}})};
  if (norm.adds_one) inputs[1] = Op(name, "Add", {inputs[1], Number(1)});
  if (norm.has_weights && !norm.rms) inputs.push_back(Bias(name, {size}));
  return Op(name, norm.rms ? "RMSNormalization" : "LayerNormalization", std::move(inputs),
            {{"epsilon", norm.epsilon}});
}

ValueId Graph::Activate(const std::string& name, ValueId x, const std::string& activation) {
  static const std::map<std::string, std::pair<std::string, Attributes>> known = {
      {"gelu", {"Gelu", {}}},
      {"gelu_python", {"Gelu", {}}},
      {"gelu_new", {"Gelu", {{"approximate", "tanh"}}}},
      {"gelu_fast", {"Gelu", {{"approximate", "tanh"}}}},
      {"gelu_accurate", {"Gelu", {{"approximate", "tanh"}}}},
      {"gelu_pytorch_tanh", {"Gelu", {{"approximate", "tanh"}}}},
      {"quick_gelu", {"Swish", {{"alpha", 1.702}}}},
      {"silu", {"Swish", {}}},
      {"swish", {"Swish", {}}},
      {"relu", {"Relu", {}}},
      {"relu6", {"Clip", {{"min", 0.0}, {"max", 6.0}}}},
      {"leaky_relu", {"LeakyRelu", {}}},
      {"mish", {"Mish", {}}},
      {"sigmoid", {"Sigmoid", {}}},
      {"tanh", {"Tanh", {}}}};
  if (activation == "relu2") return Op(name, "Pow", {Op(name, "Relu", {x}), Number(2)});
  const auto entry = known.find(activation);
  if (entry == known.end())
    BadInput("the activation '{}' is not supported; export the model to ONNX", activation);
  return Op(name, entry->second.first, {x}, entry->second.second);
}

ValueId Graph::Drop(const std::string& name, ValueId x, double ratio) {
  return training_ && ratio > 0 ? Op(name, "Dropout", {x}, {{"ratio", ratio}}) : x;
}

}  // namespace costd::transformer
