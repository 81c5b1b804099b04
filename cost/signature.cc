#include "cost/signature.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "runtime/ops/tf32.h"

namespace costd {
namespace {

std::string ShapeText(const Value& value) {
  return value.type.rank() == 0 ? "1" : ToString(value.type.shape);
}

std::string LayoutText(const Value& value) {
  std::string layout = "row_major";
  if (!IsRowMajor(value)) {
    layout = IsChannelsLast(value) ? "channels_last"
                                   : fmt::format("strides({})", fmt::join(value.strides, ","));
  }
  return fmt::format("{}:{}{}", Name(value.type.dtype), layout, value.constant ? ":const" : "");
}

std::string List(const Program& program, const ValueIds& ids, std::string (*text)(const Value&)) {
  std::vector<std::string> parts;
  for (const ValueId id : ids) parts.push_back(id == kNoValue ? "-" : text(program.values[id]));
  return Join(parts, ";");
}

std::string TailText(const Node& node) {
  std::vector<std::string> parts;
  for (const TailOp& op : node.tail) {
    std::string attrs = op.attrs.ToString();
    std::ranges::replace(attrs, ';', ',');
    parts.push_back(attrs.empty() ? op.op : fmt::format("{}({})", op.op, attrs));
  }
  return Join(parts, ";");
}

}  // namespace

v1::KernelSignature SignatureOf(const Program& program, const Node& node) {
  v1::KernelSignature signature;
  signature.set_op(node.op);
  Attributes attrs = node.attrs;
  attrs.Erase(kTf32Attribute);
  signature.set_dtype(node.attrs.Has(kTf32Attribute) ? "tf32"
                                                     : Name(program.type(node.output()).dtype));
  signature.set_inputs(List(program, node.inputs, ShapeText));
  signature.set_outputs(List(program, node.outputs, ShapeText));
  signature.set_attrs(attrs.ToString());
  signature.set_fused(TailText(node));
  signature.set_layout(List(program, node.inputs, LayoutText) + ">" +
                       List(program, node.outputs, LayoutText));
  return signature;
}

}  // namespace costd
