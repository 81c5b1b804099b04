#include "runtime/ops/gradients/backward.h"

namespace costd {
namespace {

// A tensor of the result's shape, with the reduced dims back as 1.
ValueId KeepingDims(Backward& op, ValueId id) {
  Shape shape = op.shape(0);
  for (const int64_t axis : op.attrs().IntList("axes")) shape[axis] = 1;
  return op.Reshape(id, shape);
}

ValueId SpreadBack(Backward& op, ValueId id) { return op.Expand(KeepingDims(op, id), op.shape(0)); }

ValueId ReducedMean(Backward& op) {
  const int64_t count = op.type(0).elements() / op.TypeOf(op.y()).elements();
  return SpreadBack(op, op.WithNumber("Div", op.dy(), static_cast<double>(count)));
}

ValueId CountOf(Backward& op, ValueId flags) {
  return op.Emit("ReduceSum", {op.Cast(flags, op.dtype(0))}, op.attrs());
}

// Elements that tie share the gradient.
ValueId ReducedExtremum(Backward& op) {
  const ValueId won = op.Emit("Equal", {op.x(), KeepingDims(op, op.y())});
  return op.Only(won, op.Div(KeepingDims(op, op.dy()), CountOf(op, won)));
}

// The product of the others, which dividing by a zero would not give.
ValueId ProductOfOthers(Backward& op) {
  const ValueId is_zero = op.WithNumber("Equal", op.x(), 0);
  const ValueId safe = op.Emit("Where", {is_zero, op.Number(1), op.x()});
  const ValueId no_other_zero =
      op.Emit("Equal", {CountOf(op, is_zero), op.Cast(is_zero, op.dtype(0))});
  const ValueId others = op.Div(op.Emit("ReduceProd", {safe}, op.attrs()), safe);
  return op.Only(no_other_zero, op.Mul(KeepingDims(op, op.dy()), others));
}

ValueId CumulativeSum(Backward& op) {
  Attributes attrs = op.attrs();
  attrs.Set("reverse", attrs.Flag("reverse") ? 0 : 1);
  return op.Emit("CumSum", {op.dy()}, attrs);
}

}  // namespace

GradientRules ReductionGradients() {
  return {
      {"ReduceSum", OfFirst([](Backward& op) { return SpreadBack(op, op.dy()); })},
      {"ReduceMean", OfFirst(ReducedMean)},
      {"ReduceMax", OfFirst(ReducedExtremum)},
      {"ReduceMin", OfFirst(ReducedExtremum)},
      {"ReduceProd", OfFirst(ProductOfOthers)},
      {"CumSum", OfFirst(CumulativeSum)},
  };
}

}  // namespace costd
