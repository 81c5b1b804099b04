#include "runtime/ir/builder.h"

#include <algorithm>

namespace costd {

ValueId ProgramBuilder::Input(std::string name, DType dtype, const std::vector<std::string>& dims) {
  const ValueId id = program_.AddValue(std::move(name), {dtype, {}});
  std::vector<Dim> parsed(dims.size());
  std::ranges::transform(dims, parsed.begin(), ParseDim);
  program_.inputs.push_back({id, std::move(parsed)});
  return id;
}

ValueId ProgramBuilder::Weight(std::string name, Shape shape) {
  return program_.AddValue(
      {.name = std::move(name), .type = {DType::kF32, std::move(shape)}, .constant = true});
}

ValueId ProgramBuilder::Constant(Tensor data) {
  return program_.AddConstant("constant", std::move(data));
}

ValueId ProgramBuilder::Op(const std::string& name, std::string op, ValueIds inputs,
                           Attributes attrs) {
  std::string unique = node_names_.Claim(name.empty() ? op : name);
  const ValueId output = program_.AddValue(unique, {});
  program_.nodes.push_back({.name = std::move(unique),
                            .op = std::move(op),
                            .inputs = std::move(inputs),
                            .outputs = {output},
                            .attrs = std::move(attrs),
                            .scope = ScopeOfDottedName(name)});
  return output;
}

void ProgramBuilder::Output(std::string name, ValueId value) {
  program_.outputs.push_back({std::move(name), value});
}

std::string ScopeOfDottedName(const std::string& name) {
  std::vector<std::string> parts = Split(name, '.');
  if (!parts.empty()) parts.pop_back();
  std::string scope;
  for (const std::string& part : parts) {
    // An index stays with its list.
    if (!scope.empty()) scope += ParseInt(part) ? '.' : '/';
    scope += part;
  }
  return scope;
}

Dim ParseDim(const std::string& text) {
  if (const std::optional<int64_t> size = ParseInt(text)) {
    return *size < 0 ? Dim{} : Dim{.size = size};
  }
  return text == "?" ? Dim{} : Dim{.symbol = text};
}

}  // namespace costd
