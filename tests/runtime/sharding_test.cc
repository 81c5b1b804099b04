// Runs every device's program of a plan, and compares the loss and gradients with those of the
// model on one device.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <ranges>

#include "kernels/cpu/cpu_backend.h"
#include "runtime/compile/training.h"
#include "runtime/exec/evaluate.h"
#include "runtime/import/import.h"
#include "runtime/parallel/context.h"
#include "runtime/parallel/device_program.h"
#include "runtime/parallel/layers.h"
#include "tests/support/in_memory_devices.h"
#include "tests/support/programs.h"

namespace costd::parallel {
namespace {

using Tensors = std::map<std::string, Tensor>;

constexpr int64_t kGlobalBatch = 4;
constexpr int64_t kPositions = 8;

// A fused projection, a tied head, and a vocabulary that must be padded.
constexpr const char* kGpt2 = R"({"model_type": "gpt2", "n_layer": 4, "n_embd": 32, "n_head": 4,
    "vocab_size": 301, "n_positions": 8, "attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0})";
// Shared key heads, rotary embeddings and a gated MLP.
constexpr const char* kLlama = R"({"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 32,
    "num_attention_heads": 8, "num_key_value_heads": 4, "intermediate_size": 48, "vocab_size": 64})";
// A norm over each head, whose one weight all devices hold.
constexpr const char* kQwen3 = R"({"model_type": "qwen3", "num_hidden_layers": 4, "hidden_size": 32,
    "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 6, "intermediate_size": 48,
    "vocab_size": 64})";
// A mask among the inputs, norms after the residuals, and two losses.
constexpr const char* kBert = R"({"architectures": ["BertForPreTraining"], "num_hidden_layers": 4,
    "hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 64, "vocab_size": 50,
    "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})";
// A dense layer and then routed ones with a shared expert, latent attention, and a later token.
constexpr const char* kDeepSeek = R"({"model_type": "deepseek_v3", "num_hidden_layers": 4,
    "hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 4, "intermediate_size": 48,
    "vocab_size": 64, "first_k_dense_replace": 1, "n_routed_experts": 8, "num_experts_per_tok": 3,
    "n_group": 2, "topk_group": 1, "moe_intermediate_size": 12, "q_lora_rank": 12,
    "kv_lora_rank": 8, "qk_nope_head_dim": 6, "qk_rope_head_dim": 4, "v_head_dim": 6,
    "num_nextn_predict_layers": 1})";
// Experts with biases and alternating gates, sinks, and a window in every other layer.
constexpr const char* kGptOss = R"({"model_type": "gpt_oss", "num_hidden_layers": 4,
    "hidden_size": 32, "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 4,
    "intermediate_size": 12, "vocab_size": 64, "num_local_experts": 4, "num_experts_per_tok": 2,
    "sliding_window": 3})";
// Attention that looks both ways, under a mask.
constexpr const char* kMaskedBert =
    R"({"architectures": ["BertForMaskedLM"], "num_hidden_layers": 4,
    "hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 64, "vocab_size": 50,
    "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})";

struct Layout {
  // Replicas that run at once, as those that share experts must.
  int64_t dp = 1;
  int64_t tp = 1;
  int64_t cp = 1;
  int64_t ep = 1;
  int64_t expert_tp = 1;
  // Layers in each stage.
  std::vector<size_t> layers = {4};
  int64_t micro_batch = kGlobalBatch;
  bool by_sequence = false;
  bool exchanges_heads = false;

  InMemoryDevices Devices() const {
    return {dp * cp * tp, {{{tp, 1}, {cp, tp}, {ep, expert_tp}, {expert_tp, 1}}}};
  }
};

struct StepResult {
  double loss = 0;
  std::map<std::string, Floats> gradients;
};

std::vector<Tensor> Execute(Program program, const Tensors& inputs, const Tensors& weights,
                            const KernelPicker& pick) {
  RunPasses(program, {});
  cpu::CpuBackend backend(1);
  Executable executable(std::move(program), backend, pick);
  Scope scope{.variables = weights};
  executable.Load({}, inputs, scope);
  executable.Run();
  std::vector<Tensor> outputs;
  for (const ProgramOutput& output : executable.program().outputs)
    outputs.push_back(Tensor::FromBytes(executable.program().type(output.value),
                                        executable.OutputBytes(outputs.size())));
  return outputs;
}

