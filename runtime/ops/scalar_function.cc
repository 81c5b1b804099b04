#include "runtime/ops/scalar_function.h"

#include <cmath>

#include "runtime/ops/registry.h"

namespace costd {
namespace {

ScalarFunction ChoosePower(double exponent) {
  if (exponent == 2) return {"Square"};
  if (exponent == 3) return {"Cube"};
  if (exponent == 0.5) return {"Sqrt"};
  if (exponent == -1) return {"Reciprocal"};
  return {"Pow", exponent};
}

}  // namespace

ScalarFunction ScalarFunctionOf(const std::string& op, const Attributes& attrs) {
  if (op == "Scale") return {op, attrs.Float("factor")};
  if (op == "Pow" && attrs.Has("exponent")) return ChoosePower(attrs.Float("exponent"));
  if (op == "Gelu") return {attrs.Text("approximate", "") == "tanh" ? "GeluTanh" : "Gelu"};
  if (op == "Mod") return {attrs.Flag("fmod") ? "Fmod" : "Mod"};
  if (op == "BitShift") return {attrs.Text("direction", "") == "LEFT" ? "ShiftLeft" : "ShiftRight"};
  if (op == "BitwiseAnd" || op == "BitwiseOr" || op == "BitwiseXor") {
    return {op.substr(std::string_view("Bitwise").size())};
  }
  if (op == "IsInf") {
    return {op, attrs.Flag("detect_negative") ? -INFINITY : NAN,
            attrs.Flag("detect_positive") ? INFINITY : NAN};
  }
  // The rest take their attributes in the order of the op's definition.
  const std::vector<AttributeDef>& defined = GetOp(op).attributes;
  const auto parameter = [&](size_t index) {
    return index < defined.size() ? attrs.Float(defined[index].name) : 0;
  };
  return {op, parameter(0), parameter(1)};
}

}  // namespace costd
