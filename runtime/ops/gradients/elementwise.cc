#include <algorithm>
#include <iterator>
#include <numbers>

#include "runtime/ops/gradients/backward.h"

namespace costd {
namespace {

// A function of one number, from its slope.
GradientRule Slope(ValueId (*slope)(Backward&)) {
  return OfFirst([slope](Backward& op) { return op.Mul(op.dy(), slope(op)); });
}

GradientRule InverseSlope(ValueId (*inverse)(Backward&)) {
  return OfFirst([inverse](Backward& op) { return op.Div(op.dy(), inverse(op)); });
}

// Where the result is enough, the input need not be kept, and the op can be fused.
GradientRule Activation(bool from_result) {
  return OfFirst([from_result](Backward& op) {
    Attributes attrs = op.attrs();
    attrs.Set("activation", op.node().op);
    const DType dtype = op.dtype(0) == DType::kF64 ? DType::kF32 : op.dtype(0);
    const ValueId kept = op.Cast(from_result ? op.y() : op.x(), dtype);
    return op.Cast(op.Emit("ActivationGrad", {kept, op.Cast(op.dy(), dtype)}, attrs), op.dtype(0));
  });
}

ValueId Square(Backward& op, ValueId x) { return op.Mul(x, x); }
ValueId OnePlusSquare(Backward& op, ValueId x) { return op.WithNumber("Add", Square(op, x), 1); }
ValueId OneMinusSquare(Backward& op) { return op.Emit("Sub", {op.Number(1), Square(op, op.x())}); }
ValueId Root(Backward& op, ValueId x) { return op.Emit("Sqrt", {x}); }
ValueId Negated(Backward& op, ValueId x) { return op.Emit("Neg", {x}); }

ValueId IfPositive(Backward& op, double slope, ValueId otherwise) {
  return op.Emit("Where", {op.WithNumber("Greater", op.x(), 0), op.Number(slope), otherwise});
}

ValueId Power(Backward& op, size_t index) {
  if (op.attrs().Has("exponent")) {
    const double exponent = op.attrs().Float("exponent");
    if (exponent == 0) return kNoValue;
    const ValueId lower = exponent == 2 ? op.x() : op.WithNumber("Pow", op.x(), exponent - 1);
    return op.Mul(op.WithNumber("Mul", op.dy(), exponent), lower);
  }
  if (index == 1) {
    const ValueId slope = op.Mul(op.y(), op.Emit("Log", {op.x()}));
    return op.Cast(op.Only(op.WithNumber("Greater", op.x(), 0), op.Mul(op.dy(), slope)),
                   op.dtype(1));
  }
  const ValueId exponent = op.Cast(op.input(1), op.dtype(0));
  const ValueId lower = op.Emit("Pow", {op.x(), op.WithNumber("Sub", exponent, 1)});
  const ValueId is_flat = op.WithNumber("Equal", exponent, 0);
  return op.Only(op.Emit("Not", {is_flat}), op.Mul(op.dy(), op.Mul(exponent, lower)));
}

// Operands that tie share the gradient.
ValueId ChosenOperand(Backward& op, size_t index) {
  const ValueId tied = op.Emit("Equal", {op.input(0), op.input(1)});
  const ValueId share = op.Emit("Where", {tied, op.WithNumber("Mul", op.dy(), 0.5), op.dy()});
  return op.Only(op.Emit("Equal", {op.input(index), op.y()}), share);
}

ValueId Quotient(Backward& op, size_t index) {
  if (index == 0) return op.Div(op.dy(), op.input(1));
  return op.Div(Negated(op, op.SumTo(op.Mul(op.dy(), op.y()), op.shape(1))), op.input(1));
}

ValueId Remainder(Backward& op, size_t index) {
  if (index == 0) return op.dy();
  return op.Mul(op.dy(), op.Div(op.Emit("Sub", {op.y(), op.x()}), op.input(1)));
}

ValueId Selection(Backward& op, size_t index) {
  return op.Emit("Where", {op.input(0), index == 1 ? op.dy() : op.Number(0),
                           index == 2 ? op.dy() : op.Number(0)});
}

ValueId ParametricRelu(Backward& op, size_t index) {
  if (index == 0) return op.Mul(op.dy(), IfPositive(op, 1, op.input(1)));
  return op.Mul(op.dy(), op.WithNumber("Min", op.x(), 0));
}

GradientRules ArithmeticRules() {
  return {
      {"Add", PerInput([](Backward& op, size_t) { return op.dy(); })},
      {"Sub", PerInput([](Backward& op, size_t index) {
         return index == 0 ? op.dy() : Negated(op, op.SumTo(op.dy(), op.shape(1)));
       })},
      {"Mul",
       PerInput([](Backward& op, size_t index) { return op.Mul(op.dy(), op.input(1 - index)); })},
      {"Div", PerInput(Quotient)},
      {"Mod", PerInput(Remainder)},
      {"Pow", PerInput(Power)},
      {"Max", PerInput(ChosenOperand)},
      {"Min", PerInput(ChosenOperand)},
      {"Where", PerInput(Selection)},
      {"PRelu", PerInput(ParametricRelu)},
      {"Neg", OfFirst([](Backward& op) { return Negated(op, op.dy()); })},
      {"Cast", OfFirst([](Backward& op) { return op.Cast(op.dy(), op.dtype(0)); })},
      {"DropElements", OfFirst([](Backward& op) {
         return op.Emit("DropElements", {op.dy(), op.input(1)}, op.attrs());
       })},
  };
}

GradientRules FunctionRules() {
  using Op = Backward&;
  return {
      {"Abs", Slope([](Op op) { return op.Emit("Sign", {op.x()}); })},
      {"Acos", InverseSlope([](Op op) { return Negated(op, Root(op, OneMinusSquare(op))); })},
      {"Acosh", InverseSlope([](Op op) { return Root(op, Negated(op, OneMinusSquare(op))); })},
      {"Asin", InverseSlope([](Op op) { return Root(op, OneMinusSquare(op)); })},
      {"Asinh", InverseSlope([](Op op) { return Root(op, OnePlusSquare(op, op.x())); })},
      {"Atan", InverseSlope([](Op op) { return OnePlusSquare(op, op.x()); })},
      {"Atanh", InverseSlope(OneMinusSquare)},
      {"Cos", Slope([](Op op) { return Negated(op, op.Emit("Sin", {op.x()})); })},
      {"Cosh", Slope([](Op op) { return op.Emit("Sinh", {op.x()}); })},
      {"Erf", Slope([](Op op) {
         return op.WithNumber("Mul", op.Emit("Exp", {Negated(op, Square(op, op.x()))}),
                              2 * std::numbers::inv_sqrtpi);
       })},
      {"Exp", Slope([](Op op) { return op.y(); })},
      {"Expm1", Slope([](Op op) { return op.WithNumber("Add", op.y(), 1); })},
      {"Log", InverseSlope([](Op op) { return op.x(); })},
      {"Log1p", InverseSlope([](Op op) { return op.WithNumber("Add", op.x(), 1); })},
      {"Reciprocal", Slope([](Op op) { return Negated(op, Square(op, op.y())); })},
      {"Sin", Slope([](Op op) { return op.Emit("Cos", {op.x()}); })},
      {"Sinh", Slope([](Op op) { return op.Emit("Cosh", {op.x()}); })},
      {"Sqrt", InverseSlope([](Op op) { return op.WithNumber("Mul", op.y(), 2); })},
      {"Tan", Slope([](Op op) { return OnePlusSquare(op, op.y()); })},
      {"Softsign", InverseSlope([](Op op) {
         return Square(op, op.WithNumber("Add", op.Emit("Abs", {op.x()}), 1));
       })},
      {"Celu", Slope([](Op op) {
         return IfPositive(
             op, 1,
             op.WithNumber("Add", op.WithNumber("Div", op.y(), op.attrs().Float("alpha")), 1));
       })},
      {"Selu", Slope([](Op op) {
         const double gamma = op.attrs().Float("gamma");
         return IfPositive(op, gamma,
                           op.WithNumber("Add", op.y(), gamma * op.attrs().Float("alpha")));
       })},
      {"Shrink", OfFirst([](Op op) {
         return op.Only(
             op.WithNumber("Greater", op.Emit("Abs", {op.x()}), op.attrs().Float("lambd")),
             op.dy());
       })},
      {"ThresholdedRelu", OfFirst([](Op op) {
         return op.Only(op.WithNumber("Greater", op.x(), op.attrs().Float("alpha")), op.dy());
       })},
  };
}

}  // namespace

GradientRules ElementwiseGradients() {
  GradientRules rules = ArithmeticRules();
  std::ranges::move(FunctionRules(), std::back_inserter(rules));
  for (const char* name : {"Clip", "Relu", "Sigmoid", "Tanh"}) {
    rules.emplace_back(name, Activation(/*from_result=*/true));
  }
  for (const char* name :
       {"Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Softplus", "Swish"}) {
    rules.emplace_back(name, Activation(/*from_result=*/false));
  }
  for (const char* name : {"Ceil", "Floor", "GradientSeed", "Round", "Sign", "StopGradient"}) {
    rules.emplace_back(name, [](Backward&) { return ValueIds{}; });
  }
  return rules;
}

}  // namespace costd
