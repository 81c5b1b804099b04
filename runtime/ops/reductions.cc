#include <algorithm>

#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

// Sorted. No axes means all of them, unless the node says that it means none.
Ints ReducedAxes(const OpContext& op) {
  Ints axes = NormalizeAxes(op.attrs().IntList("axes", {}), op.rank(0));
  std::ranges::sort(axes);
  return axes.empty() && !op.attrs().Flag("noop_with_empty_axes") ? Iota(op.rank(0)) : axes;
}

Shape ReducedShape(const OpContext& op, const Ints& axes) {
  Shape shape;
  for (int64_t dim = 0; dim < op.rank(0); ++dim) {
    if (!std::ranges::binary_search(axes, dim)) {
      shape.push_back(op.shape(0)[dim]);
    } else if (op.attrs().Flag("keepdims")) {
      shape.push_back(1);
    }
  }
  return shape;
}

OpDef Reduction(std::string_view name, std::function<ValueIds(OpContext&)> expand) {
  return {.name = name,
          .max_inputs = 2,
          .attributes = {{"keepdims", 1}, {"noop_with_empty_axes", 0}},
          .static_inputs = {{1, "axes"}},
          .expand = std::move(expand)};
}

OpDef PlainReduction(std::string_view name) {
  OpDef def = Reduction(name, [](OpContext& op) {
    return ReducedAxes(op).empty() ? ValueIds{op.input(0)} : ValueIds{};
  });
  def.infer = [](OpContext& op) {
    const Ints axes = ReducedAxes(op);
    op.Output({op.dtype(0), ReducedShape(op, axes)});
    op.attrs() = {{"axes", axes}};
  };
  def.work = FlopsPerInput(1);
  def.layout = LayoutRule::kAnyStrides;
  return def;
}

ValueId Sum(OpContext& op, ValueId x) { return op.Emit("ReduceSum", {x}, op.attrs()); }

ValueId SumOfSquares(OpContext& op) { return Sum(op, op.Emit("Mul", {op.input(0), op.input(0)})); }

// Subtracts a finite maximum first, so that Exp cannot overflow.
ValueIds ExpandLogSumExp(OpContext& op) {
  const ValueId x = op.input(0);
  Attributes keeping_dims = op.attrs();
  keeping_dims.Set("keepdims", 1);
  ValueId top = op.Emit("ReduceMax", {x}, keeping_dims);
  top = op.Emit("Where", {op.Emit("IsInf", {top}), op.ScalarLike(x, 0), top});
  const ValueId log = op.Emit("Log", {Sum(op, op.Emit("Exp", {op.Emit("Sub", {x, top})}))});
  return {op.Emit("Add", {log, op.Reshape(top, op.ShapeOf(log))})};
}

OpDef ArgExtremum(std::string_view name) {
  return {.name = name,
          .attributes = {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}},
          .infer =
              [](OpContext& op) {
                const int64_t axis = op.CanonicalAxis();
                if (op.shape(0)[axis] == 0) BadInput("axis {} is empty", axis);
                op.Output({DType::kI64, ReducedShape(op, {axis})});
              },
          .work = FlopsPerInput(1),
          .layout = LayoutRule::kAnyStrides};
}

OpDef Cumulative(std::string_view name) {
  return {.name = name,
          .max_inputs = 2,
          .attributes = {{"exclusive", 0}, {"reverse", 0}},
          .static_inputs = {{1, "axis"}},
          .infer =
              [](OpContext& op) {
                op.CanonicalAxis();
                op.Output(op.type(0));
              },
          .work = FlopsPerInput(1)};
}

}  // namespace

OpDefs ReductionOps() {
  return {
      PlainReduction("ReduceSum"),
      PlainReduction("ReduceMean"),
      PlainReduction("ReduceMax"),
      PlainReduction("ReduceMin"),
      PlainReduction("ReduceProd"),
      Reduction("ReduceL1",
                [](OpContext& op) { return ValueIds{Sum(op, op.Emit("Abs", {op.input(0)}))}; }),
      Reduction("ReduceL2",
                [](OpContext& op) { return ValueIds{op.Emit("Sqrt", {SumOfSquares(op)})}; }),
      Reduction("ReduceSumSquare", [](OpContext& op) { return ValueIds{SumOfSquares(op)}; }),
      Reduction("ReduceLogSum",
                [](OpContext& op) { return ValueIds{op.Emit("Log", {Sum(op, op.input(0))})}; }),
      Reduction("ReduceLogSumExp", ExpandLogSumExp),
      ArgExtremum("ArgMax"),
      ArgExtremum("ArgMin"),
      Cumulative("CumSum"),
      Cumulative("CumProd"),
  };
}

}  // namespace costd
