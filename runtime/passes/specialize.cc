#include "runtime/passes/specialize.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/text.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

// With loops unrolled.
constexpr int64_t kMostNodes = 1'000'000;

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
      if (program_.values[Typed(output.value)].items) {
        BadInput("the output '{}' is a sequence; only tensors are supported", output.name);
      }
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
      CountNode();
      ValueIds results;
      if (node.op == "If") {
        results = EmitTakenBranch(node);
      } else {
        results = node.op == "Loop" ? Unroll(node) : EmitNode(node);
      }
      if (results.size() < node.outputs.size() && node.outputs.back() != kNoValue) {
        BadInput("{} has no output {}", Describe(node), node.outputs.size() - 1);
      }
      Assign(node.outputs, results);
    }
  }

  void CountNode() {
    if (++node_count_ <= kMostNodes) return;
    Fail(ErrorKind::kTooLarge, "the graph has over {} nodes, with its loops unrolled", kMostNodes);
  }

  void Assign(const ValueIds& written, const ValueIds& typed) {
    for (size_t i = 0; i < std::min(written.size(), typed.size()); ++i) {
      if (written[i] != kNoValue) typed_ids_[written[i]] = typed[i];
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

  ValueIds EmitBlock(const Node& owner, const Block& block, const ValueIds& inputs) {
    if (inputs.size() != block.inputs.size() || std::ranges::count(inputs, kNoValue) > 0) {
      BadInput("{}: its inputs do not match its subgraph's", Describe(owner));
    }
    Assign(block.inputs, inputs);
    EmitAll(block.nodes);
    ValueIds results;
    for (const ValueId output : block.outputs) results.push_back(Typed(output));
    return results;
  }

  int64_t KnownNumber(const Node& owner, ValueId typed) const {
    const std::optional<Tensor>& data = program_.values[typed].data;
    if (!data || data->type().elements() != 1) {
      BadInput("{}: a condition or trip count that is only known at run time is not supported",
               Describe(owner));
    }
    return data->ToInts()[0];
  }

  ValueIds EmitTakenBranch(const Node& node) {
    if (node.blocks.size() != 2 || !node.HasInput(0)) {
      BadInput("{} needs a condition and two branches", Describe(node));
    }
    return EmitBlock(node, node.blocks[KnownNumber(node, Typed(node.inputs[0])) != 0 ? 0 : 1], {});
  }

  // The body takes the trip's number, the condition and the carried values. It gives the condition,
  // the carried values, and values to stack over all trips.
  ValueIds Unroll(const Node& loop) {
    if (loop.blocks.size() != 1 || loop.inputs.size() < 2 ||
        loop.blocks[0].outputs.size() < loop.inputs.size() - 1) {
      BadInput("{} needs a body that gives a condition and each carried value", Describe(loop));
    }
    const auto scalar = [&](DType dtype, int64_t value) {
      return program_.AddConstant(loop.name, Tensor::FromInts({dtype, {}}, {&value, 1}));
    };
    ValueIds state;
    for (const ValueId input : loop.inputs) state.push_back(Typed(input));
    const int64_t trips = loop.HasInput(0) ? KnownNumber(loop, state[0]) : INT64_MAX;
    if (!loop.HasInput(1)) state[1] = scalar(DType::kBool, 1);
    const size_t kept = state.size() - 1;
    std::vector<ValueIds> stacks(loop.blocks[0].outputs.size() - kept);
    for (int64_t trip = 0; trip < trips && (!loop.HasInput(1) || KnownNumber(loop, state[1]) != 0);
         ++trip) {
      CountNode();
      state[0] = scalar(DType::kI64, trip);
      const ValueIds results = EmitBlock(loop, loop.blocks[0], state);
      std::copy_n(results.begin(), kept, state.begin() + 1);
      for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[kept + i]);
    }
    state.erase(state.begin(), state.begin() + 2);
    for (const ValueIds& stack : stacks) state.push_back(Stack(loop, stack));
    return state;
  }

  ValueId Stack(const Node& loop, const ValueIds& items) {
    const Node concat{.name = loop.name,
                      .op = "ConcatFromSequence",
                      .inputs = {program_.AddValue({.items = items})},
                      .attrs = {{"axis", 0}, {"new_axis", 1}}};
    return WithContext([&] { return Describe(loop); },
                       [&] { return emitter_.EmitWritten(concat)[0]; });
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
  int64_t node_count_ = 0;
};

}  // namespace

SpecializedProgram Specialize(const Program& source, const std::vector<BoundInput>& inputs,
                              const Evaluator& evaluate) {
  return Specializer(source, evaluate).Run(inputs);
}

}  // namespace costd
