#include "runtime/parallel/attention_cores.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

namespace costd::parallel {
namespace {

constexpr std::string_view kCoreOrigin = "AttentionCore";

// `nodes` begins with a product. All up to the next must keep the size of its result.
std::optional<AttentionCore> MatchCore(const Program& program, std::span<Node> nodes,
                                       std::vector<Node*>& members) {
  const Node& first = nodes.front();
  const int64_t scores = program.type(first.output()).elements();
  std::set<ValueId> inner = {first.output()};
  AttentionCore core;
  members = {nodes.data()};
  for (Node& node : nodes.subspan(1)) {
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return inner.contains(id); })) continue;
    members.push_back(&node);
    const Shape& shape = program.type(node.output()).shape;
    if (node.op == "MatMul") {
      if (core.keys == 0) break;
      core.key_size = program.type(first.inputs[0]).shape.back();
      core.value_size = shape.back();
      core.heads = scores / core.queries / core.keys;
      core.key_heads = program.type(first.inputs[1]).elements() / core.key_size / core.keys;
      return core.key_heads > 0 ? std::optional(core) : std::nullopt;
    }
    if (Product(shape) != scores || scores == 0) break;
    inner.insert(node.output());
    if (node.op.ends_with("Softmax") && shape.size() > 2) {
      core.queries = shape.rbegin()[1];
      core.keys = shape.back();
    }
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || inner.contains(id)) continue;
      core.causal |= program.type(id).rank() > 1 && program.type(id).shape.rbegin()[1] > 1;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<AttentionCore> MarkAttentionCores(Program& program) {
  constexpr size_t kLongestCore = 100;
  std::vector<AttentionCore> cores;
  std::vector<Node*> members;
  for (size_t at = 0; at < program.nodes.size(); ++at) {
    const Node& node = program.nodes[at];
    if (node.op != "MatMul" || program.type(node.inputs[1]).rank() < 3) continue;
    const std::span rest = std::span(program.nodes).subspan(at);
    const std::optional<AttentionCore> core =
        MatchCore(program, rest.first(std::min(rest.size(), kLongestCore)), members);
    if (!core) continue;
    for (Node* member : members) {
      member->origins = {
          {std::string(kCoreOrigin) + std::to_string(cores.size()), std::string(kCoreOrigin)}};
    }
    cores.push_back(*core);
  }
  return cores;
}

bool IsInAttentionCore(const Node& node) {
  return !node.origins.empty() && node.origins.front().op.starts_with(kCoreOrigin);
}

size_t AttentionCoreOf(const Node& node) {
  return std::stoul(node.origins.front().name.substr(kCoreOrigin.size()));
}

}  // namespace costd::parallel
