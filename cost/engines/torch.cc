#include "cost/engines/torch.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "cost/engines/casts.h"
#include "cost/engines/framework_ops.h"
#include "runtime/ir/tuning.h"
#include "runtime/ops/attention.h"
#include "runtime/passes/passes.h"

namespace costd::torch {
namespace {

constexpr Version kFirstFusedAttention{2, 0};
constexpr Version kFirstFusedRmsNorm{2, 9};

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

// The lists of aten/src/ATen/autocast_mode.h.
CastRule AutocastRule(const Setting& job, const Node& node) {
  if (IsOneOf(node.op, {"Conv", "ConvTranspose", "MatMul", "GroupedMatMul", "PRelu", "Recurrence",
                        kDotProductAttention}))
    return CastRule::kLower;
  if (job.device.is_cpu) return CastRule::kPromote;
  if (IsOneOf(node.op,
              {"Softmax", "MaskedSoftmax", "LogSoftmax", "ReduceSum", "ReduceProd", "CumSum"}))
    return CastRule::kWidenResult;
  const bool widens =
      IsOneOf(node.op, {"LayerNormalization", "GroupNormalization", "RMSNormalization", "Pow",
                        "Exp", "Log", "Reciprocal", "Softplus"}) ||
      (node.op == "Resize" && job.version >= Version{2, 4});
  return widens ? CastRule::kWiden : CastRule::kPromote;
}

// As Hugging Face's models write these, since they do not call PyTorch's own ops.
ValueId SpellAsTransformers(Respelling& op) {
  if (op.node().op == "RMSNormalization") {
    Ints axes = Iota(op.rank(0));
    axes.erase(axes.begin(), axes.begin() + op.attrs().Int("axis"));
    const ValueId squares = op.Mark(op.WithNumber("Pow", op.input(0), 2), kInF32Mark);
    const ValueId variance = op.WithNumber(
        "Add", op.Emit("ReduceMean", {squares}, {{"axes", axes}}), op.attrs().Float("epsilon"));
    const ValueId standard = op.Emit("Mul", {op.input(0), op.WithNumber("Pow", variance, -0.5)});
    return op.has(1) ? op.Mark(op.Emit("Mul", {standard, op.input(1)}), kInModelDTypeMark)
                     : standard;
  }
  if (op.node().op != "Gelu" || op.attrs().Text("approximate", "") != "tanh") return kNoValue;
  // Only the kernels count here, not what they compute.
  const auto scaled = [&](ValueId id) { return op.WithNumber("Mul", id, 0.5); };
  const ValueId x = op.input(0);
  const ValueId inner = scaled(op.Emit("Add", {x, scaled(op.WithNumber("Pow", x, 3))}));
  return op.Emit("Mul", {scaled(x), op.WithNumber("Add", op.Emit("Tanh", {inner}), 1)});
}

// Where no optimizer takes a parameter's gradient, autograd adds it to those of earlier steps.
void AccumulateGradients(Program& program) {
  std::unordered_map<ValueId, ProgramOutput*> gradients;
  for (ProgramOutput& output : program.outputs) {
    if (output.hidden && output.assigns == kNoValue) gradients[output.value] = &output;
  }
  if (gradients.empty()) return;
  for (Node& node : std::exchange(program.nodes, {})) {
    const Node& added = program.nodes.emplace_back(std::move(node));
    std::vector<Node> sums;
    for (const ValueId id : added.outputs) {
      if (!gradients.contains(id) || PhaseOf(added) != Phase::kBackward) continue;
      const ValueId held = gradients.at(id)->value =
          program.AddValue(program.values[id].name, program.type(id));
      sums.emplace_back(ServingNode(added, "Add", "/accumulate", id, held)).inputs.push_back(id);
    }
    std::ranges::move(sums, std::back_inserter(program.nodes));
  }
}

bool IsAdapter(const Value& value) { return value.name.ends_with(kAdapterInput); }

// PEFT casts an adapter's input to f32, and autocast casts it back. So each adapter keeps a copy.
void CopyAdaptersInputs(Program& program) {
  for (Node& node : std::exchange(program.nodes, {})) {
    if (node.op == "MatMul" && IsAdapter(program.values[node.inputs[1]]) &&
        !IsAdapter(program.values[node.inputs[0]])) {
      const TensorType type = program.type(node.inputs[0]);
      for (const DType dtype : {DType::kF32, type.dtype}) {
        const ValueId cast = program.AddValue(node.name, {dtype, type.shape});
        program.nodes.push_back(ServingNode(node, "Cast", "/cast", node.inputs[0], cast));
        node.inputs[0] = cast;
      }
    }
    program.nodes.push_back(std::move(node));
  }
}

// Models with one projection for queries, keys and values end their rotation with torch.cat, which
// sets the heads apart. Attention's result is laid out as its queries, so merging heads copies it.
void CopyMergedHeads(Program& program) {
  const auto is_fused = [](const Value& value) { return value.name.ends_with(".qkv.weight"); };
  const auto rotates = [](const Node& node) {
    return !node.origins.empty() && node.origins.front().op == "RotaryEmbedding";
  };
  if (std::ranges::none_of(program.values, is_fused) ||
      std::ranges::none_of(program.nodes, rotates))
    return;
  for (const Node& node : std::exchange(program.nodes, {})) {
    program.nodes.push_back(node);
    if (node.op != kDotProductAttention) continue;
    const TensorType type = program.type(node.output());
    const ValueId apart = program.nodes.back().outputs[0] = program.AddValue(node.name, type);
    program.nodes.push_back(ServingNode(node, "Cast", "/contiguous", apart, node.output()));
  }
}

}  // namespace

void TraceForward(const Trace& trace, Program& forward) {
  const auto& [device, version, precision] = trace.setting;
  const bool is_low = IsHalf(precision.dtype);
  const bool trains_as_written = forward.differentiated && trace.is_transformers;
  if (trace.compiled) MergeDuplicates(forward);
  RecognizeLayers(forward);
  RecognizeAttention(forward, trace.machine, /*only_exported=*/true);
  Respell(forward, trace.machine, [&](Respelling& op) {
    if (op.node().op == kDotProductAttention) {
      // In f32, the only runs on a GPU that there are times of had no fused kernel. A CPU's has no
      // dropout.
      const bool fuses = (is_low || op.attrs().Has(kExportedMark) || trains_as_written) &&
                         !(device.is_cpu && op.attrs().Float("dropout_ratio", 0) > 0);
      return version >= kFirstFusedAttention && fuses ? kNoValue : UnfuseAttention(op);
    }
    if (op.node().op.starts_with("Conv"))
      return device.is_cpu ? kNoValue : SplitConvolutionBias(op);
    if (op.node().op == "LogSoftmax" && trains_as_written) op.attrs().Set(kInF32Mark, 1);
    // Training frameworks call PyTorch's own norm.
    if (op.node().op == "RMSNormalization" && forward.differentiated && !trains_as_written &&
        version >= kFirstFusedRmsNorm)
      return kNoValue;
    return trace.compiled ? kNoValue : SpellAsTransformers(op);
  });
  FoldConstants(forward);
  if (is_low && trace.autocasts) {
    Autocast(forward, precision.dtype,
             [&](const Node& node) { return AutocastRule(trace.setting, node); });
  } else if (is_low) {
    Convert(forward, precision.dtype);
  }
  if (is_low) CopyAdaptersInputs(forward);
  if (trains_as_written) CopyMergedHeads(forward);
}

Run TraceOps(const EngineJob& job, bool compiled) {
  Run run;
  run.typed = TypeProgram(job, [&](Program& forward, Precision precision) {
    run.precision = precision;
    const bool is_low = IsHalf(precision.dtype);
    const bool autocasts =
        is_low && precision.dtype == job.precision.dtype && !IsHalf(job.source.checkpoint_dtype) &&
        std::ranges::none_of(job.source.values, [](const Value& value) {
          return value.constant && IsHalf(value.type.dtype) && value.type.rank() > 1;
        });
    // PEFT adapts transformers' models, and on a CPU PyTorch has no kernel for an RMS norm.
    run.is_transformers = job.device.is_cpu || std::ranges::any_of(job.source.values, IsAdapter);
    run.has_master_weights = is_low && !autocasts;
    TraceForward({job.machine,
                  {job.device, job.version, precision},
                  autocasts,
                  compiled,
                  run.is_transformers},
                 forward);
  });
  RemoveFreeCasts(run.typed.program);
  AccumulateGradients(run.typed.program);
  MarkCacheWrites(run.typed.program);
  return run;
}

void SetInputsChannelsLast(Program& program) {
  for (const ProgramInput& input : program.inputs) {
    Value& value = program.values[input.value];
    if (value.type.rank() == 4 && IsFloat(value.type.dtype) && !IsCacheInput(value.name))
      value.strides = ChannelsLastStrides(value.type.shape);
  }
}

}  // namespace costd::torch
