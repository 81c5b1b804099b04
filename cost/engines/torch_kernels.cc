// The calls that eager PyTorch makes of ATen, and the kernels that those launch.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "cost/engines/framework_ops.h"
#include "cost/engines/fusion.h"
#include "cost/engines/launches.h"
#include "cost/engines/strides.h"
#include "cost/engines/torch.h"
#include "runtime/ops/registry.h"

namespace costd::torch {
namespace {

constexpr Version kFirstFlashAttention2{2, 2};
constexpr Version kFirstCudnnAttention{2, 11};
constexpr Version kFirstForeachOptimizers{2, 0};
// From then on Hugging Face's Trainer asks for the fused AdamW.
constexpr Version kFirstFusedAdamW{2, 8};

// How much longer than the kernels in the records, which are the best of their GPU. Each is the
// middle of the gains that the papers on FlashAttention-2 and -3 report.
constexpr double kFlashAttention1Slowdown = 2;
constexpr double kFlashAttention2OnHopperSlowdown = 1.75;

// One multi-tensor kernel takes 320 blocks of 65,536 elements (MultiTensorApply.cuh).
constexpr int64_t kMultiTensorElements = int64_t{320} * 65'536;

// use_cudnn_depthwise, in aten/src/ATen/native/Convolution.cpp.
bool UsesNativeDepthwise(const Program& program, const Node& node) {
  if (!node.op.starts_with("Conv") || node.op == "ConvTranspose" || node.attrs.Int("group", 1) == 1)
    return false;
  const Shape& weights =
      program.type(node.op == "ConvWeightGrad" ? node.output() : node.inputs[1]).shape;
  const Value& x = program.values[node.op == "ConvWeightGrad"  ? node.inputs[1]
                                  : node.op == "ConvInputGrad" ? node.output()
                                                               : node.inputs[0]];
  const Shape& shape = x.type.shape;
  if (weights[1] != 1 || HasChannelsInnermost(shape, x.strides)) return false;
  const Ints strides = node.attrs.IntList("strides", {1});
  const int64_t window = weights.back();
  const int64_t channels = shape[1];
  const int64_t width = shape.back();
  if (x.type.dtype != DType::kF16 || shape.size() != 4 ||
      std::ranges::max(node.attrs.IntList("dilations", {1})) > 1 || channels < 32 ||
      weights[2] != window || window > 5 || window % 2 == 0 || width < 7 || strides[0] > 2)
    return true;
  if (strides[0] == 1 || shape[0] == 1) return false;
  return window == 1 || (channels < 512 && (channels < 256 || width < 28));
}

double AttentionSlowdown(const Setting& setting) {
  if (setting.device.is_cpu) return 1;
  return (setting.version < kFirstFlashAttention2 ? kFlashAttention1Slowdown : 1) *
         (setting.version < kFirstCudnnAttention
              ? FlashAttention2Slowdown(setting.device.architecture)
              : 1);
}

// Counted from torch/optim, in ops and in passes over tensors of the parameter's size.
std::vector<Launch> OptimizerLaunches(const Setting& setting, const Program& program,
                                      const Node& node) {
  struct Form {
    std::string_view op;
    double ops, passes;
  };
  constexpr auto kForms =
      std::to_array<Form>({{"SGD", 1, 3}, {"Momentum", 3, 8}, {"AdamW", 8, 20}});
  constexpr Form kFusedAdamW{"AdamW", 1, 7};
  constexpr double kPassesOfAdd = 3;
  const bool on_gpu = !setting.device.is_cpu;
  const bool is_fused = on_gpu && node.op == "AdamW" && setting.version >= kFirstFusedAdamW;
  const Form& form = is_fused ? kFusedAdamW : *std::ranges::find(kForms, node.op, &Form::op);
  TensorSpec tensor{program.type(node.output())};
  double share = 1;
  if (on_gpu && setting.version >= kFirstForeachOptimizers) {
    share = static_cast<double>(tensor.type.elements()) / kMultiTensorElements;
    tensor.type.shape = {kMultiTensorElements};
  }
  return {{StreamingKernel("Add", {tensor, tensor}, {tensor}), "optimizer",
           share * form.passes / kPassesOfAdd, share * form.ops}};
}

void AddConvolutionKernels(const Program& program, const Node& node,
                           std::vector<Launch>& launches) {
  Launch& main = launches.front();
  if (main.kind == "depthwise convolution") {
    if (UsesNativeDepthwise(program, node)) main.kind = "native depthwise convolution";
    return;
  }
  const Value& data = program.values[node.inputs[0]];
  const bool on_tensor_cores = IsHalf(data.type.dtype) || main.kernel.tf32;
  if (!on_tensor_cores || HasChannelsInnermost(data.type.shape, data.strides) ||
      Product(data.type.shape, 2, data.type.rank()) == 1)
    return;
  // Tensor cores want channels last, so cuDNN transposes on the way in and out.
  const std::string_view kind =
      main.kind == "1x1 convolution" ? "1x1 convolution's transpose" : "convolution's transpose";
  for (const ValueId id :
       {node.inputs[0], node.op == "ConvWeightGrad" ? node.inputs[1] : node.output()}) {
    const TensorSpec tensor{program.type(id)};
    launches.push_back({StreamingKernel("Reorder", {tensor}, {tensor}), kind, 1, 0});
  }
}

// ATen has one op for each of these, which costd expands.
bool IsPieceOfOneCall(const Node& node) {
  static const std::set<std::string_view> ops = {"GroupNormalizationGrad",
                                                 "InstanceNormalizationGrad",
                                                 "LpNormalization",
                                                 "RMSNormalizationGrad",
                                                 "ReduceL1",
                                                 "ReduceL2",
                                                 "ReduceLogSumExp",
                                                 "ReduceSumSquare",
                                                 "SoftmaxCrossEntropyLossGrad"};
  return ops.contains(node.origins.front().op) && !GetOp(node.op).collective;
}

// A linear layer is one addmm, unless its input had to be copied first.
void AbsorbKernelBiases(Program& program) {
  std::set<ValueId> copies;
  for (const Node& node : program.nodes) {
    if (node.op == "Reorder" && program.type(node.output()).rank() > 2)
      copies.insert(node.output());
  }
  AbsorbBiases(program, [&](const Node& node) {
    return node.op == "MatMul" ? !copies.contains(node.inputs[0])
                               : UsesNativeDepthwise(program, node);
  });
}

// Dropout keeps a byte for each element, where costd's own kernel keeps only a key.
void KeepDropoutMasks(Program& program) {
  std::map<ValueId, ValueId> masks;
  for (Node& node : program.nodes) {
    if (node.op != "DropElements") continue;
    const auto [mask, is_forward] = masks.try_emplace(node.inputs[1]);
    if (is_forward)
      mask->second = program.AddValue(node.name, {DType::kBool, program.type(node.output()).shape});
    (is_forward ? node.outputs : node.inputs).push_back(mask->second);
  }
}

}  // namespace

double FlashAttention2Slowdown(const std::string& architecture) {
  return architecture == "hopper" || architecture == "blackwell" ? kFlashAttention2OnHopperSlowdown
                                                                 : 1;
}

void LowerEagerly(Program& program, bool channels_last, bool is_transformers) {
  PropagateStrides(program, channels_last);
  AbsorbKernelBiases(program);
  KeepDropoutMasks(program);
  FusePieces(program, [&](const Node& node) {
    // There the loss's own gradient is a tensor, which is held beside the logits'.
    return IsPieceOfOneCall(node) && !(is_transformers && node.op == "LogSoftmaxGrad");
  });
}

std::vector<Launch> LaunchesOf(const Setting& setting, const Program& program, const Node& node) {
  if (GetOp(node.op).optimizer) return OptimizerLaunches(setting, program, node);
  Precision precision = setting.precision;
  // torch.backends.cudnn.allow_tf32 is on by default.
  precision.tf32 |= node.op.starts_with("Conv") && setting.device.Computes("tf32");
  std::vector launches = {LaunchOf(program, node, precision)};
  if (setting.device.is_cpu) return launches;
  Launch& main = launches.front();
  const TensorSpec data =
      SpecOf(program.values[node.inputs.empty() ? node.output() : node.inputs[0]]);
  if (main.kind.ends_with("convolution")) {
    AddConvolutionKernels(program, node, launches);
  } else if (main.kind == "attention") {
    if (data.type.shape[2] > 1) main.count *= AttentionSlowdown(setting);
  } else if (node.op == "MaxPool") {
    // The kernel always writes its indices too.
    main.kernel.outputs.resize(1);
    main.kernel.outputs.push_back({{DType::kI64, main.kernel.outputs[0].type.shape}});
  } else if (node.op == "LogSoftmaxGrad" && node.attrs.Has(kFusedMark)) {
    // The loss's own gradient is first written out in full, and read back.
    launches.push_back({StreamingKernel("Neg", {data}, {data}), "elementwise"});
  } else if (node.op == "SoftmaxGrad" && !node.attrs.Has(kFusedMark)) {
    launches.push_back({StreamingKernel("Mul", {data, data}, {data}), "elementwise", 1, 0});
  } else if (node.op == "TrainingBatchNorm" || node.op == "BatchNormGrad" ||
             node.op == "GroupNormalization" || node.op == "LayerNormGrad") {
    // Statistics, and the gradients of the scale and shift, take a pass of their own.
    const Shape& shape = data.type.shape;
    int64_t rows = Product(shape, 0, std::min<int64_t>(data.type.rank(), 2));
    if (node.op == "LayerNormGrad") rows = Product(shape, 0, data.type.rank() - 1);
    if (node.attrs.Has("num_groups")) rows = shape[0] * node.attrs.Int("num_groups");
    launches.push_back({RowSumKernel(data, rows),
                        node.op == "GroupNormalization" ? "group statistics" : "statistics",
                        node.op.ends_with("Grad") ? 2.0 : 1.0, 0});
  }
  return launches;
}

}  // namespace costd::torch
