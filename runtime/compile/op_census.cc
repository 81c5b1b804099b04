#include "runtime/compile/op_census.h"

#include "base/error.h"
#include "base/text.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

void CountUnsupported(const std::vector<Node>& nodes, std::map<std::string, int>& counts) {
  for (const Node& node : nodes) {
    if (FindWrittenOp(node.op) == nullptr) ++counts[node.op];
    for (const Block& block : node.blocks) CountUnsupported(block.nodes, counts);
  }
}

}  // namespace

void RequireSupportedOps(const Program& source) {
  std::map<std::string, int> counts;
  CountUnsupported(source.nodes, counts);
  if (counts.empty()) return;
  std::vector<std::string> listed;
  listed.reserve(counts.size());
  for (const auto& [op, count] : counts) {
    listed.push_back(count == 1 ? op : fmt::format("{} ({} nodes)", op, count));
  }
  BadInput(
      "unsupported ops: {}. Export the model without them; docs/ops.md lists what costd runs, and "
      "`costctl inspect` counts the rest",
      Join(listed, ", "));
}

}  // namespace costd
