#include "cost/estimator/point_index.h"

#include <algorithm>
#include <numeric>

namespace costd {
namespace {

size_t WidestCoordinate(std::span<const Site> sites, std::span<const uint32_t> ids,
                        const Metric& metric) {
  std::array<float, kCoordinateCount> sums{};
  std::array<float, kCoordinateCount> spreads{};
  for (const uint32_t id : ids) {
    for (size_t i = 0; i < kCoordinateCount; ++i) {
      const float offset = sites[id].coordinates[i] - sites[ids[0]].coordinates[i];
      sums[i] += offset;
      spreads[i] += offset * offset;
    }
  }
  for (size_t i = 0; i < kCoordinateCount; ++i)
    spreads[i] = metric[i] * (spreads[i] - sums[i] * sums[i] / static_cast<float>(ids.size()));
  return std::ranges::max_element(spreads) - spreads.begin();
}

// Reorders them so that each run of `size` lies close together.
void Cluster(std::span<const Site> sites, std::span<uint32_t> ids, size_t size,
             const Metric& metric) {
  if (ids.size() <= size) return;
  const size_t half = (ids.size() + size - 1) / size / 2 * size;
  const size_t widest = WidestCoordinate(sites, ids, metric);
  std::ranges::nth_element(ids, ids.begin() + static_cast<ptrdiff_t>(half), {}, [&](uint32_t id) {
    return std::pair(sites[id].coordinates[widest], id);
  });
  Cluster(sites, ids.first(half), size, metric);
  Cluster(sites, ids.subspan(half), size, metric);
}

}  // namespace

PointIndex::PointIndex(std::span<const Site> sites, const Metric& metric) : places_(sites.size()) {
  std::vector<uint32_t> ids(sites.size());
  std::iota(ids.begin(), ids.end(), 0);
  leaves_.reserve((sites.size() + kLeafSize - 1) / kLeafSize);
  AddBranch(sites, ids, metric);
}

uint32_t PointIndex::AddLeaf(std::span<const Site> sites, std::span<const uint32_t> ids) {
  const auto number = static_cast<uint32_t>(leaves_.size());
  Leaf& leaf = leaves_.emplace_back();
  leaf.ids.fill(kNone);
  for (size_t lane = 0; lane < ids.size(); ++lane) {
    const Site& site = sites[ids[lane]];
    for (size_t i = 0; i < kCoordinateCount; ++i) leaf.coordinates[i][lane] = site.coordinates[i];
    leaf.traits[lane] = site.traits;
    leaf.folds[lane] = site.fold;
    leaf.ids[lane] = ids[lane];
    places_[ids[lane]] = number * kLeafSize + lane;
  }
  return number;
}

uint32_t PointIndex::AddBranch(std::span<const Site> sites, std::span<uint32_t> ids,
                               const Metric& metric) {
  size_t size = kLeafSize;
  while (size * kWidth < ids.size()) size *= kWidth;
  Cluster(sites, ids, size, metric);
  Branch branch{.holds_leaves = size == kLeafSize};
  branch.children.fill(kNone);
  for (size_t child = 0; child * size < ids.size(); ++child) {
    const std::span part = ids.subspan(child * size, std::min(size, ids.size() - child * size));
    branch.children[child] =
        branch.holds_leaves ? AddLeaf(sites, part) : AddBranch(sites, part, metric);
    Site low = sites[part[0]];
    Site high = low;
    for (const uint32_t id : part) {
      for (size_t i = 0; i < kCoordinateCount; ++i) {
        low.coordinates[i] = std::min(low.coordinates[i], sites[id].coordinates[i]);
        high.coordinates[i] = std::max(high.coordinates[i], sites[id].coordinates[i]);
      }
    }
    for (size_t i = 0; i < kCoordinateCount; ++i) {
      branch.low[i][child] = low.coordinates[i];
      branch.high[i][child] = high.coordinates[i];
    }
  }
  branches_.push_back(branch);
  return static_cast<uint32_t>(branches_.size() - 1);
}

}  // namespace costd
