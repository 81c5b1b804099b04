#include "runtime/compile/training.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "runtime/compile/bind.h"
#include "runtime/ir/order.h"

namespace costd {
namespace {

// As bitsandbytes does: with an f32 for each 256 elements, and not for a small tensor.
void StoreInBytes(Value& state) {
  constexpr int64_t kLeastElements = 4096;
  constexpr double kBits = 8 + 32.0 / 256;
  if (state.type.elements() >= kLeastElements)
    state.storage = {Quantization::Of(Format::kFp8), kBits};
}

class StepWriter {
 public:
  explicit StepWriter(Program& program) : program_(program) {
    for (const Node& node : program.nodes) node_names_.Claim(node.name);
    for (const ProgramInput& input : program.inputs) variable_names_.Claim(NameOf(input.value));
  }

  void Write(const TrainingOptions& options) {
    FindParameters();
    if (parameters_.empty()) BadInput("the model has no weights to train; leave --train out");
    const ValueId loss = Add("loss", "MeanLoss", LossTerms())[0];
    program_.outputs.insert(program_.outputs.begin(), {"loss", loss});
    ValueIds inputs = {loss, kNoValue};
    for (const Parameter& parameter : parameters_) inputs.push_back(parameter.value);
    const ValueIds gradients = Add("gradients", "Gradient", inputs, parameters_.size());
    if (options.optimizer == "none") {
      for (const ValueId id : gradients) program_.outputs.push_back({.value = id, .hidden = true});
    } else {
      Optimize(gradients, options);
    }
  }

 private:
  struct Parameter {
    ValueId value;
    // Of the node that first reads it.
    std::string scope;
  };

  std::string& NameOf(ValueId id) { return program_.values[id].name; }

  void FindParameters() {
    std::vector<bool> frozen = SteeringValues(program_);
    for (const Node& node : program_.nodes) {
      if (node.op == "Pow" && node.HasInput(1)) frozen[node.inputs[1]] = true;
    }
    std::vector<bool> seen(program_.values.size());
    for (const Node& node : program_.nodes) {
      for (const ValueId id : ValuesRead(node)) {
        if (id == kNoValue || seen[id]) continue;
        seen[id] = true;
        Value& value = program_.values[id];
        if (!value.constant || !IsFloat(value.type.dtype) || value.type.rank() == 0 ||
            value.variable == Variable::kOptimizerState || value.role != WeightRole::kWeight ||
            (frozen[id] && IsSmallConstant(value.type))) {
          continue;
        }
        value.variable = Variable::kParameter;
        // Weights of two branches may share a name.
        value.name = variable_names_.Claim(value.name);
        parameters_.push_back({id, node.scope});
      }
    }
  }

  // Takes the model's outputs off its list. If some are called a loss, only those count.
  ValueIds LossTerms() {
    ValueIds all;
    ValueIds named;
    std::erase_if(program_.outputs, [&](const ProgramOutput& output) {
      if (output.hidden) return false;
      all.push_back(output.value);
      if (Lowercase(output.name).find("loss") != std::string::npos) named.push_back(output.value);
      return true;
    });
    if (all.empty()) BadInput("the program has no output to make a loss of; leave --train out");
    return named.empty() ? all : named;
  }

  ValueIds Add(const std::string& name, std::string op, ValueIds inputs, size_t outputs = 1) {
    Node node{.name = node_names_.Claim(name), .op = std::move(op), .inputs = std::move(inputs)};
    while (node.outputs.size() < outputs) node.outputs.push_back(program_.AddValue(node.name, {}));
    return program_.nodes.emplace_back(std::move(node)).outputs;
  }

  ValueId State(const std::string& name, Shape shape) {
    return program_.AddValue({.name = variable_names_.Claim(name),
                              .type = {DType::kF32, std::move(shape)},
                              .constant = true,
                              .variable = Variable::kOptimizerState});
  }

  ValueId Number(double value) {
    return program_.AddConstant("constant", Tensor::Scalar(DType::kF32, value));
  }

  void Update(ValueId variable, ValueId value) {
    program_.outputs.push_back({.value = value, .hidden = true, .assigns = variable});
  }

  void Optimize(const ValueIds& gradients, const TrainingOptions& options) {
    std::string op = "SGD";
    std::vector<std::string> states;
    ValueIds scalars;
    if (options.optimizer == "momentum") {
      op = "Momentum";
      states = {"/velocity"};
    } else if (options.optimizer.starts_with("adamw")) {
      op = "AdamW";
      states = {"/moment1", "/moment2"};
      const ValueId taken = State("optimizer/steps", {});
      scalars = Add("optimizer/count", "Add", {taken, Number(1)});
      Update(taken, scalars[0]);
    }
    const ValueId rate = Number(options.learning_rate);
    for (size_t i = 0; const auto& [value, scope] : parameters_) {
      ValueIds carried = {value};
      for (const std::string& state : states) {
        carried.push_back(State(NameOf(value) + state, program_.type(value).shape));
        if (options.optimizer == "adamw8bit") StoreInBytes(program_.values[carried.back()]);
      }
      ValueIds inputs = carried;
      inputs.insert(inputs.begin() + 1, {gradients[i++], rate});
      inputs.insert(inputs.end(), scalars.begin(), scalars.end());
      const ValueIds results = Add(NameOf(value) + "/update", op, inputs, carried.size());
      program_.nodes.back().scope = scope;
      for (size_t at = 0; at < carried.size(); ++at) Update(carried[at], results[at]);
    }
  }

  Program& program_;
  std::vector<Parameter> parameters_;
  UniqueNames node_names_;
  UniqueNames variable_names_;
};

}  // namespace

void AddTrainingStep(Program& program, const TrainingOptions& options) {
  if (std::ranges::count(program.nodes, "Gradient", &Node::op) > 0) {
    program.notices.emplace_back("the program takes gradients already, and is run as written");
    return;
  }
  program.training_mode = true;
  StepWriter(program).Write(
      {options.optimizer.empty() ? program.default_optimizer : options.optimizer,
       options.learning_rate});
}

}  // namespace costd
