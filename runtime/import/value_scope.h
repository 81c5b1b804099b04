#pragma once

#include <string>
#include <unordered_map>

#include "runtime/ir/program.h"

namespace costd {

// Joins a graph's values by name, for importers. Define all of a graph's values before looking
// any up, since nodes may stand in any order.
class ValueScope {
 public:
  explicit ValueScope(Program& program, const ValueScope* outer = nullptr)
      : program_(program), outer_(outer) {}

  bool Defines(const std::string& name) const { return ids_.contains(name); }
  // An empty name defines nothing and gives kNoValue.
  ValueId Define(const std::string& name, Value value = {});
  // An empty name gives kNoValue. `reader` is for the error message.
  ValueId Find(const std::string& name, const std::string& reader) const;
  // For an output of the graph, which cannot be left out.
  ValueId FindOutput(const std::string& name) const;

 private:
  Program& program_;
  const ValueScope* outer_;
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace costd
