#include "cost/parallel/segment_work.h"

#include <algorithm>

#include "base/error.h"
#include "cost/engines/casts.h"
#include "cost/engines/fusion.h"
#include "cost/engines/launches.h"
#include "cost/engines/memory.h"
#include "cost/engines/rewriting.h"
#include "cost/engines/torch.h"
#include "cost/parallel/kept_activations.h"
#include "runtime/ops/registry.h"
#include "runtime/passes/passes.h"

namespace costd::parallel {
namespace {

bool IsInLoss(const Node& node) {
  return !node.origins.empty() && node.origins.front().op.starts_with("SoftmaxCrossEntropyLoss");
}

// Training frameworks scale, mask and normalise attention's scores in one kernel.
bool IsInFusedSoftmax(const Node& node) {
  return IsInAttention(node) &&
         (node.op == "Mul" || node.op == "Add" || node.op.find("Softmax") != std::string::npos);
}

void operator+=(PassWork& sum, const PassWork& more) {
  for (const auto member : {&PassWork::matmul_us, &PassWork::expert_us, &PassWork::attention_us,
                            &PassWork::stream_us, &PassWork::logits, &PassWork::fp8_elements,
                            &PassWork::launches, &PassWork::expert_launches})
    sum.*member += more.*member;
  for (const auto& [exchange, count] : more.exchanges) sum.exchanges[exchange] += count;
}

// A forward matmul by weights, which may be some columns of a larger one.
struct Linear {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t all_columns = 0;
  bool in_layer = false;
  // For each quantised weight, which is widened before each use. Else 0.
  double stored_bytes = 0;
};

class WorkReader {
 public:
  WorkReader(DeviceProgram device, const LayerSetting& setting, KernelTimes& times)
      : device_(std::move(device)),
        program_(device_.program),
        setting_(setting),
        as_written_(setting.code == LayerCode::kTransformers),
        times_(times) {
    if (as_written_) RemoveFreeCasts(program_);
    for (size_t at = 0; at < device_.parameters.size(); ++at) UpdateGradient(at);
    RemoveDeadCode(program_);
    FoldConstants(program_);
    // A framework's constants stand for the casts from and to its master weights.
    for (Value& value : program_.values) {
      if (IsFloat(value.type.dtype) && !as_written_) value.type.dtype = times.precision().dtype;
    }
    torch::LowerEagerly(program_, /*channels_last=*/false, as_written_);
    FusePieces(program_, IsInFusedSoftmax);
  }

  SegmentWork Read(const ForwardGraph& graph) && {
    result_.has_attention = std::ranges::any_of(program_.nodes, IsInAttention);
    const KeptActivations kept(device_, graph, setting_);
    for (const Node* gather : kept.regathered()) ++result_.backward.exchanges[ExchangeOf(*gather)];
    const auto peak = [&](bool with_gradients) {
      const Liveness live =
          LivenessOf(program_, kept.NotActivations(with_gradients), /*unfolds=*/false);
      return std::max(static_cast<double>(live.peak_bytes) - kept.spared_bytes(),
                      kept.Bytes(Recompute::kNone));
    };
    result_.peak_bytes = peak(false);
    result_.peak_with_gradients_bytes = peak(true);

    FindLinears();
    DropCopiesOfHeads();
    if (setting_.code == LayerCode::kFused || setting_.compile) FuseGeneratedKernels(program_);
    for (const Node& node : program_.nodes) {
      PassWork& pass = IsBackward(node) ? result_.backward : result_.forward;
      const PassWork work =
          WithContext([&] { return Describe(node); }, [&] { return WorkOfNode(node); });
      pass += work;
      for (size_t way = 0; way < result_.recomputations.size() && !IsBackward(node); ++way) {
        if (kept.Repeats(static_cast<Recompute>(way), node))
          result_.recomputations.at(way).work += work;
      }
    }
    for (size_t way = 0; SegmentWork::Recomputation& each : result_.recomputations)
      each.kept_bytes = kept.Bytes(static_cast<Recompute>(way++));
    return std::move(result_);
  }