class Training {
 public:
  explicit Training(const char* config, const Tuning& tuning = {})
      : step_(ImportProgram(v1::PROGRAM_FORMAT_TRANSFORMER_CONFIG, config,
                            {.training = true, .tuning = tuning, .mtp_layers = {}})) {
    AddTrainingStep(step_, {.optimizer = "none"});
    Dice dice;
    const auto drawn = [&](const TensorType& type, int64_t least, int64_t most, double unit) {
      Floats numbers(type.elements());
      for (double& number : numbers) number = unit * static_cast<double>(dice.Between(least, most));
      return Tensor::FromDoubles(type, numbers);
    };
    for (Value& value : step_.values) {
      if (!value.constant || value.data) continue;
      weights_.emplace(value.name, value.data.emplace(drawn(value.type, -400, 400, 1e-3)));
    }
    const int64_t words = weights_.at("embeddings.tokens.weight").type().shape[0];
    for (const BoundInput& input : Inputs(kGlobalBatch)) {
      const bool of_words = input.name.ends_with("input_ids") || input.name.ends_with("labels");
      batch_.emplace(input.name, drawn(input.type, 0, of_words ? words - 1 : 1, 1));
    }
  }

  // As `costctl run --train` computes it.
  StepResult Unsharded() {
    const Program typed = Specialize(step_, Inputs(kGlobalBatch), machine_).program;
    const std::vector<Tensor> outputs = Execute(typed, batch_, weights_, {});
    StepResult result{outputs[0].ToDoubles()[0]};
    const ValueIds& sources = std::ranges::find(step_.nodes, "Gradient", &Node::op)->inputs;
    for (size_t i = 2; i < sources.size(); ++i)
      result.gradients[step_.values[sources[i]].name] = outputs.at(i - 1).ToDoubles();
    return result;
  }

  std::unique_ptr<ForwardGraph> Forward(int64_t batch) {
    return std::make_unique<ForwardGraph>(WithoutBackwardPass(step_), Inputs(batch), machine_);
  }

  StepResult Sharded(const Layout& layout, InMemoryDevices& devices) {
    const std::unique_ptr<ForwardGraph> forward = Forward(layout.micro_batch);
    const ForwardGraph& whole = *forward;
    const ContextPlacement by_positions = PlaceContext(whole);
    EXPECT_TRUE(layout.cp == 1 || by_positions.obstacle.empty()) << by_positions.obstacle;
    StepResult sum;
    devices.Run([&](int64_t device, const KernelPicker& pick) {
      const auto place = [&](MeshAxis axis) { return devices.group(axis).PlaceOf(device); };
      // With room for all tokens to choose one device.
      const Mesh mesh{place(MeshAxis::kTensor), place(MeshAxis::kContext),
                      place(MeshAxis::kExpert), place(MeshAxis::kExpertTensor),
                      layout.exchanges_heads,   static_cast<double>(layout.ep)};
      cpu::CpuBackend backend(1);
      const ForwardGraph graph(layout.cp > 1
                                   ? ContextProgram(whole, by_positions, mesh, EvaluatorOn(backend))
                                   : whole.program());
      const Placement placement =
          layout.tp > 1 ? PlaceTensors(graph, layout.by_sequence) : WholePlacement(graph);
      const ExpertPlacement experts = PlaceExperts(graph);
      const Layers layers = FindLayers(graph);
      EXPECT_EQ(layers.count, 4);
      std::vector<size_t> bounds = {0};
      for (size_t last = layers.first; const size_t count : layout.layers)
        bounds.push_back(layers.segments.at((last += count) - 1).end);
      bounds.back() = graph.nodes().size();
      EXPECT_TRUE(layout.tp == 1 || placement.reach > 0.9) << placement.reach;
      // Replicas and micro-batches both average over parts of the batch.
      for (int64_t first = device / layout.cp / layout.tp * layout.micro_batch;
           first < kGlobalBatch; first += layout.dp * layout.micro_batch)
        DeviceRun{*this, graph, placement, experts, mesh, pick, sum}.Run(bounds, first,
                                                                         layout.micro_batch);
    });
    return sum;
  }

 private:
  // One micro-batch, on one place of every stage's mesh.
  struct DeviceRun {
    Training& training;
    const ForwardGraph& graph;
    const Placement& placement;
    const ExpertPlacement& experts;
    const Mesh& mesh;
    const KernelPicker& pick;
    StepResult& sum;
    // What stages send each other, by the whole graph's values.
    std::map<ValueId, Tensor> sent;
    std::map<ValueId, Tensor> sent_back;

