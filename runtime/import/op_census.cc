#include "runtime/import/op_census.h"

#include "base/error.h"
#include "base/text.h"
#include "runtime/ops/registry.h"

namespace costd {

void OpCensus::Count(const std::string& op) {
  if (const OpDef* def = FindOp(op); def == nullptr || def->internal) ++unsupported_[op];
}

void OpCensus::RequireAllSupported() const {
  if (unsupported_.empty()) return;
  std::vector<std::string> listed;
  listed.reserve(unsupported_.size());
  for (const auto& [op, count] : unsupported_) {
    listed.push_back(count == 1 ? op : fmt::format("{} ({} nodes)", op, count));
  }
  BadInput("unsupported ops: {}. Export the model without them; docs/ops.md lists what costd runs",
           Join(listed, ", "));
}

}  // namespace costd
