#include "runtime/parallel/layers.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace costd::parallel {
namespace {

uint64_t Mixed(uint64_t hash, uint64_t more) {
  return (hash ^ more) * 0x9E3779B97F4A7C15 + (hash >> 29U);
}

class LayerFinder {
 public:
  explicit LayerFinder(const ForwardGraph& graph) : graph_(graph) {
    std::vector<int> ending(graph.nodes().size() + 1);
    int alive = 0;
    products_before_ = {0};
    for (const Node& node : graph.nodes()) {
      const size_t index = graph.IndexOf(node);
      const bool counts = graph.RoleOf(node) == Role::kActivation;
      if (counts && alive > 0) gaps_.push_back({index, alive});
      for (const ValueId output : node.outputs) {
        if (!counts || graph.LastUse(output) <= index) continue;
        ++alive;
        ++ending[graph.LastUse(output)];
      }
      alive -= ending[index];
      products_before_.push_back(products_before_.back() + (counts && MacsOf(node) > 0 ? 1 : 0));
    }
  }

  Layers Find() const {
    std::vector<size_t> bounds = {0};
    for (const auto& [before, alive] : gaps_) {
      if (alive == 1) bounds.push_back(before);
    }
    bounds.push_back(graph_.nodes().size());
    Layers layers;
    std::vector<size_t> repeated = Named();
    if (repeated.empty()) repeated = Repeated(bounds);
    if (!repeated.empty()) {
      layers = {
          .first = repeated.front() > 0 ? 1U : 0U, .count = repeated.size() - 1, .repeats = true};
      if (repeated.front() > 0) repeated.insert(repeated.begin(), 0);
      if (repeated.back() < bounds.back()) repeated.push_back(bounds.back());
      bounds = std::move(repeated);
    } else {
      bounds = WithAProductEach(Refined(std::move(bounds)));
      layers.count = bounds.size() - 1;
    }
    ValueIds alive;
    for (size_t i = 0; i + 1 < bounds.size(); ++i) {
      const size_t end = bounds[i + 1];
      for (size_t at = bounds[i]; at < end; ++at)
        std::ranges::copy(graph_.nodes()[at].outputs, std::back_inserter(alive));
      std::erase_if(
          alive, [&](ValueId id) { return !graph_.IsActivation(id) || graph_.LastUse(id) < end; });
      layers.segments.push_back({bounds[i], end, KindOf(bounds[i], end), alive});
    }
    Unfold(layers);
    return layers;
  }

 private:
  // A place to cut.
  struct Gap {
    size_t before;
    int alive;
  };

  int Products(size_t begin, size_t end) const {
    return products_before_[end] - products_before_[begin];
  }

  uint64_t KindOf(size_t begin, size_t end) const {
    uint64_t hash = 0;
    const auto add_type = [&](ValueId id) {
      hash = Mixed(hash,
                   2 * static_cast<uint64_t>(graph_.RoleOf(id)) + (graph_.HasGradient(id) ? 1 : 0));
      if (id == kNoValue) return;
      for (const int64_t size : graph_.shape(id)) hash = Mixed(hash, size);
    };
    for (const Node& node : std::span(graph_.nodes()).subspan(begin, end - begin)) {
      if (graph_.RoleOf(node) != Role::kActivation) continue;
      hash = Mixed(hash, SeedFrom(node.op + node.attrs.ToString()));
      std::ranges::for_each(node.inputs, add_type);
      std::ranges::for_each(node.outputs, add_type);
    }
    return hash;
  }

  void Unfold(Layers& layers) const {
    const std::vector<Ints>& folded = graph_.program().folded_layers;
    const size_t built = layers.count;
    if (!folded.empty() && folded.size() != built)
      Fail(ErrorKind::kInternal, "the layers of a folded graph were not found");
    for (const Ints& alike : folded) layers.count += alike.size() - 1;
    layers.order.resize(layers.segments.size() + layers.count - built);
    std::iota(layers.order.begin(), layers.order.end(), 0);
    layers.order.back() = layers.segments.size() - 1;
    for (size_t at = 0; at < folded.size(); ++at) {
      for (const int64_t layer : folded[at]) layers.order[layers.first + layer] = layers.first + at;
    }
  }

  // The bounds of the layers, if nodes are named as in "layers.3.mlp" and come in that order. These
  // layers need not be alike.
  std::vector<size_t> Named() const {
    constexpr std::string_view kPrefix = "layers.";
    std::vector<size_t> starts;
    size_t end = 0;
    for (const Node& node : graph_.nodes()) {
      const std::string name = OriginOf(node).name;
      if (graph_.RoleOf(node) != Role::kActivation || !name.starts_with(kPrefix)) continue;
      const size_t length = name.find('.', kPrefix.size()) - kPrefix.size();
      const std::optional<int64_t> layer = ParseInt(name.substr(kPrefix.size(), length));
      if (layer == std::ssize(starts))
        starts.push_back(starts.empty() ? graph_.IndexOf(node) : end);
      if (layer != std::ssize(starts) - 1) return {};
      end = graph_.IndexOf(node) + 1;
    }
    if (!starts.empty()) starts.push_back(end);
    return starts;
  }

  // The bounds of a layer's repeats, if they hold most of the products.
  std::vector<size_t> Repeated(const std::vector<size_t>& bounds) const {
    constexpr size_t kLongestPeriod = 64;
    std::vector<uint64_t> kinds;
    for (size_t i = 0; i + 1 < bounds.size(); ++i)
      kinds.push_back(KindOf(bounds[i], bounds[i + 1]));
    std::vector<size_t> best;
    int most = 3 * products_before_.back() / 4;
    for (size_t period = 1; period <= kLongestPeriod; ++period) {
      for (size_t start = 0, end = period; end < kinds.size(); ++end, start = end - period) {
        while (end < kinds.size() && kinds[end] == kinds[end - period]) ++end;
        const size_t repeats = (end - start) / period;
        const int products = Products(bounds[start], bounds[start + repeats * period]);
        if (repeats < 2 || products <= most) continue;
        most = products;
        best.clear();
        for (size_t i = 0; i <= repeats; ++i) best.push_back(bounds[start + i * period]);
      }
    }
    return best;
  }

  // Skip connections leave long segments with no gap of one activation.
  std::vector<size_t> Refined(std::vector<size_t> bounds) const {
    constexpr int kMaxAlive = 64;
    const int most_products = std::max(products_before_.back() / 16, 8);
    for (int alive = 2; alive <= kMaxAlive; ++alive) {
      std::vector<size_t> finer = bounds;
      for (const Gap& gap : gaps_) {
        if (gap.alive != alive) continue;
        const auto end = std::ranges::upper_bound(bounds, gap.before);
        if (Products(end[-1], *end) > most_products) finer.push_back(gap.before);
      }
      std::ranges::sort(finer);
      bounds = std::move(finer);
    }
    return bounds;
  }

  std::vector<size_t> WithAProductEach(const std::vector<size_t>& bounds) const {
    std::vector<size_t> kept = {0};
    for (size_t i = 1; i + 1 < bounds.size(); ++i) {
      if (Products(kept.back(), bounds[i]) > 0 && Products(bounds[i], bounds[i + 1]) > 0)
        kept.push_back(bounds[i]);
    }
    kept.push_back(bounds.back());
    return kept;
  }

  const ForwardGraph& graph_;
  std::vector<Gap> gaps_;
  std::vector<int> products_before_;
};

}  // namespace

Layers FindLayers(const ForwardGraph& graph) { return LayerFinder(graph).Find(); }

}  // namespace costd::parallel
