#pragma once

#include <ankerl/unordered_dense.h>

#include <string>

#include "runtime/ir/program.h"

namespace costd {

// Joins a graph's values by name, for importers. Define all of a graph's values before looking
// any up, since nodes may stand in any order. The names must outlive it.
class ValueScope {
 public:
  explicit ValueScope(Program& program, const ValueScope* outer = nullptr)
      : program_(program), outer_(outer) {}

  void Reserve(size_t count) { ids_.reserve(count); }
  bool Defines(const std::string& name) const { return ids_.contains(name); }
  // An empty name defines nothing and gives kNoValue.
  ValueId Define(const std::string& name, Value value = {});
  // An empty name gives kNoValue. `reader` is for the error message; null is the graph itself.
  ValueId Find(const std::string& name, const Node* reader = nullptr) const;
  // For an output of the graph, which cannot be left out.
  ValueId FindOutput(const std::string& name) const;

 private:
  Program& program_;
  const ValueScope* outer_;
  ankerl::unordered_dense::map<std::string_view, ValueId> ids_;
};

}  // namespace costd
