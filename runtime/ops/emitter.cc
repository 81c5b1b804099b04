#include "runtime/ops/emitter.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/hash.h"
#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

// Larger constants are left to set-up nodes, so that compiling stays quick and small.
constexpr int64_t kMaxFoldedElements = 4096;
// Past this, only what is as small as a shape is folded.
constexpr int64_t kMaxFoldedBytes = 256 << 20;
constexpr int64_t kMaxSequenceItems = 100'000'000;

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

void RefuseNarrowOperands(const Program& program, const OpDef& def, const Node& node) {
  if (def.view || def.name == "NarrowCast" || def.name == "BitCast") return;
  for (size_t i = def.name == "Gather" ? 1 : 0; i < node.inputs.size(); ++i) {
    if (node.HasInput(i) && IsNarrow(program.type(node.inputs[i]).dtype))
      BadInput("{} is not supported in {}; add a Cast", def.name,
               Name(program.type(node.inputs[i]).dtype));
  }
}

void CompleteAttributes(const OpDef& def, Attributes& attrs) {
  for (const auto& [name, value] : attrs.entries()) {
    if (!def.internal && std::ranges::count(def.attributes, name, &AttributeDef::name) == 0 &&
        std::ranges::count(def.static_inputs, name, &StaticInput::attribute) == 0) {
      BadInput("the attribute '{}' is not supported", name);
    }
  }
  for (const auto& [name, fallback] : def.attributes) {
    if (fallback && !attrs.Has(name)) attrs.Set(name, *fallback);
  }
}

[[noreturn]] void RefuseToDecide() {
  Fail(ErrorKind::kInternal, "data decides a shape in a program that is already typed");
}

}  // namespace

Tensor NoDecisions::Decide(ValueId /*id*/, Decision /*decision*/) { RefuseToDecide(); }
ValueId NoDecisions::Trim(ValueId /*padded*/, int64_t /*axis*/, ValueId /*count*/) {
  RefuseToDecide();
}

ValueIds Emitter::EmitWritten(Node node) {
  origin_.name = node.name;
  origin_.op = node.op;
  const OpDef& def = GetOp(node.op);
  origin_.phase = def.optimizer ? Phase::kUpdate : phase_;
  counts_products_only_ = def.counts_products_only;
  return EmitPiece(std::move(node));
}

void Emitter::StartBackward(const Origin& forward) {
  origin_ = {.name = forward.name + std::string(kBackwardSuffix),
             .op = forward.op + "Grad",
             .phase = Phase::kBackward};
  counts_products_only_ = false;
}

ValueIds Emitter::EmitPiece(Node node) {
  const OpDef& def = GetOp(node.op);
  DropTrailingGaps(node.inputs);
  DropTrailingGaps(node.outputs);
  CheckOperands(program_, def, node);
  CompleteAttributes(def, node.attrs);
  BindStaticInputs(def, node);

  OpContext context(*this, node);
  if (def.expand && def.name != kept_op_) {
    if (ValueIds results = def.expand(context); !results.empty()) return results;
  }
  RefuseNarrowOperands(program_, def, node);
  if (node.name.empty()) node.name = origin_.name;
  node.outputs.clear();
  def.infer(context);
  for (const StaticInput& input : def.static_inputs) {
    if (node.HasInput(input.index)) node.inputs[input.index] = kNoValue;
  }
  DropTrailingGaps(node.inputs);

  Work work = def.work ? def.work(context) : Work{};
  if (counts_products_only_ && !def.internal) work.flops = CheckedMul(2, work.macs);
  total_work_ += work;
  node.origins.push_back({origin_.name, origin_.op, work, origin_.phase});

  oracle_.Observe(def, node);
  ValueIds outputs = node.outputs;
  if (!TryToFold(def, node)) program_.nodes.push_back(std::move(node));
  return outputs;
}

ValueId Emitter::Sequence(std::string name, ValueIds items) {
  sequence_items_ += std::ssize(items);
  if (sequence_items_ > kMaxSequenceItems) {
    Fail(ErrorKind::kTooLarge, "the graph's sequences hold over {} items in all",
         kMaxSequenceItems);
  }
  return program_.AddValue({.name = std::move(name), .items = std::move(items)});
}

void Emitter::Know(ValueId id, const Tensor& data) {
  if (data.type().elements() <= kMaxFoldedElements) known_.emplace(id, data);
}

const Tensor* Emitter::Known(ValueId id) const {
  if (const Tensor* data = FixedData(program_.values[id])) return data;
  const auto entry = known_.find(id);
  return entry == known_.end() ? nullptr : &entry->second;
}

Tensor Emitter::Decide(ValueId id, Decision decision) {
  const Value& value = program_.values[id];
  if (value.items) BadInput("'{}' is a sequence; it must be a tensor", value.name);
  if (value.type.elements() == 0) return Tensor(value.type);
  if (!value.constant) decided_.push_back(id);
  if (const Tensor* known = Known(id)) return *known;
  return oracle_.Decide(id, decision);
}

void Emitter::Update(ValueId variable, ValueId value) {
  const Value& target = program_.values[variable];
  if (program_.values[value].items || program_.type(value) != target.type) {
    BadInput("the variable '{}' is {}, but its update is {}", target.name, ToString(target.type),
             program_.values[value].items ? "a sequence" : ToString(program_.type(value)));
  }
  if (value != variable) updates_[variable] = value;
}

int64_t Emitter::NextRandomKey(double seed) {
  return static_cast<int64_t>(
      SeedFrom(fmt::format("{} {} {}", seed, random_keys_[origin_.name]++, origin_.name)));
}

void Emitter::BindStaticInputs(const OpDef& def, Node& node) {
  for (const auto& [index, attribute] : def.static_inputs) {
    if (!node.HasInput(index)) continue;
    const Tensor data = Decide(node.inputs[index], Decision::kShape);
    node.attrs.Set(attribute, IsFloat(data.type().dtype) ? Attribute(data.ToDoubles())
                                                         : Attribute(data.ToInts()));
  }
}

bool Emitter::TryToFold(const OpDef& def, const Node& node) {
  if (def.heavy || def.random || def.opaque) return false;
  const int64_t most = folded_bytes_ < kMaxFoldedBytes ? kMaxFoldedElements : kMaxRank;
  for (const ValueId output : node.outputs) {
    if (program_.type(output).elements() > most) return false;
  }
  const auto is_known = [&](ValueId id) { return id == kNoValue || Known(id) != nullptr; };
  if (!std::ranges::all_of(node.inputs, is_known)) return false;
  NodeInputs inputs;
  bool constant = true;
  for (const ValueId input : node.inputs) {
    inputs.push_back(input == kNoValue ? nullptr : Known(input));
    if (input == kNoValue) continue;
    if (program_.type(input).elements() > most * most) return false;
    constant = constant && program_.values[input].constant;
  }
  std::vector<Tensor> results = evaluate_(program_, node, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    Value& value = program_.values[node.outputs[i]];
    folded_bytes_ += value.type.bytes();
    value.constant = constant;
    if (constant) {
      value.data = std::move(results[i]);
    } else {
      known_.emplace(node.outputs[i], std::move(results[i]));
    }
  }
  return constant;
}

}  // namespace costd