    void Run(const std::vector<size_t>& bounds, int64_t first, int64_t count) {
      for (const ProgramInput& input : graph.program().inputs) {
        const Value& value = graph.program().values[input.value];
        const auto row_bytes = value.type.bytes() / count;
        sent.emplace(input.value, Tensor::FromBytes(value.type, training.batch_.at(value.name)
                                                                    .bytes()
                                                                    .substr(first * row_bytes,
                                                                            count * row_bytes)));
      }
      cpu::CpuBackend backend(1);
      std::vector<DeviceProgram> stages;
      for (size_t stage = 0; stage + 1 < bounds.size(); ++stage) {
        stages.push_back(ProgramFor(graph, placement, experts, bounds[stage], bounds[stage + 1],
                                    mesh, EvaluatorOn(backend)));
        const std::vector<Tensor> outputs = RunStage(stages.back());
        for (size_t i = 0; const Port& port : stages.back().outputs)
          sent.emplace(port.whole, outputs[i++]);
      }
      const double share = static_cast<double>(count) / kGlobalBatch;
      // Each stage runs again, now with its results' gradients, as with full recomputation.
      for (const DeviceProgram& stage : std::views::reverse(stages)) {
        const std::vector<Tensor> outputs = RunStage(stage);
        size_t next = stage.outputs.size();
        for (const Port& port : stage.inputs) {
          if (port.gradient != kNoValue) sent_back.emplace(port.whole, outputs[next++]);
        }
        for (const Port& port : stage.parameters) {
          if (port.gradient != kNoValue) AddGradient(port.whole, outputs[next++], share);
        }
      }
      const std::scoped_lock lock(training.mutex_);
      sum.loss += share * sent.at(graph.loss()).ToDoubles()[0] /
                  static_cast<double>(mesh.tensor.devices * mesh.context.devices);
    }

    std::vector<int64_t> Places(ValueId whole, const Shape& part) const {
      const bool of_experts = experts.weights.contains(whole);
      const MaybeCut& cut = of_experts ? experts.weights.at(whole) : placement.cuts[whole];
      Shape held = graph.shape(whole);
      if (of_experts) held[0] = part[0];
      Ints places =
          cut ? PlacesOfPart(held, part, *cut, of_experts ? mesh.expert_tensor : mesh.tensor)
              : Iota(Product(part));
      for (int64_t& at : places) at += of_experts ? mesh.expert.device * Product(held) : 0;
      return places;
    }

    std::vector<Tensor> RunStage(const DeviceProgram& stage) const {
      const auto name = [&](ValueId id) { return stage.program.values[id].name; };
      Tensors inputs;
      Tensors weights;
      for (const Port& port : stage.inputs) inputs.emplace(name(port.part), sent.at(port.whole));
      for (const Port& port : stage.outputs) {
        if (sent_back.contains(port.whole))
          inputs.emplace(name(port.gradient), sent_back.at(port.whole));
      }
      for (const Port& port : stage.parameters) {
        const Floats whole = training.weights_.at(name(port.part)).ToDoubles();
        const TensorType& type = stage.program.type(port.part);
        Floats part;
        for (const int64_t at : Places(port.whole, type.shape))
          part.push_back(at < 0 ? 0 : whole[at]);
        weights.emplace(name(port.part), Tensor::FromDoubles(type, part));
      }
      return Execute(stage.program, inputs, weights, pick);
    }

    // Each device that has a whole parameter must have its whole gradient.
    void AddGradient(ValueId whole, const Tensor& gradient, double share) const {
      if (!placement.cuts[whole] && !experts.weights.contains(whole))
        share /= static_cast<double>(mesh.tensor.devices);
      const Floats part = gradient.ToDoubles();
      const std::scoped_lock lock(training.mutex_);
      Floats& total = sum.gradients[graph.program().values[whole].name];
      total.resize(Product(graph.shape(whole)));
      for (size_t i = 0; const int64_t at : Places(whole, gradient.type().shape)) {
        const double term = part[i++];
        if (at >= 0) total[at] += share * term;
      }
    }
  };

