#include "runtime/compile/trips.h"

#include <algorithm>

#include "runtime/ops/op_context.h"

namespace costd {
namespace {

Ints OnePerValue(const Node& scan, std::string_view attribute, size_t count) {
  Ints values = scan.attrs.IntList(attribute, Ints(count, 0));
  if (values.size() != count) BadInput("{} needs {} entries", attribute, count);
  return values;
}

}  // namespace

Trips::Trips(GraphWalker& walker, const Node& loop)
    : walker_(&walker), loop_(&loop), is_scan_(loop.op == "Scan") {
  const auto start = [&] {
    if (loop.blocks.size() != 1) BadInput("it needs a body");
    const ValueIds inputs = walker.Typed(loop.inputs);
    is_scan_ ? StartScan(inputs) : StartLoop(inputs);
    if (loop.blocks[0].outputs.size() < state_.size() || std::ranges::count(state_, kNoValue) > 0) {
      BadInput("each carried value needs an input, and an output of the body");
    }
    stacked_.resize(loop.blocks[0].outputs.size() - state_.size());
    const Ints axes = OnePerValue(loop, "scan_output_axes", stacked_.size());
    const Ints directions = OnePerValue(loop, "scan_output_directions", stacked_.size());
    for (size_t i = 0; i < stacked_.size(); ++i) stacked_[i] = {axes[i], directions[i] != 0};
  };
  WithContext([&] { return Describe(loop); }, start);
}

void Trips::StartLoop(const ValueIds& inputs) {
  if (inputs.size() < 2)
    BadInput("it needs a trip count and a condition, though they may be empty");
  limit_ = inputs[0];
  conditional_ = inputs[1] != kNoValue;
  state_.assign(inputs.begin() + 1, inputs.end());
  if (!conditional_) state_[0] = Scalar(DType::kBool, 1);
}

void Trips::StartScan(const ValueIds& inputs) {
  const int64_t count = loop_->attrs.Int("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs) || std::ranges::count(inputs, kNoValue) > 0) {
    BadInput("num_scan_inputs is {}, which does not fit its inputs", count);
  }
  state_.assign(inputs.begin(), inputs.end() - count);
  const Ints axes = OnePerValue(*loop_, "scan_input_axes", count);
  const Ints directions = OnePerValue(*loop_, "scan_input_directions", count);
  int64_t length = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const ValueId input = inputs[state_.size() + i];
    const TensorType& type = walker_->program().type(input);
    scanned_.push_back({NormalizeAxis(axes[i], type.rank()), directions[i] != 0, {input}});
    const int64_t size = type.shape[scanned_.back().axis];
    if (i > 0 && size != length) BadInput("it scans lengths of {} and {} at once", length, size);
    length = size;
  }
  limit_ = Scalar(DType::kI64, length);
}

void Trips::Take() {
  ValueIds slices;
  for (const auto& [axis, backwards, values] : scanned_) {
    const ValueId index = Scalar(DType::kI64, backwards ? -1 - taken_ : taken_);
    slices.push_back(walker_->EmitFor(*loop_, "Gather", {values[0], index}, {{"axis", axis}}));
  }
  Keep(WalkBody(Scalar(DType::kI64, taken_), state_, slices));
}

bool Trips::TakeTypical() {
  const Program& program = walker_->program();
  const auto is_sequence = [&](ValueId id) { return program.values[id].items.has_value(); };
  if (std::ranges::any_of(state_, is_sequence)) return false;
  ValueIds before;
  for (const ValueId id : state_) before.push_back(Opaque(program.type(id)));
  if (!is_scan_) before[0] = state_[0];
  ValueIds slices;
  for (const Along& scanned : scanned_) slices.push_back(Opaque(SliceType(scanned)));
  Keep(WalkBody(Opaque({DType::kI64, {}}), before, slices));
  if (!typed_ || std::ranges::any_of(state_, is_sequence)) return false;
  if (conditional_) {
    const Tensor* condition = walker_->emitter().Known(state_[0]);
    if (condition == nullptr || condition->ToInts() != Ints{1}) return false;
  }
  const auto type = [&](ValueId id) -> const TensorType& { return program.type(id); };
  return std::ranges::equal(before, state_, {}, type, type);
}

void Trips::SkipTo(int64_t count) {
  taken_ = count;
  skipped_ = true;
}

ValueIds Trips::StackedItems() const {
  ValueIds items;
  for (const Along& stacked : stacked_) {
    items.insert(items.end(), stacked.values.begin(), stacked.values.end());
  }
  return items;
}

void Trips::LearnStackedTypes() {
  if (stacked_.empty()) return;
  ValueIds slices;
  for (const Along& scanned : scanned_) slices.push_back(Zeros(SliceType(scanned)));
  const ValueIds state = state_;
  Keep(WalkBody(Scalar(DType::kI64, 0), state, slices));
  state_ = state;
  taken_ = 0;
}

ValueIds Trips::Finish() {
  ValueIds outputs(state_.begin() + (is_scan_ ? 0 : 1), state_.end());
  for (const Along& stacked : stacked_) outputs.push_back(Stack(stacked));
  return outputs;
}

ValueId Trips::Scalar(DType dtype, int64_t value) const {
  return walker_->program().AddConstant(loop_->name, Tensor::FromInts({dtype, {}}, {&value, 1}));
}

ValueId Trips::Zeros(const TensorType& type) const {
  return walker_->EmitFor(*loop_, "Expand", {Scalar(type.dtype, 0)}, {{"shape", type.shape}});
}

ValueId Trips::Opaque(const TensorType& type) const {
  return walker_->program().AddValue(loop_->name, type);
}

TensorType Trips::SliceType(const Along& scanned) const {
  TensorType type = walker_->program().type(scanned.values[0]);
  type.shape.erase(type.shape.begin() + scanned.axis);
  return type;
}

ValueIds Trips::WalkBody(ValueId trip_number, ValueIds state, const ValueIds& slices) const {
  if (!is_scan_) state.insert(state.begin(), trip_number);
  state.insert(state.end(), slices.begin(), slices.end());
  return walker_->WalkBlock(*loop_, loop_->blocks[0], state);
}

void Trips::Keep(const ValueIds& results) {
  typed_ = typed_ && std::ranges::count(results, kUntyped) == 0;
  std::copy_n(results.begin(), state_.size(), state_.begin());
  for (size_t i = 0; i < stacked_.size(); ++i) {
    stacked_[i].values.push_back(results[state_.size() + i]);
  }
  ++taken_;
}

ValueId Trips::Stack(const Along& stacked) const {
  ValueIds items = stacked.values;
  if (std::ranges::count(items, kUntyped) > 0) return kUntyped;
  if (skipped_ || taken_ == 0) {
    TensorType type = walker_->program().type(items.back());
    type.shape.insert(type.shape.begin() + NormalizeAxis(stacked.axis, type.rank() + 1), taken_);
    return skipped_ ? Opaque(type) : Zeros(type);
  }
  if (stacked.backwards) std::ranges::reverse(items);
  return walker_->EmitFor(*loop_, "ConcatFromSequence",
                          {walker_->emitter().Sequence(loop_->name, std::move(items))},
                          {{"axis", stacked.axis}, {"new_axis", 1}});
}

}  // namespace costd
