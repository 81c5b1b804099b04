#include "runtime/ir/attributes.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace costd {
namespace {

[[noreturn]] void WrongKind(std::string_view name, std::string_view wanted) {
  BadInput("'{}' must be {}", name, wanted);
}

std::string Spell(int64_t value) { return fmt::to_string(value); }
std::string Spell(const std::string& value) { return value; }
std::string Spell(const Tensor& value) {
  return costd::ToString(value.type()) + ContentHash(value.bytes());
}

// ONNX holds floats in 32 bits: print 1e-05, not the double nearest to that float.
std::string Spell(double value) {
  const auto narrow = static_cast<float>(value);
  return narrow == value ? fmt::to_string(narrow) : fmt::to_string(value);
}

template <typename T>
std::string Spell(const std::vector<T>& values) {
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const T value : values) parts.push_back(Spell(value));
  return Join(parts, ",");
}

}  // namespace

void Attributes::Set(std::string_view name, Attribute value) {
  entries_.insert_or_assign(std::string(name), std::move(value));
}

void Attributes::Erase(std::string_view name) { entries_.erase(std::string(name)); }

const Attribute& Attributes::Find(std::string_view name) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) BadInput("'{}' is missing", name);
  return entry->second;
}

int64_t Attributes::Int(std::string_view name) const {
  const Ints values = IntList(name);
  if (values.size() != 1) WrongKind(name, "one integer");
  return values[0];
}

int64_t Attributes::Int(std::string_view name, int64_t fallback) const {
  return Has(name) ? Int(name) : fallback;
}

bool Attributes::Flag(std::string_view name, bool fallback) const {
  return Has(name) ? Int(name) != 0 : fallback;
}

double Attributes::Float(std::string_view name) const {
  const Floats values = FloatList(name);
  if (values.size() != 1) WrongKind(name, "one number");
  return values[0];
}

double Attributes::Float(std::string_view name, double fallback) const {
  return Has(name) ? Float(name) : fallback;
}

std::string Attributes::Text(std::string_view name, std::string_view fallback) const {
  if (!Has(name)) return std::string(fallback);
  if (const auto* text = std::get_if<std::string>(&Find(name))) return *text;
  WrongKind(name, "text");
}

Ints Attributes::IntList(std::string_view name) const {
  const Attribute& value = Find(name);
  if (const auto* list = std::get_if<Ints>(&value)) return *list;
  if (const auto* number = std::get_if<int64_t>(&value)) return {*number};
  WrongKind(name, "integers");
}

Ints Attributes::IntList(std::string_view name, Ints fallback) const {
  return Has(name) ? IntList(name) : std::move(fallback);
}

Floats Attributes::FloatList(std::string_view name) const {
  const Attribute& value = Find(name);
  if (const auto* list = std::get_if<Floats>(&value)) return *list;
  if (const auto* number = std::get_if<double>(&value)) return {*number};
  if (const auto* list = std::get_if<Ints>(&value)) return {list->begin(), list->end()};
  if (const auto* number = std::get_if<int64_t>(&value)) return {static_cast<double>(*number)};
  WrongKind(name, "numbers");
}

const Tensor& Attributes::TensorValue(std::string_view name) const {
  if (const auto* tensor = std::get_if<Tensor>(&Find(name))) return *tensor;
  WrongKind(name, "a tensor");
}

std::string Attributes::ToString() const {
  std::vector<std::string> parts;
  for (const auto& [name, value] : entries_) {
    parts.push_back(name + "=" + std::visit([](const auto& held) { return Spell(held); }, value));
  }
  return Join(parts, ";");
}

}  // namespace costd
