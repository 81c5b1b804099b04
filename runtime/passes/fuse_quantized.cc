// A QDQ model wraps each f32 product in conversions, and means it to run on the integers.

#include <algorithm>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace costd {
namespace {

class QuantizedFuser {
 public:
  explicit QuantizedFuser(Program& program) : program_(program) {
    for (size_t i = 0; i < program.setup.size(); ++i) setup_[program.setup[i].output()] = i;
  }

  void Visit(Rewriter& graph, Node& product) {
    const bool convolution = product.op == "Conv";
    if (!convolution && product.op != "MatMul") return;
    Node* x = graph.Producer(product.inputs[0], "Dequantize");
    if (x == nullptr || SizeOf(graph.type(x->inputs[0]).dtype) != 1 ||
        !graph.IsConstant(x->inputs[1]) || graph.type(x->inputs[1]).rank() != 0 ||
        graph.type(x->inputs[2]).rank() != 0) {
      return;
    }
    const std::optional<Weights> weights = FindWeights(product.inputs[1], convolution);
    if (!weights) return;
    const Shape channels = {graph.type(weights->scale).elements()};
    const ValueId scale = graph.Derive(
        "Mul", {graph.DeriveReshaped(weights->scale, channels), x->inputs[1]}, channels);
    Node fused = product;
    fused.op = "Int8" + product.op;
    fused.inputs = {x->inputs[0], weights->integers,
                    product.HasInput(2) ? product.inputs[2] : kNoValue, x->inputs[2], scale};
    const bool alone = graph.SoleUser(x->output()) != nullptr;
    graph.Replace(alone ? Nodes{x, &product} : Nodes{&product}, std::move(fused));
  }

 private:
  struct Weights {
    ValueId integers;
    ValueId scale;
  };

  std::optional<Node> SetupNode(ValueId id, std::string_view op) const {
    const auto index = setup_.find(id);
    if (index == setup_.end() || program_.setup[index->second].op != op) return std::nullopt;
    return program_.setup[index->second];
  }

  // Constant i8 weights with a zero point of 0, and at most one scale for each channel or column.
  std::optional<Weights> FindWeights(ValueId id, bool convolution) {
    if (!convolution && program_.type(id).rank() != 2) return std::nullopt;
    std::optional<Node> transpose = convolution ? std::nullopt : SetupNode(id, "Transpose");
    const std::optional<Node> source =
        SetupNode(transpose ? transpose->inputs[0] : id, "Dequantize");
    if (!source || program_.type(source->inputs[0]).dtype != DType::kI8) return std::nullopt;
    const TensorType& scale = program_.type(source->inputs[1]);
    const std::optional<Tensor>& zero = program_.values[source->inputs[2]].data;
    const size_t axis = convolution || transpose ? 0 : 1;
    if (!zero || std::ranges::any_of(zero->bytes(), [](char byte) { return byte != 0; }) ||
        (scale.rank() > 0 && scale.shape[axis] != scale.elements())) {
      return std::nullopt;
    }
    if (!transpose) return Weights{source->inputs[0], source->inputs[1]};
    transpose->inputs = {source->inputs[0]};
    transpose->outputs = {program_.AddValue({.name = transpose->name,
                                             .type = {DType::kI8, program_.type(id).shape},
                                             .constant = true})};
    return Weights{program_.setup.emplace_back(std::move(*transpose)).output(), source->inputs[1]};
  }

  Program& program_;
  std::unordered_map<ValueId, size_t> setup_;
};

}  // namespace

void FuseQuantized(Program& program) {
  QuantizedFuser fuser(program);
  Rewriter::Apply(program, [&](Rewriter& graph, Node& node) { fuser.Visit(graph, node); });
  RemoveDeadCode(program);
}

}  // namespace costd
