#include "runtime/parallel/forward_graph.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/ops/attention.h"
#include "runtime/passes/passes.h"

namespace costd::parallel {

Program WithoutBackwardPass(const Program& step) {
  Program forward = step;
  const auto gradient = std::ranges::find(forward.nodes, "Gradient", &Node::op);
  if (gradient == forward.nodes.end() || !gradient->HasInput(0))
    BadInput("the program has no loss whose gradient it takes");
  forward.outputs = {{"loss", gradient->inputs[0]}};
  forward.nodes.erase(gradient, forward.nodes.end());
  forward.differentiated = true;
  for (Value& value : forward.values) {
    if (value.role == WeightRole::kFrozen && IsFloat(value.type.dtype) &&
        !IsSmallConstant(value.type))
      value.variable = Variable::kParameter;
  }
  return forward;
}

ForwardGraph::ForwardGraph(const Program& forward, const std::vector<BoundInput>& inputs,
                           const Machine& machine, const std::function<void(Program&)>& recognize) {
  SpecializedProgram specialized = Specialize(forward, inputs, machine, {kDotProductAttention});
  program_ = std::move(specialized.program);
  work_ = specialized.work;
  program_.outputs.resize(1);
  RemoveDeadCode(program_);
  FoldConstants(program_);
  if (recognize) recognize(program_);
  Index();
}

ForwardGraph::ForwardGraph(Program typed) : program_(std::move(typed)) {
  FoldConstants(program_);
  Index();
}

bool ForwardGraph::LooksUp(const Node& node) const {
  return node.op == "Gather" && node.attrs.Int("axis") == 0 &&
         RoleOf(node.inputs[0]) == Role::kWeight && RoleOf(node.inputs[1]) == Role::kData;
}

void ForwardGraph::Index() {
  for (const Value& value : program_.values) {
    has_gradient_.push_back(IsVariable(value) && value.role != WeightRole::kFrozen);
    roles_.push_back(IsVariable(value) ? Role::kWeight
                     : value.constant  ? Role::kConstant
                                       : Role::kData);
  }
  producers_.resize(roles_.size());
  last_uses_.resize(roles_.size());
  for (const Node& node : program_.setup) {
    for (const ValueId output : node.outputs) producers_[output] = &node;
  }
  for (const Node& node : nodes()) {
    auto role = 0U;
    const bool learns =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return HasGradient(id); });
    for (const ValueId input : node.inputs) {
      role |= static_cast<unsigned>(RoleOf(input));
      if (input != kNoValue) last_uses_[input] = IndexOf(node);
    }
    for (const ValueId output : node.outputs) {
      producers_[output] = &node;
      has_gradient_[output] = learns && IsFloat(program_.type(output).dtype);
      roles_[output] = role == 0 ? Role::kData : static_cast<Role>(role);
    }
  }
  if (!IsActivation(loss()))
    BadInput("its loss does not depend on both its inputs and its weights");
  last_uses_[loss()] = nodes().size();
}

Origin OriginOf(const Node& node) {
  if (node.origins.empty()) return {node.name, node.op};
  return {node.origins.front().name, node.origins.front().op};
}

int64_t MacsOf(const Node& node) {
  int64_t macs = 0;
  for (const Origin& origin : node.origins) macs += origin.work.macs;
  return macs;
}

}  // namespace costd::parallel
