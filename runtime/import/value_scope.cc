#include "runtime/import/value_scope.h"

#include "base/error.h"
#include "base/text.h"

namespace costd {

ValueId ValueScope::Define(const std::string& name, Value value) {
  if (name.empty()) return kNoValue;
  const auto [entry, is_new] = ids_.emplace(name, kNoValue);
  if (!is_new) BadInput("the value '{}' is defined twice; each needs its own name", name);
  value.name = ValidUtf8(name);
  return entry->second = program_.AddValue(std::move(value));
}

ValueId ValueScope::Find(const std::string& name, const Node* reader) const {
  if (name.empty()) return kNoValue;
  if (const auto entry = ids_.find(name); entry != ids_.end()) return entry->second;
  if (outer_ != nullptr) return outer_->Find(name, reader);
  BadInput("{} needs '{}', which no input, weight or node defines",
           reader != nullptr ? Describe(*reader) : "the graph's output list", name);
}

ValueId ValueScope::FindOutput(const std::string& name) const {
  if (name.empty()) BadInput("an output of the graph has no name");
  return Find(name);
}

}  // namespace costd
