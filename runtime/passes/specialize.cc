#include "runtime/passes/specialize.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/text.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

class Specializer {
 public:
  Specializer(const Program& source, const Evaluator& evaluate)
      : source_(source),
        emitter_(program_, evaluate),
        typed_ids_(source.values.size(), kNoValue),
        counted_(source.values.size()) {}

  SpecializedProgram Run(const std::vector<BoundInput>& inputs) && {
    program_.notices = source_.notices;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const BoundInput& input = inputs[i];
      ValueId& id = typed_ids_[source_.inputs[i].value];
      if (input.decides_shape && input.data) {
        id = program_.AddConstant(input.name, *input.data);
      } else {
        id = program_.AddValue(input.name, input.type);
        program_.inputs.push_back({id});
      }
    }
    EmitAll(source_.nodes);
    for (const ProgramOutput& output : source_.outputs) {
      CountParameter(output.value);
      program_.outputs.push_back({output.name, Typed(output.value)});
    }
    return {std::move(program_), emitter_.total_work(), param_count_};
  }

 private:
  ValueId Typed(ValueId id) {
    if (id == kNoValue) return kNoValue;
    if (typed_ids_[id] == kNoValue) typed_ids_[id] = program_.AddValue(source_.values[id]);
    return typed_ids_[id];
  }

  void CountParameter(ValueId id) {
    const Value& value = source_.values[id];
    if (!value.constant || !IsFloat(value.type.dtype) || value.type.rank() == 0 || counted_[id]) {
      return;
    }
    counted_[id] = true;
    param_count_ = CheckedAdd(param_count_, value.type.elements());
  }

  void EmitAll(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      const ValueIds results = node.op == "If" ? EmitTakenBranch(node) : EmitNode(node);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i] == kNoValue) continue;
        if (i >= results.size()) BadInput("{} has no output {}", Describe(node), i);
        typed_ids_[node.outputs[i]] = results[i];
      }
    }
  }

  ValueIds EmitNode(const Node& written) {
    Node node{
        .name = written.name, .op = written.op, .outputs = written.outputs, .attrs = written.attrs};
    const OpDef& def = GetOp(node.op);
    for (size_t i = 0; i < written.inputs.size(); ++i) {
      node.inputs.push_back(Typed(written.inputs[i]));
      // Resize's scales are floats of rank 1, and no parameters.
      if (written.HasInput(i) &&
          std::ranges::count(def.static_inputs, i, &StaticInput::index) == 0) {
        CountParameter(written.inputs[i]);
      }
    }
    return WithContext([&] { return DescribeWithInputs(written); },
                       [&] { return emitter_.EmitWritten(std::move(node)); });
  }

  ValueIds EmitTakenBranch(const Node& node) {
    if (node.blocks.size() != 2 || !node.HasInput(0)) {
      BadInput("{} needs a condition and two branches", Describe(node));
    }
    const std::optional<Tensor>& condition = program_.values[Typed(node.inputs[0])].data;
    if (!condition || condition->type().elements() != 1) {
      BadInput("{}: a condition that is only known at run time is not supported", Describe(node));
    }
    const Block& taken = node.blocks[condition->ToInts()[0] != 0 ? 0 : 1];
    EmitAll(taken.nodes);
    ValueIds results;
    for (const ValueId output : taken.outputs) results.push_back(Typed(output));
    return results;
  }

  std::string DescribeWithInputs(const Node& written) {
    std::vector<std::string> types;
    for (const ValueId input : written.inputs) {
      if (input != kNoValue) types.push_back(ToString(program_.type(Typed(input))));
    }
    return fmt::format("{} on {}", Describe(written), Join(types, ", "));
  }

  const Program& source_;
  Program program_;
  Emitter emitter_;
  ValueIds typed_ids_;
  std::vector<bool> counted_;
  int64_t param_count_ = 0;
};

}  // namespace

SpecializedProgram Specialize(const Program& source, const std::vector<BoundInput>& inputs,
                              const Evaluator& evaluate) {
  return Specializer(source, evaluate).Run(inputs);
}

}  // namespace costd