 private:
  double Bytes(ValueId id) const { return static_cast<double>(program_.type(id).bytes()); }
  double Elements(ValueId id) const { return static_cast<double>(program_.type(id).elements()); }

  // The parameters' gradients are the last outputs, and a pass may have put others in their place.
  void UpdateGradient(size_t parameter) {
    const auto later =
        std::ranges::count_if(std::span(device_.parameters).subspan(parameter),
                              [](const Port& port) { return port.gradient != kNoValue; });
    ValueId& gradient = device_.parameters[parameter].gradient;
    if (gradient != kNoValue) gradient = program_.outputs[program_.outputs.size() - later].value;
  }

  Exchange ExchangeOf(const Node& node) const {
    return {AxisOf(node), CollectiveNamed(node.op).value(),
            std::max(Bytes(node.inputs[0]), Bytes(node.output()))};
  }

  void FindLinears() {
    std::map<ValueId, std::vector<Linear*>> readers;
    for (const Node& node : program_.nodes) {
      if (node.op != "MatMul" || IsBackward(node) || IsInAttention(node)) continue;
      const Value& weights = program_.values[program_.Root(node.inputs[1])];
      const Shape& shape = program_.type(node.inputs[1]).shape;
      const std::string& name = node.origins.front().name;
      if (shape.size() != 2 || shape[0] == 0 || name.find(".lora.") != std::string::npos) continue;
      const auto [entry, is_new] =
          linears_.try_emplace(name, Linear{program_.type(node.inputs[0]).elements() / shape[0],
                                            shape[0], shape[1], shape[1],
                                            name.find("layers.") != std::string::npos &&
                                                name.find("router") == std::string::npos,
                                            weights.storage.bits_per_element / 8});
      if (is_new && setting_.code == LayerCode::kFused && entry->second.in_layer)
        readers[node.inputs[0]].push_back(&entry->second);
    }
    for (const auto& [input, group] : readers) {
      int64_t columns = 0;
      for (const Linear* each : group) columns += each->columns;
      for (Linear* each : group) each->all_columns = columns;
    }
  }

  // Megatron puts the sequence first, and FlashAttention takes any strides, so heads are views.
  void DropCopiesOfHeads() {
    if (!result_.has_attention || as_written_) return;
    std::erase_if(program_.nodes, [&](const Node& node) {
      if (node.op != "Reorder") return false;
      program_.values[node.output()].base = program_.Root(node.inputs[0]);
      return true;
    });
  }

  double Time(const Share& kernel, double times) {
    result_.kernels.emplace_back(kernel).time_us *= times;
    return kernel.time_us * times;
  }

  bool IsGradientOfParameter(ValueId id) const {
    return std::ranges::any_of(device_.parameters, [&](const Port& port) {
      return port.gradient != kNoValue && program_.Root(port.gradient) == id;
    });
  }

  void AddLinear(const Node& node, const Linear& linear, PassWork& work) {
    const DType dtype = program_.type(node.output()).dtype;
    const int64_t columns = linear.all_columns;
    const double share = static_cast<double>(linear.columns) / static_cast<double>(columns);
    const bool of_weights =
        IsBackward(node) && program_.type(node.inputs[0]).shape.back() == linear.rows &&
        program_.type(node.output()).elements() == linear.depth * linear.columns;
    const Shape sizes = of_weights         ? Shape{linear.depth, linear.rows, columns}
                        : IsBackward(node) ? Shape{linear.rows, columns, linear.depth}
                                           : Shape{linear.rows, linear.depth, columns};
    KernelSpec kernel{.op = "MatMul",
                      .inputs = {TensorSpec{{dtype, {sizes[0], sizes[1]}}},
                                 TensorSpec{{dtype, {sizes[1], sizes[2]}}}},
                      .outputs = {{{dtype, {sizes[0], sizes[2]}}}},
                      .tf32 = times_.precision().tf32};
    if (setting_.fp8 && linear.in_layer) {
      kernel.attrs.Set(kWeightsAttribute, std::string(Name(Format::kFp8)));
      if (!of_weights) work.fp8_elements += share * static_cast<double>(sizes[0] * sizes[1]);
    }
    work.launches += share;
    work.matmul_us += Time(times_.Of(kernel), share);
    if (linear.stored_bytes == 0) return;
    ++work.launches;
    work.stream_us += Time(times_.OfStream(static_cast<double>(linear.depth * linear.columns) *
                                           (linear.stored_bytes + times_.element_bytes())),
                           1);
  }

