#include "cost/parallel/kept_activations.h"

#include <algorithm>

#include "cost/engines/rewriting.h"
#include "runtime/ops/attention.h"
#include "runtime/ops/registry.h"

namespace costd::parallel {
namespace {

bool Multiplies(const Node& node) {
  return node.op.ends_with("MatMul") || node.op == "GroupedWeightGrad";
}

bool IsElementwise(const Node& node) {
  return GetOp(node.op).layout == LayoutRule::kFollowInputs || node.op == "ActivationGrad";
}

}  // namespace

bool IsBackward(const Node& node) { return PhaseOf(node) == Phase::kBackward; }

KeptActivations::KeptActivations(const DeviceProgram& device, const ForwardGraph& graph,
                                 const LayerSetting& setting)
    : device_(device),
      program_(device.program),
      setting_(setting),
      uses_(program_.values.size()),
      not_activations_(program_.values.size()) {
  for (const Port& port : device.inputs) {
    uses_[port.part].is_forward = true;
    if (graph.IsActivation(port.whole)) input_bytes_ += BytesOf(port.part);
    not_activations_[port.part] = !graph.IsActivation(port.whole);
  }
  NoteUses();
  if (setting.code == LayerCode::kFused) NoteCheapResults();
  for (ValueId id = 0; const Use& use : uses_) Count(id++, use);
  CountPerOp();
}

double KeptActivations::BytesOf(ValueId id) const {
  return static_cast<double>(program_.type(id).bytes());
}

void KeptActivations::NoteUses() {
  for (const Node& node : program_.nodes) {
    const bool backward = IsBackward(node);
    for (const ValueId input : node.inputs) {
      if (input == kNoValue) continue;
      Use& use = uses_[program_.Root(input)];
      use.is_saved |= backward;
      use.beyond_elementwise |= backward && !IsElementwise(node);
      use.beyond_matmuls |= backward && !Multiplies(node);
      use.outside_attention |= !IsInAttention(node);
    }
    if (backward) continue;
    for (const ValueId id : node.outputs) uses_[id] = {&node, true};
    if (node.op == "Cast" && IsVariable(program_.values[program_.Root(node.inputs[0])]))
      not_activations_[node.output()] = true;
  }
}

// Megatron's modules layernorm, moe_act and mla_up_proj. A dense layer has its norms inside its
// matmuls' kernels, and so none of them.
void KeptActivations::NoteCheapResults() {
  const auto is_up_projection = [&](const Node& node) {
    if (node.op != "MatMul") return false;
    ValueId weights = program_.Root(node.inputs[1]);
    if (const Node* cast = uses_[weights].writer; cast != nullptr && cast->op == "Cast")
      weights = program_.Root(cast->inputs[0]);
    const std::string& name = program_.values[weights].name;
    return name.find("attention.kv_up") != std::string::npos ||
           name.find("attention.query_up") != std::string::npos;
  };
  const auto remake = [&](ValueId id) {
    if (uses_[program_.Root(id)].writer != nullptr) cheap_results_.insert(program_.Root(id));
  };
  bool is_latent = false;
  bool in_experts = false;
  ValueId normed = kNoValue;
  for (const Node& node : program_.nodes) {
    if (IsBackward(node) || node.inputs.empty() || node.inputs[0] == kNoValue) continue;
    if (node.op.ends_with("Normalization")) normed = node.output();
    if (is_up_projection(node)) {
      is_latent = true;
      remake(node.output());
    } else if (node.op == kDotProductAttention && is_latent) {
      for (const ValueId input : std::span(node.inputs).first(3)) remake(input);
    } else if (node.op == "GroupedMatMul") {
      uses_[node.output()].is_of_experts = in_experts;
      if (const ValueId made = in_experts ? node.inputs[0] : normed; made != kNoValue) remake(made);
      in_experts = !in_experts;
    } else if (GetOp(node.op).collective || node.op == "Gather" || node.op == "Reorder") {
      uses_[node.output()].is_of_experts = uses_[program_.Root(node.inputs[0])].is_of_experts;
    }
  }
}

void KeptActivations::Count(ValueId id, const Use& use) {
  if (!use.is_forward || !use.is_saved || not_activations_[id]) return;
  const Node* writer = use.writer;
  const bool fuses = setting_.code == LayerCode::kFused || setting_.compile;
  double bytes = BytesOf(id);
  if (writer != nullptr && writer->op == "AllGather" && AxisOf(*writer) <= MeshAxis::kContext) {
    regathered_.push_back(writer);
    bytes = BytesOf(writer->inputs[0]);
  }
  // A fused kernel computes an activation again from what is kept of its input.
  if (fuses && writer != nullptr && IsElementwise(*writer) && !use.beyond_elementwise &&
      std::ranges::all_of(writer->inputs, [&](ValueId input) {
        return input == kNoValue || uses_[program_.Root(input)].is_saved ||
               !uses_[program_.Root(input)].is_forward;
      })) {
    spared_bytes_ += bytes;
    return;
  }
  // Megatron scales by the router's weights inside the experts' activation.
  if (use.is_of_experts) {
    spared_bytes_ += bytes;
    return;
  }
  if (setting_.fp8 && !use.beyond_matmuls && IsFloat(program_.type(id).dtype)) {
    bytes /= static_cast<double>(SizeOf(program_.type(id).dtype));
    spared_bytes_ += bytes;
  }
  saved_bytes_ += bytes;
  if (!cheap_results_.empty()
          ? cheap_results_.contains(id)
          : writer != nullptr && IsInAttention(*writer) && !use.outside_attention)
    selected_bytes_ += bytes;
}

// torchtitan's policy: the results of attention, of scatters and of every second matmul.
void KeptActivations::CountPerOp() {
  int matmuls = 0;
  for (const Node& node : program_.nodes) {
    if (IsBackward(node)) continue;
    const bool keeps = node.op == "MatMul"
                           ? ++matmuls % 2 == 1
                           : node.op == kDotProductAttention || node.op == "ReduceScatter" ||
                                 node.op == "AllToAll";
    if (!keeps) continue;
    kept_ops_.insert(node.op + node.origins.front().name);
    per_op_bytes_ += BytesOf(node.output());
  }
}

double KeptActivations::Bytes(Recompute recompute) const {
  // With no backward pass, nothing is kept.
  if (recompute == Recompute::kNone || saved_bytes_ == 0) return saved_bytes_;
  if (recompute == Recompute::kSelective) return saved_bytes_ - selected_bytes_;
  return input_bytes_ + (recompute == Recompute::kPerOp ? per_op_bytes_ : 0);
}

bool KeptActivations::Repeats(Recompute recompute, const Node& node) const {
  if (recompute == Recompute::kNone || saved_bytes_ == 0) return false;
  if (recompute == Recompute::kSelective)
    return cheap_results_.empty() ? IsInAttention(node) : cheap_results_.contains(node.output());
  return recompute == Recompute::kFull || !kept_ops_.contains(node.op + OriginOf(node).name);
}

std::vector<bool> KeptActivations::NotActivations(bool but_gradients) const {
  std::vector<bool> left_out = not_activations_;
  if (but_gradients) return left_out;
  for (const Port& port : device_.parameters) {
    if (port.gradient != kNoValue) left_out[program_.Root(port.gradient)] = true;
  }
  return left_out;
}

}  // namespace costd::parallel
