#include "client/bench/op_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/csv.h"
#include "base/text.h"
#include "runtime/ir/dtype.h"

namespace costd::bench {
namespace {

struct Operand {
  // Empty for one that is left out.
  std::string name;
  std::string dtype;
  std::vector<int64_t> shape;
  bool constant = false;
  std::optional<double> number;
};

Operand ReadOperand(std::string_view text, size_t index, const std::string& dtype) {
  if (text == "-") return {};
  Operand operand{.name = index < 3 ? std::string(1, "xyz"[index]) : fmt::format("x{}", index),
                  .dtype = dtype};
  const size_t equals = text.find('=');
  if (equals == 0) {
    operand.number = ParseNumber(text.substr(1));
    if (!operand.number) BadInput("'{}' is not a number, as in =2", text);
    return operand;
  }
  if (equals != std::string_view::npos) {
    operand.name = Trim(text.substr(0, equals));
    text.remove_prefix(equals + 1);
  }
  std::vector<std::string> parts = Split(Lowercase(text), ':');
  for (const std::string& size : Split(parts.back(), 'x')) {
    operand.shape.push_back(ParseInt(Trim(size)).value_or(0));
    if (operand.shape.back() < 1)
      BadInput("'{}' is not a shape, as in 8x64 or const:64x64 or i64:8", text);
  }
  parts.pop_back();
  for (const std::string& part : parts) {
    operand.constant |= Trim(part) == "const";
    if (Trim(part) != "const") operand.dtype = Name(ParseDType(Trim(part)));
  }
  return operand;
}

std::vector<Operand> OperandsOf(const OpCase& op) {
  std::vector<Operand> operands;
  if (Trim(op.inputs).empty()) return operands;
  for (const std::string& part : Split(op.inputs, ';'))
    operands.push_back(
        ReadOperand(Trim(part), operands.size(), std::string(Name(ParseDType(op.dtype)))));
  return operands;
}

v1::Attribute AttributeOf(const Json& value) {
  v1::Attribute attribute;
  if (value.is_string()) {
    attribute.set_text(value.get<std::string>());
  } else if (value.is_number_float()) {
    attribute.set_number(value.get<double>());
  } else if (!value.is_array()) {
    attribute.set_integer(value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>());
  } else if (std::ranges::all_of(value, &Json::is_number_integer)) {
    for (const Json& each : value) attribute.mutable_integers()->add_values(each.get<int64_t>());
    attribute.mutable_integers();
  } else {
    for (const Json& each : value) attribute.mutable_numbers()->add_values(each.get<double>());
  }
  return attribute;
}

template <typename Tensor>
void Declare(const Operand& operand, Tensor& tensor) {
  tensor.set_name(operand.name);
  tensor.set_dtype(operand.dtype);
}

std::string PaddleDType(const std::string& dtype) {
  static const std::map<std::string, std::string> kinds = {
      {"f", "float"}, {"bf", "bfloat"}, {"i", "int"}, {"u", "uint"}};
  const size_t digits = dtype.find_first_of("0123456789");
  return digits == std::string::npos ? dtype
                                     : kinds.at(dtype.substr(0, digits)) + dtype.substr(digits);
}

}  // namespace

v1::Program ProgramOf(const OpCase& op) {
  v1::Program program;
  v1::Node& node = *program.add_nodes();
  node.set_op(op.op);
  node.set_name(op.op);
  for (const auto& [name, value] : op.attrs.items())
    (*node.mutable_attributes())[name] = AttributeOf(value);
  std::vector<std::string> differentiated;
  for (const Operand& operand : OperandsOf(op)) {
    node.add_inputs(operand.name);
    if (operand.name.empty()) continue;
    const bool varies = op.backward && !operand.number && IsFloat(ParseDType(operand.dtype));
    if (varies) differentiated.push_back(operand.name);
    if (operand.number || (operand.constant && !varies)) {
      v1::Weight& weight = *program.add_weights();
      Declare(operand, weight);
      weight.mutable_shape()->Assign(operand.shape.begin(), operand.shape.end());
      if (operand.number) weight.add_values(*operand.number);
    } else {
      v1::ProgramInput& input = *program.add_inputs();
      Declare(operand, input);
      for (const int64_t size : operand.shape) input.add_shape(std::to_string(size));
    }
  }
  for (int i = 0; i < op.outputs; ++i) node.add_outputs(fmt::format("result {}", i));
  *program.mutable_outputs() = node.outputs();
  for (const std::string& name : op.then) {
    v1::Node& next = *program.add_nodes();
    next.set_op(name);
    next.add_inputs(program.outputs(0));
    next.add_outputs(program.outputs(0) + "'");
    program.set_outputs(0, next.outputs(0));
  }
  if (!op.backward) return program;
  if (differentiated.empty())
    BadInput("it has no floating-point input to take a gradient of; leave 'backward' out");
  v1::Node& gradient = *program.add_nodes();
  gradient.set_op("Gradient");
  gradient.add_inputs(program.outputs(0));
  gradient.add_inputs("");
  for (const std::string& name : differentiated) {
    gradient.add_inputs(name);
    gradient.add_outputs("gradient of " + name);
    program.add_outputs("gradient of " + name);
  }
  return program;
}

std::string StaticConfigOf(const OpCase& op) {
  std::vector<Operand> operands = OperandsOf(op);
  std::ranges::sort(operands, {}, &Operand::name);
  std::string config;
  Json attrs = op.attrs;
  for (const Operand& operand : operands) {
    if (operand.number) attrs[operand.name] = *operand.number;
    if (operand.name.empty() || operand.number) continue;
    config += fmt::format("{} (Variable) - dtype: {}, shape: [{}]\n", operand.name,
                          PaddleDType(operand.dtype), fmt::join(operand.shape, ", "));
  }
  if (config.empty() && !attrs.contains("dtype")) attrs["dtype"] = PaddleDType(op.dtype);
  for (const auto& [name, value] : attrs.items()) {
    std::vector<std::string> items;
    for (const Json& item : value.is_array() ? value : Json::array({value}))
      items.push_back(item.is_string()    ? item.get<std::string>()
                      : item.is_boolean() ? (item.get<bool>() ? "True" : "False")
                                          : item.dump());
    const char* type = value.is_array()          ? "list"
                       : value.is_string()       ? "string"
                       : value.is_boolean()      ? "bool"
                       : value.is_number_float() ? "float"
                                                 : "int";
    config += fmt::format("{} ({}): {}\n", name, type,
                          value.is_array() ? "[" + Join(items, ", ") + "]" : items[0]);
  }
  return config;
}

}  // namespace costd::bench
