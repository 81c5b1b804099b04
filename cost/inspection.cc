#include "cost/inspection.h"

#include <algorithm>

namespace costd {
namespace {

struct Group {
  std::string_view name;
  Tally tally;
  int64_t ops = 0;
  int64_t unpriced = 0;
};

auto Dearness(const Tally& tally) { return std::pair(tally.work.flops, tally.bytes); }

// The fields that the total, a group and an op share.
template <typename Message>
void SetCounts(const Tally& tally, bool priced, Message& message) {
  message.set_param_count(tally.param_count);
  if (!priced) return;
  message.set_macs(tally.work.macs);
  message.set_flops(tally.work.flops);
  message.set_bytes(tally.bytes);
  if (tally.bytes == 0) return;
  message.set_arithmetic_intensity(static_cast<double>(tally.work.flops) /
                                   static_cast<double>(tally.bytes));
}

// In the order that their names first appear.
template <typename NameOf>
std::vector<Group> GroupBy(const ProgramCount& count, const NameOf& name_of) {
  std::vector<Group> groups;
  std::unordered_map<std::string_view, size_t> indices;
  for (const NodeCount& row : count.nodes) {
    const auto [entry, is_new] = indices.emplace(name_of(*row.node), groups.size());
    if (is_new) groups.push_back({entry->first});
    Group& group = groups[entry->second];
    group.tally += row.tally;
    ++group.ops;
    group.unpriced += row.unpriced.empty() ? 0 : 1;
  }
  return groups;
}

void AddGroups(const std::vector<Group>& groups,
               google::protobuf::RepeatedPtrField<v1::GroupCount>& list) {
  for (const Group& group : groups) {
    v1::GroupCount& message = *list.Add();
    message.set_name(group.name);
    message.set_op_count(group.ops);
    message.set_unpriced_count(group.unpriced);
    SetCounts(group.tally, group.unpriced < group.ops, message);
  }
}

std::string_view FirstLevels(std::string_view scope, int depth) {
  for (size_t at = 0; at < scope.size(); ++at) {
    if (scope[at] == '/' && --depth == 0) return scope.substr(0, at);
  }
  return scope;
}

void AddOps(const ProgramCount& count, int dearest, v1::Inspection& inspection) {
  std::vector<const NodeCount*> rows;
  rows.reserve(count.nodes.size());
  for (const NodeCount& row : count.nodes) {
    rows.push_back(&row);
    if (!row.unpriced.empty()) inspection.add_unpriced(row.node->name);
  }
  if (dearest > 0) {
    std::ranges::stable_sort(rows, std::greater(),
                             [](const NodeCount* row) { return Dearness(row->tally); });
    rows.resize(std::min<size_t>(rows.size(), dearest));
  }
  for (const NodeCount* row : rows) {
    v1::OpCount& op = *inspection.add_ops();
    op.set_name(row->node->name);
    op.set_type(row->node->op);
    op.set_scope(row->node->scope);
    op.set_executions(row->executions);
    SetCounts(row->tally, row->unpriced.empty(), op);
    if (!row->unpriced.empty()) op.set_unpriced(row->unpriced);
    if (row->output) op.set_output(ToString(*row->output));
  }
}

v1::Bound BoundOf(const ProgramCount& count) {
  if (count.may_be_more) return count.may_be_less ? v1::BOUND_NEITHER : v1::BOUND_LOWER;
  return count.may_be_less ? v1::BOUND_UPPER : v1::BOUND_EXACT;
}

}  // namespace

v1::TensorInfo InfoOf(const std::string& name, const TensorType& type) {
  v1::TensorInfo info;
  info.set_name(name);
  info.set_dtype(Name(type.dtype));
  info.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
  return info;
}

void FillInspection(const Program& source, const std::vector<BoundInput>& inputs,
                    const ProgramCount& count, const v1::InspectRequest& request,
                    v1::Inspection& inspection) {
  SetCounts(count.total, /*priced=*/true, inspection);
  inspection.set_weight_bytes(count.total.weight_bytes);
  inspection.set_peak_activation_bytes(count.peak_activation_bytes);
  inspection.set_bound(BoundOf(count));
  inspection.set_op_count(std::ssize(count.nodes));
  for (const BoundInput& input : inputs) {
    if (!input.hidden) *inspection.add_inputs() = InfoOf(input.name, input.type);
  }
  for (size_t i = 0; const std::optional<TensorType>& type : count.outputs) {
    const std::string& name = source.outputs[i++].name;
    v1::TensorInfo& output = *inspection.add_outputs();
    output.set_name(name);
    if (type) output = InfoOf(name, *type);
  }
  AddOps(count, request.dearest_ops(), inspection);

  std::vector<Group> types =
      GroupBy(count, [](const Node& node) { return std::string_view(node.op); });
  std::ranges::stable_sort(types, std::greater(),
                           [](const Group& group) { return Dearness(group.tally); });
  AddGroups(types, *inspection.mutable_by_type());
  constexpr int kDefaultDepth = 2;
  const int depth = request.scope_depth() > 0 ? request.scope_depth() : kDefaultDepth;
  AddGroups(GroupBy(count, [&](const Node& node) { return FirstLevels(node.scope, depth); }),
            *inspection.mutable_by_scope());
  for (const auto* notices : {&source.notices, &count.notices}) {
    inspection.mutable_notices()->Add(notices->begin(), notices->end());
  }
}

}  // namespace costd
