#pragma once

#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

// PaddlePaddle's ops, each rewritten as ONNX's. Names and attributes are those of Paddle 3, and
// runtime/import/paddle/op_table.cc tells how its files spell them.
namespace costd::paddle {

OpDefs ElementwiseOps();
OpDefs LayerOps();
OpDefs ShapeOps();
OpDefs WindowOps();

// For an op that takes a list. Unlike kVariadic, it lets an input be left out.
inline constexpr size_t kLongestList = 1 << 20;

// An op with one result.
inline OpDef Op(std::string_view name, size_t inputs, std::vector<AttributeDef> attributes,
                std::vector<StaticInput> static_inputs, std::function<ValueId(OpContext&)> expand) {
  return {.name = name,
          .min_inputs = 0,
          .max_inputs = inputs,
          .attributes = std::move(attributes),
          .static_inputs = std::move(static_inputs),
          .expand = [expand = std::move(expand)](OpContext& op) { return ValueIds{expand(op)}; }};
}

// Calls `body` on the first input with its channels as dim 1, and gives its result in the layout of
// the attribute data_format.
template <typename Body>
ValueId WithChannelsFirst(OpContext& op, const Body& body) {
  if (!op.attrs().Text("data_format", "").ends_with('C') || op.rank(0) < 3)
    return body(op.input(0));
  Ints perm = Iota(op.rank(0) - 1);
  perm.insert(perm.begin() + 1, op.rank(0) - 1);
  return op.Transpose(body(op.Transpose(op.input(0), perm)), ChannelsLastOrder(op.rank(0)));
}

// To the type that the attribute `dtype` names, if there is one.
inline ValueId CastAsAsked(OpContext& op, ValueId x) {
  return op.attrs().Has("dtype") ? op.Emit("Cast", {x}, {{"to", op.attrs().Int("dtype")}}) : x;
}

}  // namespace costd::paddle
