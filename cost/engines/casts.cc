#include "cost/engines/casts.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/work.h"
#include "cost/engines/rewriting.h"

namespace costd {
namespace {

// Gradient rules want operands of one dtype, so every change of dtype is a Cast until they have
// run. These marks are for one that its reader does itself, and for one that was done on loading.
constexpr std::string_view kByReaderMark = "by_reader";
constexpr std::string_view kOnLoadingMark = "on_loading";

class Caster {
 public:
  Caster(Program& program, DType low, bool converts)
      : program_(program), low_(low), converts_(converts), is_loaded_(program.values.size(), true) {
    for (const Node& node : program.nodes) {
      for (const ValueId id : node.outputs) is_loaded_[id] = false;
    }
  }

  void Run(const std::function<CastRule(const Node&)>& rule) {
    std::vector<DType> before;
    for (const ProgramOutput& output : program_.outputs)
      before.push_back(program_.type(output.value).dtype);
    for (Node& node : std::exchange(program_.nodes, {})) {
      Checkpoint();
      Retype(node, rule(node));
      program_.nodes.push_back(std::move(node));
    }
    if (!program_.differentiated || program_.nodes.empty()) return;
    // The nodes after the gradient have yet to be typed, and expect these as they were.
    const Node last = program_.nodes.back();
    for (size_t i = 0; ProgramOutput& output : program_.outputs)
      output.value = CastTo(last, output.value, before[i++], kByReaderMark);
  }

 private:
  bool IsRetyped(ValueId id) const {
    return id != kNoValue &&
           (program_.type(id).dtype == DType::kF32 || program_.type(id).dtype == low_);
  }
  bool IsLoadedLow(ValueId id) const { return converts_ && is_loaded_[id]; }
  DType HeldAs(ValueId id) const { return IsLoadedLow(id) ? low_ : program_.type(id).dtype; }

  DType Promoted(std::span<const ValueId> inputs) const {
    // A number does not widen a tensor.
    std::pair<bool, bool> widest{false, false};
    bool any = false;
    for (const ValueId id : inputs) {
      if (!IsRetyped(id)) continue;
      any = true;
      widest = std::max(widest, {program_.type(id).rank() > 0, HeldAs(id) == DType::kF32});
    }
    return (any ? widest.second : !converts_) ? DType::kF32 : low_;
  }

  // An empty mark is for a kernel of its own.
  ValueId CastTo(const Node& served, ValueId id, DType dtype, std::string_view mark) {
    if (program_.type(id).dtype == dtype) return id;
    if (const auto made = kernels_.find({id, dtype}); made != kernels_.end()) return made->second;
    const ValueId cast =
        program_.AddValue(program_.values[id].name, {dtype, program_.type(id).shape});
    is_loaded_.resize(program_.values.size());
    Node& node = program_.nodes.emplace_back(ServingNode(served, "Cast", "/cast", id, cast));
    if (mark.empty()) return kernels_[{id, dtype}] = cast;
    node.attrs.Set(mark, 1);
    return cast;
  }

  ValueId Operand(const Node& node, ValueId id, DType dtype, bool by_reader) {
    if (IsLoadedLow(id)) {
      const Value& value = program_.values[id];
      const bool trains =
          value.variable == Variable::kParameter && value.role != WeightRole::kFrozen;
      id = CastTo(node, id, low_, trains ? "" : kOnLoadingMark);
    }
    return CastTo(node, id, dtype, by_reader || program_.type(id).rank() == 0 ? kByReaderMark : "");
  }

  void Retype(Node& node, CastRule rule) {
    if (node.attrs.Has(kInF32Mark)) rule = CastRule::kWiden;
    if (node.attrs.Has(kInModelDTypeMark) && converts_) rule = CastRule::kLower;
    // What a gradient is asked for keeps its type.
    if (node.op == "Tap") rule = CastRule::kWidenResult;
    // A batch norm's statistics and a bias have no say in the dtype.
    const bool trains_norm = node.op == "TrainingBatchNorm";
    const bool is_bias = node.attrs.Has(kBiasMark);
    const size_t deciding =
        trains_norm || is_bias || node.op == "BatchNormalization" ? 1 : node.inputs.size();
    const DType dtype = rule == CastRule::kPromote
                            ? Promoted(std::span(node.inputs).first(deciding))
                        : rule == CastRule::kLower ? low_
                                                   : DType::kF32;
    const bool by_reader =
        !is_bias && (rule == CastRule::kPromote || rule == CastRule::kWidenResult);
    const bool was_cast =
        node.op == "Cast" && IsRetyped(node.inputs[0]) && IsRetyped(node.output());
    for (ValueId& id : std::span(node.inputs).first(trains_norm ? 1 : node.inputs.size())) {
      if (IsRetyped(id)) id = Operand(node, id, dtype, by_reader);
    }
    // One that the file has between its own halves and f32.
    if (was_cast) node.attrs.Set(kByReaderMark, 1);
    for (const ValueId id : std::span(node.outputs).first(trains_norm ? 1 : node.outputs.size())) {
      if (IsRetyped(id)) program_.values[id].type.dtype = dtype;
    }
  }

  Program& program_;
  DType low_;
  bool converts_;
  // A weight or an input, which no node computes.
  std::vector<bool> is_loaded_;
  std::map<std::pair<ValueId, DType>, ValueId> kernels_;
};

}  // namespace

void Autocast(Program& program, DType low, const std::function<CastRule(const Node&)>& rule) {
  Caster(program, low, /*converts=*/false).Run(rule);
}

void Convert(Program& program, DType low) {
  Caster(program, low, /*converts=*/true).Run([](const Node&) { return CastRule::kPromote; });
}

void RemoveFreeCasts(Program& program) {
  std::unordered_map<ValueId, ValueId> sources;
  const auto update = [&](ValueId& id) {
    if (const auto source = sources.find(id); source != sources.end()) id = source->second;
  };
  for (Node& node : std::exchange(program.nodes, {})) {
    std::ranges::for_each(node.inputs, update);
    if (node.attrs.Has(kOnLoadingMark))
      program.values[node.inputs[0]].type.dtype = program.type(node.output()).dtype;
    if (node.attrs.Has(kByReaderMark) || node.attrs.Has(kOnLoadingMark)) {
      sources[node.output()] = node.inputs[0];
    } else {
      program.nodes.push_back(std::move(node));
    }
  }
  for (ProgramOutput& output : program.outputs) update(output.value);
  // What a converted weight is made of is converted too.
  for (const Node& node : std::views::reverse(program.setup)) {
    const DType dtype = program.type(node.output()).dtype;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && IsHalf(dtype) && program.type(id).dtype == DType::kF32)
        program.values[id].type.dtype = dtype;
    }
  }
}

}  // namespace costd
