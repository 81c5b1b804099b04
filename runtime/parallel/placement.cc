#include "runtime/parallel/placement.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "runtime/ops/registry.h"

namespace costd::parallel {
namespace {

// What a product's columns are tried as, in turn: one thing, or three or two that are fused.
constexpr std::array<int64_t, 3> kRunsToTry = {1, 3, 2};
constexpr int kNoRegion = -1;
constexpr int kSequenceRegion = -2;

// By the index of the node that starts a region: how many of its tries have failed.
using Failures = std::map<size_t, size_t>;

// One walk through the graph. A region is all that is cut because one product's columns are.
class Placer {
 public:
  Placer(const ForwardGraph& graph, bool by_sequence, const Failures& failures)
      : graph_(graph),
        by_sequence_(by_sequence),
        failures_(failures),
        placement_(WholePlacement(graph)),
        region_of_(placement_.cuts.size(), kNoRegion),
        settled_(placement_.cuts.size()) {
    for (const Node& node : graph.nodes()) {
      if (graph.LooksUp(node)) most_rows_ = std::max(most_rows_, graph.shape(node.inputs[0])[0]);
    }
    for (const Node& node : graph.nodes()) {
      if (graph.RoleOf(node) == Role::kActivation) Place(node);
    }
  }

  // The nodes whose regions met an op that needs the cut dim whole.
  std::vector<size_t> Failed() {
    std::vector<size_t> nodes;
    for (int region = 0; region < std::ssize(regions_); ++region) {
      if (Root(region).failed) nodes.push_back(regions_[region].start);
    }
    return nodes;
  }

  Placement Result() && {
    std::map<std::pair<int64_t, std::string>, std::string> counts;
    double all_macs = 1;
    for (const Node& node : graph_.nodes()) {
      const auto macs = static_cast<double>(MacsOf(node));
      all_macs += macs;
      if (placement_.shardings[graph_.IndexOf(node)]) placement_.reach += macs;
      const ValueId id = node.output();
      const MaybeCut& cut = placement_.cuts[id];
      const int region = region_of_[id];
      if (!cut || (region >= 0 && !Root(region).exact)) continue;
      const Shape& shape = graph_.shape(id);
      const bool of_heads = shape.size() > 2 && cut->dim + 1 < std::ssize(shape);
      const char* what = region == kSequenceRegion ? "positions" : of_heads ? "heads" : "columns";
      counts.try_emplace({shape[cut->dim] / cut->runs, what}, node.origins.front().name);
    }
    placement_.reach /= all_macs;
    for (const auto& [key, node] : counts)
      placement_.counts.push_back({key.first, key.second, node});
    return std::move(placement_);
  }

 private:
  struct Region {
    size_t start;
    int parent;
    bool failed = false;
    // It cannot be padded.
    bool exact = false;
  };

  Region& Root(int region) {
    while (regions_[region].parent != region)
      region = regions_[region].parent = regions_[regions_[region].parent].parent;
    return regions_[region];
  }

  void Unite(int a, int b) {
    Region& kept = Root(a);
    Region& joined = Root(b);
    kept.failed |= joined.failed;
    kept.exact |= joined.exact;
    joined.parent = kept.parent;
  }

  std::optional<Sharding> Follow(const Node& node, size_t input, Cut cut) const {
    const ShardingRule* rule = GetOp(node.op).sharding;
    if (rule == nullptr || graph_.program().type(node.output()).elements() == 0)
      return std::nullopt;
    return rule->follow(graph_.program(), node, input, cut);
  }

  void Place(const Node& node) {
    const auto first_in = [&](const auto& is_wanted) -> size_t {
      return std::ranges::find_if(
                 node.inputs,
                 [&](ValueId id) { return graph_.IsActivation(id) && is_wanted(region_of_[id]); }) -
             node.inputs.begin();
    };
    size_t lead = first_in([](int region) { return region >= 0; });
    if (lead == node.inputs.size()) {
      if (StartRegion(node)) return;
      lead = first_in([](int region) { return region == kSequenceRegion; });
    }
    if (lead == node.inputs.size()) {
      Adopt(node, std::nullopt, kNoRegion);
      return;
    }
    const ValueId id = node.inputs[lead];
    const Cut cut = placement_.cuts[id].value();
    const std::optional<Sharding> sharding = Follow(node, lead, cut);
    if (sharding && region_of_[id] >= 0) {
      const MaybeCut& output = sharding->output;
      Root(region_of_[id]).exact |=
          cut.runs > 1 ||
          (output ? graph_.shape(node.output())[output->dim] != graph_.shape(id)[cut.dim]
                  : node.op == "MatMul");
    }
    Adopt(node, sharding, region_of_[id]);
  }

