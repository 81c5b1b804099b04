#include "runtime/ops/unrolled_recurrence.h"

#include <algorithm>
#include <map>

#include "base/checked_math.h"
#include "base/text.h"
#include "runtime/ir/limits.h"

namespace costd {
namespace {

constexpr size_t kWeights = 1;
constexpr size_t kExtra = 4;
constexpr size_t kLengthsInput = 5;

class Unroller {
 public:
  Unroller(OpContext& op, std::vector<std::string> activations)
      : op_(op), activations_(std::move(activations)), hidden_(op.shape(kWeights)[0]) {}

  ValueIds Run() {
    const int64_t steps = op_.shape(0)[0];
    RequireFewNodes(CheckedMul(steps, kNodesInAStep),
                    ", with its recurrent layers unrolled for training");
    ValueIds states = {op_.input(2)};
    if (op_.has(3)) states.push_back(op_.input(3));
    ValueIds inputs;
    SplitSteps(op_.input(0), inputs);
    ValueIds results(steps);
    for (int64_t taken = 0; taken < steps; ++taken) {
      const int64_t time = op_.attrs().Flag("reverse") ? steps - 1 - taken : taken;
      const ValueIds next = Step(inputs[time], states);
      results[time] = op_.Emit(
          "Unsqueeze", {WhileRunning(time, next[0], op_.ScalarLike(next[0], 0))}, {{"axes", 0}});
      for (size_t i = 0; i < states.size(); ++i) states[i] = WhileRunning(time, next[i], states[i]);
    }
    states.insert(states.begin(), op_.Emit("Concat", results, {{"axis", 0}}));
    return states;
  }

 private:
  static constexpr int64_t kNodesInAStep = 20;

  ValueId Add(ValueId a, ValueId b) { return op_.Emit("Add", {a, b}); }
  ValueId Mul(ValueId a, ValueId b) { return op_.Emit("Mul", {a, b}); }
  ValueId Activate(size_t which, ValueId x) { return op_.Emit(activations_[which], {x}); }

  // In halves: the gradient of a slice is as large as what it was cut from.
  void SplitSteps(ValueId x, ValueIds& steps) {
    const int64_t count = op_.ShapeOf(x)[0];
    if (count == 1) {
      steps.push_back(op_.Emit("Squeeze", {x}, {{"axes", 0}}));
      return;
    }
    SplitSteps(op_.Slice(x, 0, 0, count / 2), steps);
    SplitSteps(op_.Slice(x, 0, count / 2, count), steps);
  }

  // Gates [first, first + count) of the last dim.
  ValueId Gates(ValueId all, int64_t first, int64_t count = 1) {
    return op_.Slice(all, -1, first * hidden_, (first + count) * hidden_);
  }

  ValueId WhileRunning(int64_t time, ValueId value, ValueId otherwise) {
    if (!op_.has(kLengthsInput)) return value;
    const ValueId lengths = op_.Reshape(op_.input(kLengthsInput), {-1, 1});
    return op_.Emit(
        "Where", {op_.WithNumber("Greater", lengths, static_cast<double>(time)), value, otherwise});
  }

  ValueIds Step(ValueId x, const ValueIds& states) {
    const std::string cell = op_.attrs().Text("cell", "");
    if (cell == "GRU") return {GruStep(x, states[0])};
    const ValueId sums = Add(x, op_.Emit("MatMul", {states[0], op_.input(kWeights)}));
    if (cell == "RNN") return {Activate(0, sums)};
    // The gates are input, output, forget and cell, and the first three may peep at the cell.
    const auto gate = [&](int64_t index, ValueId memory) {
      const ValueId sum = Gates(sums, index);
      return Activate(
          0, op_.has(kExtra) ? Add(sum, Mul(Gates(op_.input(kExtra), index), memory)) : sum);
    };
    const ValueId memory = Add(Mul(gate(2, states[1]), states[1]),
                               Mul(gate(0, states[1]), Activate(1, Gates(sums, 3))));
    return {Mul(gate(1, memory), Activate(2, memory)), memory};
  }

  ValueId GruStep(ValueId x, ValueId state) {
    const auto product = [&](ValueId left, int64_t first, int64_t count) {
      return op_.Emit("MatMul", {left, Gates(op_.input(kWeights), first, count)});
    };
    const ValueId gates = Activate(0, Add(Gates(x, 0, 2), product(state, 0, 2)));
    const bool linear_first = op_.attrs().Flag("linear_before_reset");
    ValueId carried = product(linear_first ? state : Mul(Gates(gates, 1), state), 2, 1);
    if (linear_first)
      carried = Mul(Gates(gates, 1), op_.has(kExtra) ? Add(carried, op_.input(kExtra)) : carried);
    const ValueId candidate = Activate(1, Add(Gates(x, 2), carried));
    return Add(candidate, Mul(Gates(gates, 0), op_.Emit("Sub", {state, candidate})));
  }

  OpContext& op_;
  std::vector<std::string> activations_;
  int64_t hidden_;
};

}  // namespace

ValueIds UnrollRecurrence(OpContext& op) {
  if (!op.differentiated() || op.attrs().Has("clip") || op.attrs().Has("input_forget") ||
      op.type(0).elements() == 0)
    return {};
  static const std::map<std::string, std::string> known = {
      {"relu", "Relu"}, {"sigmoid", "Sigmoid"}, {"tanh", "Tanh"}};
  std::vector<std::string> activations = Split(op.attrs().Text("activations", ""), ',');
  for (std::string& name : activations) {
    if (!known.contains(name)) return {};
    name = known.at(name);
  }
  return Unroller(op, std::move(activations)).Run();
}

}  // namespace costd
