#include "runtime/ops/emitter.h"

#include <algorithm>

#include "base/checked_math.h"
#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

// Larger constants are left to set-up nodes, so that compiling stays quick and small.
constexpr int64_t kMostFoldedElements = 4096;

void DropTrailingGaps(ValueIds& ids) {
  while (!ids.empty() && ids.back() == kNoValue) ids.pop_back();
}

void CheckOperands(const Program& program, const OpDef& def, const Node& node) {
  if (node.inputs.size() > def.max_inputs) {
    BadInput("it has {} inputs; at most {} are supported", node.inputs.size(), def.max_inputs);
  }
  const size_t required =
      def.max_inputs == kVariadic ? std::max(def.min_inputs, node.inputs.size()) : def.min_inputs;
  for (size_t i = 0; i < required; ++i) {
    if (!node.HasInput(i)) BadInput("input {} is missing", i);
  }
  for (size_t i = def.takes_sequence ? 1 : 0; i < node.inputs.size(); ++i) {
    if (node.HasInput(i) && program.values[node.inputs[i]].items) {
      BadInput("input {} is a sequence; it must be a tensor", i);
    }
  }
  if (node.outputs.size() > def.max_outputs) {
    BadInput("it has {} outputs; at most {} are supported", node.outputs.size(), def.max_outputs);
  }
}

void CompleteAttributes(const OpDef& def, Attributes& attrs) {
  for (const auto& [name, value] : attrs.entries()) {
    if (std::ranges::count(def.attributes, name, &AttributeDef::name) == 0 &&
        std::ranges::count(def.static_inputs, name, &StaticInput::attribute) == 0) {
      BadInput("the attribute '{}' is not supported", name);
    }
  }
  for (const auto& [name, fallback] : def.attributes) {
    if (fallback && !attrs.Has(name)) attrs.Set(name, *fallback);
  }
}

}  // namespace

ValueIds Emitter::EmitWritten(Node node) {
  origin_ = {.name = node.name, .op = node.op};
  counts_products_only_ = GetOp(node.op).counts_products_only;
  return EmitPiece(std::move(node));
}

ValueIds Emitter::EmitPiece(Node node) {
  const OpDef& def = GetOp(node.op);
  DropTrailingGaps(node.inputs);
  DropTrailingGaps(node.outputs);
  CheckOperands(program_, def, node);
  CompleteAttributes(def, node.attrs);
  BindStaticInputs(def, node);

  OpContext context(*this, node);
  if (def.expand) {
    if (ValueIds results = def.expand(context); !results.empty()) return results;
  }
  node.name = origin_.name;
  node.outputs.clear();
  def.infer(context);
  for (const StaticInput& input : def.static_inputs) {
    if (node.HasInput(input.index)) node.inputs[input.index] = kNoValue;
  }
  DropTrailingGaps(node.inputs);

  Work work = def.work ? def.work(context) : Work{};
  if (counts_products_only_) work.flops = CheckedMul(2, work.macs);
  total_work_ += work;
  node.origins = {{origin_.name, origin_.op, work}};

  ValueIds outputs = node.outputs;
  if (!TryToFold(def, node)) program_.nodes.push_back(std::move(node));
  return outputs;
}

void Emitter::BindStaticInputs(const OpDef& def, Node& node) const {
  for (const auto& [index, attribute] : def.static_inputs) {
    if (!node.HasInput(index)) continue;
    const Value& value = program_.values[node.inputs[index]];
    if (!value.data) {
      BadInput("its '{}' decides a shape, but comes from '{}', {}", attribute, value.name,
               value.location
                   ? fmt::format("whose data is in the missing file '{}'", value.location->file)
                   : "which is only known at run time; export the model with a constant there");
    }
    node.attrs.Set(attribute, IsFloat(value.type.dtype) ? Attribute(value.data->ToDoubles())
                                                        : Attribute(value.data->ToInts()));
  }
}

bool Emitter::TryToFold(const OpDef& def, const Node& node) {
  if (def.heavy) return false;
  for (const ValueId output : node.outputs) {
    if (program_.type(output).elements() > kMostFoldedElements) return false;
  }
  NodeInputs inputs;
  for (const ValueId input : node.inputs) {
    const Tensor* data = nullptr;
    if (input != kNoValue) {
      const std::optional<Tensor>& known = program_.values[input].data;
      if (!known) return false;
      data = &*known;
    }
    inputs.push_back(data);
  }
  std::vector<Tensor> results = evaluate_(program_, node, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    Value& value = program_.values[node.outputs[i]];
    value.constant = true;
    value.data = std::move(results[i]);
  }
  return true;
}

}  // namespace costd