  bool StartRegion(const Node& node) {
    const bool projects = node.op == "MatMul" && graph_.RoleOf(node.inputs[1]) == Role::kWeight &&
                          graph_.shape(node.inputs[1]).size() == 2;
    if (!projects && !(graph_.LooksUp(node) && graph_.shape(node.inputs[0])[0] == most_rows_))
      return false;
    const auto failed = failures_.find(graph_.IndexOf(node));
    const size_t tries = failed == failures_.end() ? 0 : failed->second;
    if (tries >= (projects ? kRunsToTry.size() : 1)) return false;
    const size_t input = projects ? 1 : 0;
    const Cut cut{projects ? 1 : 0, kRunsToTry[tries]};
    const int64_t size = graph_.shape(node.inputs[input])[cut.dim];
    const int region = static_cast<int>(regions_.size());
    const bool possible = size > cut.runs && size % cut.runs == 0;
    regions_.push_back({graph_.IndexOf(node), region, !possible, cut.runs > 1});
    if (possible) Adopt(node, Follow(node, input, cut), region);
    return possible;
  }

  void Adopt(const Node& node, const std::optional<Sharding>& sharding, int region) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      const MaybeCut wanted = sharding ? sharding->inputs[i] : std::nullopt;
      if (graph_.RoleOf(id) == Role::kWeight)
        CutWeight(id, region >= 0 ? wanted : std::nullopt, region);
      if (id == kNoValue || region_of_[id] < 0) continue;
      if (region >= 0 && placement_.cuts[id] == wanted) {
        Unite(region, region_of_[id]);
      } else if (graph_.IsActivation(id)) {
        Root(region_of_[id]).failed = true;
        if (region >= 0) Root(region).failed = true;
      }
    }
    if (!sharding) return;
    placement_.shardings[graph_.IndexOf(node)] = sharding;
    const MaybeCut cut = sharding->partial ? Scattering(node) : sharding->output;
    for (const ValueId id : node.outputs) {
      placement_.cuts[id] = cut;
      if (cut) region_of_[id] = sharding->partial ? kSequenceRegion : region;
    }
  }

  // A weight's first use decides how it is held, back to the parameter that it is a view of.
  void CutWeight(ValueId id, MaybeCut wanted, int region) {
    while (!settled_[id]) {
      settled_[id] = true;
      const Node* node = graph_.Producer(id);
      if (!wanted) return;
      std::optional<Sharding> sharding;
      if (node != nullptr) {
        sharding = Giving(*node, *wanted);
        if (!sharding) return;
        placement_.shardings[graph_.IndexOf(*node)] = sharding;
      }
      placement_.cuts[id] = wanted;
      region_of_[id] = region;
      if (!sharding) return;
      id = node->inputs[0];
      wanted = sharding->inputs[0];
    }
    if (region >= 0 && region_of_[id] >= 0) Unite(region, region_of_[id]);
  }

  std::optional<Sharding> Giving(const Node& node, Cut output) const {
    if (graph_.RoleOf(node.inputs[0]) != Role::kWeight) return std::nullopt;
    const Shape& shape = graph_.shape(node.inputs[0]);
    for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
      if (shape[dim] != graph_.shape(node.output())[output.dim]) continue;
      std::optional<Sharding> sharding = Follow(node, 0, {dim, output.runs});
      if (sharding && sharding->output == output) return sharding;
    }
    return std::nullopt;
  }

  // For a sum of terms, as [batch, positions, width] or with the first two dims as one.
  MaybeCut Scattering(const Node& node) const {
    const Shape& shape = graph_.shape(node.output());
    if (!by_sequence_ || shape.size() < 2 || (node.op != "MatMul" && node.op != "Gather"))
      return std::nullopt;
    const Shape& first_input = graph_.shape(graph_.program().inputs[0].value);
    const int64_t batch = first_input.empty() ? 1 : std::max<int64_t>(first_input[0], 1);
    const Cut cut{std::ssize(shape) - 2, shape.size() == 2 ? batch : 1};
    const int64_t size = shape[cut.dim];
    return size > cut.runs && size % cut.runs == 0 ? MaybeCut(cut) : std::nullopt;
  }

  const ForwardGraph& graph_;
  bool by_sequence_;
  const Failures& failures_;
  Placement placement_;
  std::vector<Region> regions_;
  std::vector<int> region_of_;
  std::vector<bool> settled_;
  int64_t most_rows_ = 0;
};

}  // namespace

Placement WholePlacement(const ForwardGraph& graph) {
  Placement placement;
  placement.cuts.resize(graph.program().values.size());
  placement.shardings.resize(graph.nodes().size());
  return placement;
}

Placement PlaceTensors(const ForwardGraph& graph, bool by_sequence) {
  // A region that still fails is gathered where it does, which is slow but right.
  constexpr int kMaxWalks = 16;
  Failures failures;
  for (int walk = 1;; ++walk) {
    Placer placer(graph, by_sequence, failures);
    const std::vector<size_t> failed = placer.Failed();
    if (failed.empty() || walk == kMaxWalks) return std::move(placer).Result();
    for (const size_t node : failed) ++failures[node];
  }
}

}  // namespace costd::parallel
