#include "runtime/import/program_message.h"

#include "base/error.h"
#include "base/text.h"
#include "costd/v1/program.pb.h"
#include "runtime/import/value_scope.h"
#include "runtime/ir/builder.h"
#include "runtime/ir/limits.h"
#include "runtime/ir/order.h"

namespace costd {
namespace {

DType DTypeOrF32(const std::string& name) { return name.empty() ? DType::kF32 : ParseDType(name); }

Attribute ReadAttribute(const std::string& name, const v1::Attribute& proto) {
  switch (proto.kind_case()) {
    case v1::Attribute::kInteger:
      return proto.integer();
    case v1::Attribute::kNumber:
      return proto.number();
    case v1::Attribute::kText:
      return proto.text();
    case v1::Attribute::kIntegers:
      return Ints(proto.integers().values().begin(), proto.integers().values().end());
    case v1::Attribute::kNumbers:
      return Floats(proto.numbers().values().begin(), proto.numbers().values().end());
    case v1::Attribute::KIND_NOT_SET:
      break;
  }
  BadInput("the attribute '{}' has no value", name);
}

Value ReadWeight(const v1::Weight& proto) {
  Value value{.type = {DTypeOrF32(proto.dtype()), {proto.shape().begin(), proto.shape().end()}},
              .constant = true};
  if (!proto.data().empty()) {
    value.data = Tensor::FromBytes(value.type, proto.data());
  } else if (!proto.values().empty() || value.type.elements() == 0) {
    value.data = Tensor::FromDoubles(value.type, proto.values());
  }
  return value;
}

Node ReadNode(const v1::Node& proto, const ValueScope& scope, UniqueNames& names) {
  Node node{.name = names.Claim(proto.name().empty() ? proto.op() : proto.name()),
            .op = proto.op(),
            .scope = ScopeOfDottedName(proto.name())};
  for (const auto& input : proto.inputs()) node.inputs.push_back(scope.Find(input, &node));
  for (const auto& output : proto.outputs()) node.outputs.push_back(scope.Find(output));
  for (const auto& [name, value] : proto.attributes()) {
    node.attrs.Set(name, ReadAttribute(name, value));
  }
  return node;
}

}  // namespace

Program ImportProgramMessage(std::string_view bytes) {
  v1::Program proto;
  if (!proto.ParseFromString(bytes)) BadInput("the upload is not a serialised costd.v1.Program");
  if (proto.nodes_size() > kMostNodes) {
    Fail(ErrorKind::kTooLarge, "the graph has over {} nodes", kMostNodes);
  }

  Program program;
  ValueScope scope(program);
  for (const v1::ProgramInput& input : proto.inputs()) {
    if (input.name().empty()) BadInput("an input has no name");
    std::vector<Dim> dims;
    for (const std::string& dim : input.shape()) dims.push_back(ParseDim(dim));
    program.inputs.push_back(
        {scope.Define(input.name(), {.type = {DTypeOrF32(input.dtype())}}), std::move(dims)});
  }
  for (const v1::Weight& weight : proto.weights()) {
    WithContext([&] { return fmt::format("weight '{}'", weight.name()); },
                [&] { scope.Define(weight.name(), ReadWeight(weight)); });
  }
  for (const v1::Node& node : proto.nodes()) {
    for (const std::string& output : node.outputs()) scope.Define(output);
  }
  UniqueNames names;
  for (const v1::Node& node : proto.nodes()) program.nodes.push_back(ReadNode(node, scope, names));
  SortNodes(program.nodes);
  for (const std::string& output : proto.outputs()) {
    program.outputs.push_back({output, scope.FindOutput(output)});
  }
  return program;
}

}  // namespace costd