  PassWork WorkOfNode(const Node& node) {
    PassWork work;
    if (Elements(node.output()) == 0) return work;
    if (GetOp(node.op).collective) {
      // A parameter's gradient is summed once in a step, and the loss only for the log.
      if (IsGradientOfParameter(node.output()) || Elements(node.output()) == 1) return work;
      ++work.launches;
      ++work.exchanges[ExchangeOf(node)];
      return work;
    }
    // Each framework has a cross-entropy of its own.
    if (IsInLoss(node) && !as_written_) {
      double& logits = logits_[{IsBackward(node), node.origins.front().name}];
      work.launches = logits == 0 ? 1 : 0;
      work.logits = std::max(Elements(node.output()) - logits, 0.0);
      logits += work.logits;
      return work;
    }
    if (node.op == "MatMul") {
      const auto linear = linears_.find(ForwardName(node.origins.front().name));
      if (linear != linears_.end()) {
        AddLinear(node, linear->second, work);
        return work;
      }
    }
    for (Launch& launch : torch::LaunchesOf(
             {.device = times_.target().spec(), .precision = times_.precision()}, program_, node)) {
      work.launches += launch.calls;
      const Geometry geometry = GeometryOf(launch.kernel);
      if (launch.kind == "attention") {
        work.attention_us += Time(times_.Of(launch.kernel), launch.count);
      } else if (launch.kind == "grouped matmul") {
        AddExperts(node, geometry, work);
      } else if (geometry.macs > 0) {
        work.matmul_us += Time(times_.Of(launch.kernel), launch.count);
      } else {
        work.stream_us += Time(times_.OfStream(geometry.bytes), launch.count);
      }
    }
    return work;
  }

  // All experts' tiles share the device, as the rows of one matmul do. Each expert's weights are
  // read or written besides.
  void AddExperts(const Node& node, const Geometry& geometry, PassWork& work) {
    const DType dtype = program_.type(node.output()).dtype;
    const int64_t rows = std::llround(geometry.batch * geometry.rows);
    const int64_t depth = std::llround(geometry.depth);
    const int64_t columns = std::llround(geometry.columns);
    KernelSpec kernel{
        .op = "MatMul",
        .inputs = {TensorSpec{{dtype, {rows, depth}}}, TensorSpec{{dtype, {depth, columns}}}},
        .outputs = {{{dtype, {rows, columns}}}},
        .tf32 = times_.precision().tf32};
    if (setting_.fp8) {
      kernel.attrs.Set(kWeightsAttribute, std::string(Name(Format::kFp8)));
      if (node.op == "GroupedMatMul") work.fp8_elements += Elements(node.inputs[0]);
    }
    work.expert_launches += geometry.batch;
    work.expert_us += std::max(Time(times_.Of(kernel), 1), geometry.bytes * times_.us_per_byte());
  }

  DeviceProgram device_;
  Program& program_;
  LayerSetting setting_;
  bool as_written_;
  KernelTimes& times_;
  // By the written node's name.
  std::map<std::string, Linear, std::less<>> linears_;
  // The most that any kernel of each loss has gone through, in each pass.
  std::map<std::pair<bool, std::string>, double> logits_;
  SegmentWork result_;
};

}  // namespace

SegmentWork WorkOf(DeviceProgram device, const ForwardGraph& graph, const LayerSetting& setting,
                   KernelTimes& times) {
  return WorkReader(std::move(device), setting, times).Read(graph);
}

}  // namespace costd::parallel
