#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/ir/tensor.h"

namespace costd {

using Floats = std::vector<double>;
using Attribute = std::variant<int64_t, double, std::string, Ints, Floats, Tensor>;

// A node's attributes. Getters throw on the wrong kind, and on absence where they take no
// default. A number reads as a list of one, a list of one as a number, and an integer as a float.
class Attributes {
 public:
  using Map = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Map::value_type> entries) : entries_(entries) {}

  bool Has(std::string_view name) const { return entries_.contains(name); }
  void Set(std::string_view name, Attribute value);
  void Erase(std::string_view name);
  const Map& entries() const { return entries_; }

  int64_t Int(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t fallback) const;
  bool Flag(std::string_view name, bool fallback = false) const;
  double Float(std::string_view name) const;
  double Float(std::string_view name, double fallback) const;
  std::string Text(std::string_view name, std::string_view fallback) const;
  Ints IntList(std::string_view name) const;
  Ints IntList(std::string_view name, Ints fallback) const;
  Floats FloatList(std::string_view name) const;
  const Tensor& TensorValue(std::string_view name) const;

  // "pads=1,1;strides=2,2", sorted by name.
  std::string ToString() const;

 private:
  const Attribute& Find(std::string_view name) const;

  Map entries_;
};

}  // namespace costd
