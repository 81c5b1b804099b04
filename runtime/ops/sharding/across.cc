// One device's work on an op that reaches along the dim that is cut.

#include <algorithm>

#include "runtime/ops/sharding/sharding.h"

namespace costd {
namespace {

// The first input, with `filler` where it is padded.
ValueId WithoutPadding(Shard& op, double filler) {
  const int64_t size = op.whole()[op.dim()];
  if (size % op.devices() == 0) return op.input(0);
  const ValueId places = op.ArangeAlong(op.dim(), op.rank(0), op.shape(0)[op.dim()]);
  return op.Emit("Where", {op.Emit("Less", {places, op.Integer(size - op.offset())}), op.input(0),
                           op.ScalarLike(op.input(0), filler)});
}

}  // namespace

// An index that belongs to another device gives zeros.
ValueId GatherAcross(Shard& op) {
  if (op.dim() != op.attrs().Int("axis")) return kNoValue;
  const ValueId given = op.Cast(op.input(1), DType::kI64);
  const ValueId whole = op.Emit("Mod", {given, op.Integer(op.whole()[op.dim()])});
  const ValueId own = op.Emit("Sub", {whole, op.Integer(op.offset())});
  const ValueId inside =
      op.Emit("Min", {op.Emit("Max", {own, op.Integer(0)}), op.Integer(op.shape(0)[op.dim()] - 1)});
  const ValueId taken = op.Emit(op.node().op, {op.input(0), inside}, op.attrs());
  Shape spread = op.shape(1);
  if (op.node().op == "Gather") spread.resize(spread.size() + op.rank(0) - op.dim() - 1, 1);
  return op.Emit("Where", {op.Reshape(op.Emit("Equal", {own, inside}), spread), taken,
                           op.ScalarLike(taken, 0)});
}

// Only each row's maximum and sum pass between the devices.
ValueId LogSoftmaxAcross(Shard& op) {
  if (op.dim() != op.attrs().Int("axis")) return kNoValue;
  constexpr double kFarBelowAll = -6e4;
  const Attributes along = {{"axes", op.dim()}};
  const ValueId x = WithoutPadding(op, kFarBelowAll);
  const ValueId own_top = op.Emit("StopGradient", {op.Emit("ReduceMax", {x}, along)});
  const ValueId shifted = op.Emit("Sub", {x, op.Emit("AllReduce", {own_top}, {{"max", 1}})});
  const ValueId sum =
      op.Emit("AllReduce", {op.Emit("ReduceSum", {op.Emit("Exp", {shifted})}, along)});
  return op.Emit("Sub", {shifted, op.Emit("Replicate", {op.Emit("Log", {sum})})});
}

ValueId ReduceAcross(Shard& op) {
  const Ints axes = op.attrs().IntList("axes");
  if (std::ranges::count(axes, op.dim()) == 0) return kNoValue;
  const ValueId sum = op.Emit("ReduceSum", {WithoutPadding(op, 0)}, {{"axes", axes}});
  if (op.node().op == "ReduceSum") return sum;
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(op.whole()[axis]);
  return op.WithNumber("Div", sum, count);
}

ValueId SliceAcross(Shard& op) {
  Ints starts = op.attrs().IntList("starts");
  starts[op.dim()] /= op.devices();
  op.attrs().Set("starts", starts);
  return kNoValue;
}

}  // namespace costd
