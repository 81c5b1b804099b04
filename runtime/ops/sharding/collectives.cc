// The ops that devices run together. Only a device's program has them, and no back end has their
// kernels.

#include "runtime/ops/gradients/backward.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

OpDef CollectiveOp(std::string_view name, void (*infer)(OpContext&),
                   ValueId (*gradient)(Backward&)) {
  return {.name = name,
          .infer = infer,
          .cost = &kCollectiveCost,
          .gradient = OfFirst(gradient),
          .internal = true,
          .collective = true,
          .opaque = true};
}

void InferUnchanged(OpContext& op) { op.Output(op.type(0)); }

void InferJoined(OpContext& op) {
  TensorType type = op.type(0);
  type.shape[op.attrs().Int("axis")] *= op.attrs().Int("devices");
  op.Output(std::move(type));
}

void InferScattered(OpContext& op) {
  TensorType type = op.type(0);
  type.shape[op.attrs().Int("axis")] /= op.attrs().Int("devices");
  op.Output(std::move(type));
}

void InferTraded(OpContext& op) {
  TensorType type = op.type(0);
  type.shape[op.attrs().Int("axis")] /= op.attrs().Int("devices");
  type.shape[op.attrs().Int("joined_axis")] *= op.attrs().Int("devices");
  op.Output(std::move(type));
}

ValueId TradedBack(Backward& op) {
  Attributes attrs = op.attrs();
  attrs.Set("axis", op.attrs().Int("joined_axis"));
  attrs.Set("joined_axis", op.attrs().Int("axis"));
  return op.Emit("AllToAll", {op.dy()}, attrs);
}

ValueId GatheredGradient(Backward& op) {
  const ValueId sum = op.Emit("ReduceScatter", {op.dy()}, op.attrs());
  if (!op.attrs().Flag("used_alike")) return sum;
  return op.WithNumber("Div", sum, op.attrs().Float("devices"));
}

}  // namespace

OpDefs CollectiveOps() {
  // Marks where devices begin to use an equal value each in its own way, so that its gradient is
  // the sum of theirs.
  OpDef replicate = CollectiveOp("Replicate", InferUnchanged,
                                 [](Backward& op) { return op.Emit("AllReduce", {op.dy()}); });
  replicate.view = [](const Node&, const Value& input, const Shape&) -> std::optional<View> {
    return View{input.strides};
  };
  return {
      replicate,
      // The sum, or with `max` the maximum. All devices go on alike, and so have the same gradient.
      CollectiveOp("AllReduce", InferUnchanged, [](Backward& op) { return op.dy(); }),
      // These two have the `axis` and `runs` of a Cut, and the number of `devices`. With
      // `used_alike`, all devices do the same work on what was gathered. With `zigzag`, a device
      // has two parts, as far from the two ends.
      CollectiveOp("AllGather", InferJoined, GatheredGradient),
      CollectiveOp("ReduceScatter", InferScattered,
                   [](Backward& op) { return op.Emit("AllGather", {op.dy()}, op.attrs()); }),
      // Device i is sent part i along `axis`, and joins what it gets along `joined_axis`.
      CollectiveOp("AllToAll", InferTraded, TradedBack),
  };
}

}  // namespace costd