  std::vector<BoundInput> Inputs(int64_t batch) const {
    std::vector<std::string> notices;
    return BindInputs(step_, {.dims = {{"batch", batch}, {"seq", kPositions}}}, notices);
  }

  Program step_;
  Tensors weights_;
  Tensors batch_;
  cpu::CpuBackend backend_{1};
  WeightFiles files_;
  Scope scope_;
  Machine machine_{backend_, files_, scope_};
  std::mutex mutex_;
};

void ExpectUnshardedResults(const char* config, const Layout& layout, const Tuning& tuning = {}) {
  Training training(config, tuning);
  InMemoryDevices devices = layout.Devices();
  const StepResult wanted = training.Unsharded();
  const StepResult found = training.Sharded(layout, devices);
  EXPECT_NEAR(found.loss, wanted.loss, 1e-5 * wanted.loss);
  ASSERT_EQ(found.gradients.size(), wanted.gradients.size());
  for (const auto& [name, gradient] : wanted.gradients) {
    const double scale = std::abs(std::ranges::max(gradient, {}, [](double x) { return x * x; }));
    EXPECT_THAT(found.gradients.at(name),
                testing::Pointwise(testing::DoubleNear(1e-4 * scale + 1e-7), gradient))
        << name;
  }
  EXPECT_EQ(devices.runs("AllReduce") > 0, layout.tp > 1);
  EXPECT_EQ(devices.runs("ReduceScatter") > 0, layout.by_sequence);
  EXPECT_EQ(devices.runs(layout.exchanges_heads ? "AllToAll" : "AllGather", MeshAxis::kContext) > 0,
            layout.cp > 1);
  EXPECT_EQ(devices.runs("AllToAll", MeshAxis::kExpert) > 0, layout.ep > 1);
  EXPECT_EQ(devices.runs("ReduceScatter", MeshAxis::kExpertTensor) > 0, layout.expert_tp > 1);
}

class ShardingTest : public testing::TestWithParam<std::tuple<const char*, Layout>> {};

TEST_P(ShardingTest, GivesTheUnshardedLossAndGradients) {
  ExpectUnshardedResults(std::get<0>(GetParam()), std::get<1>(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(
    Plans, ShardingTest,
    testing::Combine(
        testing::Values(kGpt2, kLlama, kQwen3, kBert),
        testing::Values(Layout{.layers = {1, 3}, .micro_batch = 1}, Layout{.tp = 2},
                        Layout{.tp = 4, .by_sequence = true},
                        Layout{
                            .tp = 2, .layers = {2, 1, 1}, .micro_batch = 2, .by_sequence = true})));

INSTANTIATE_TEST_SUITE_P(
    Context, ShardingTest,
    testing::Combine(
        testing::Values(kGpt2, kQwen3, kMaskedBert, kDeepSeek, kGptOss),
        testing::Values(
            Layout{.cp = 4}, Layout{.cp = 4, .exchanges_heads = true},
            Layout{.tp = 2, .cp = 2, .layers = {2, 2}, .micro_batch = 2, .by_sequence = true},
            Layout{.tp = 2, .cp = 2, .by_sequence = true, .exchanges_heads = true})));

INSTANTIATE_TEST_SUITE_P(
    Experts, ShardingTest,
    testing::Combine(
        testing::Values(kDeepSeek, kGptOss),
        testing::Values(Layout{.dp = 4, .ep = 4, .micro_batch = 1},
                        Layout{.dp = 2, .expert_tp = 2, .layers = {3, 1}, .micro_batch = 1},
                        Layout{.tp = 4, .ep = 2, .by_sequence = true},
                        Layout{.dp = 2,
                               .tp = 2,
                               .cp = 2,
                               .ep = 4,
                               .expert_tp = 2,
                               .micro_batch = 2,
                               .by_sequence = true})));

TEST(TuningTest, AdaptersAndFrozenLayersAreShardedToo) {
  for (const Tuning& tuning : {Tuning{.lora_rank = 4}, Tuning{.frozen_layers = 3}})
    ExpectUnshardedResults(kLlama, {.tp = 2, .cp = 2, .layers = {2, 2}, .by_sequence = true},
                           tuning);
}

TEST(ContextTest, AWeightThatMeetsOnePositionIsAnObstacle) {
  Training training(kBert);
  EXPECT_THAT(PlaceContext(*training.Forward(1)).obstacle, testing::HasSubstr("pooler"));
}

}  // namespace
}  // namespace costd::parallel
