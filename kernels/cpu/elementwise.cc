#include <cmath>

#include "kernels/cpu/elementwise_loop.h"
#include "kernels/cpu/kernels.h"
#include "runtime/ops/registry.h"

namespace costd::cpu {
namespace {

struct RowChoice {
  std::string name;
  RowParameters parameters;
};

RowChoice ChoosePower(double exponent) {
  if (exponent == 2) return {"Square"};
  if (exponent == 3) return {"Cube"};
  if (exponent == 0.5) return {"Sqrt"};
  if (exponent == -1) return {"Reciprocal"};
  return {"Pow", {exponent}};
}

RowChoice ChooseRow(const Node& node) {
  const std::string& op = node.op;
  const Attributes& attrs = node.attrs;
  if (op == "Pow" && attrs.Has("exponent")) return ChoosePower(attrs.Float("exponent"));
  if (op == "Gelu") return {attrs.Text("approximate", "") == "tanh" ? "GeluTanh" : "Gelu"};
  if (op == "Mod") return {attrs.Flag("fmod") ? "Fmod" : "Mod"};
  if (op == "BitShift") return {attrs.Text("direction", "") == "LEFT" ? "ShiftLeft" : "ShiftRight"};
  if (op == "BitwiseAnd" || op == "BitwiseOr" || op == "BitwiseXor") {
    return {op.substr(std::string_view("Bitwise").size())};
  }
  if (op == "IsInf") {
    return {op,
            {attrs.Flag("detect_negative") ? -INFINITY : NAN,
             attrs.Flag("detect_positive") ? INFINITY : NAN}};
  }
  // The rest take their attributes in the order of the op's definition.
  const std::vector<AttributeDef>& defined = GetOp(op).attributes;
  const auto parameter = [&](size_t index) {
    return index < defined.size() ? attrs.Float(defined[index].name) : 0;
  };
  return {op, {parameter(0), parameter(1)}};
}

// Only Pow mixes types, and only Where starts with a condition.
DType OperandComputeType(const NodeView& op) {
  const DType first = ComputeType(op.in(op.node.op == "Where" ? 1 : 0).type.dtype);
  const DType last = op.in(op.node.inputs.size() - 1).type.dtype;
  return !IsFloat(first) && IsFloat(last) ? DType::kF64 : first;
}

}  // namespace

KernelPtr MakeElementwise(const NodeView& op) {
  const DType computed = OperandComputeType(op);
  const TensorType& result = op.out().type;
  std::vector<ElementwiseLoop::Operand> inputs;
  for (size_t i = 0; i < op.node.inputs.size(); ++i) {
    const Value& input = op.in(i);
    inputs.push_back({input.type.dtype, input.type.dtype == DType::kBool ? DType::kBool : computed,
                      BroadcastStrides(input.type.shape, input.strides, result.shape)});
  }
  const ElementwiseLoop::Operand output = {
      result.dtype, result.dtype == DType::kBool ? DType::kBool : computed, op.out().strides};

  Row row = nullptr;
  RowChoice choice;
  if (op.node.op != "Cast") {
    choice = ChooseRow(op.node);
    row = (inputs.size() == 1 ? FindUnaryRow : FindBinaryRow)(choice.name, computed);
    if (row == nullptr) return nullptr;
  }
  return KernelFrom(
      row != nullptr ? SimdImpl() : "convert",
      [loop = ElementwiseLoop(result.shape, output, inputs, row, choice.parameters)](
          const KernelBuffers& buffers) { loop.Run(buffers.outputs[0], buffers.inputs); });
}

}  // namespace costd::cpu
