#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cost/estimator/features.h"

namespace costd {

// A kernel, as far as likeness goes.
struct Site {
  std::array<float, kCoordinateCount> coordinates{};
  uint32_t traits = 0;
  // What is held out together: a run, or else a class of shapes.
  uint32_t fold = 0;
};

// The weight in a squared distance of each coordinate, and then of differing traits.
using Metric = std::array<float, kCoordinateCount + 1>;

inline constexpr size_t kNeighbourCount = 40;

// Finds the nearest sites exactly, by any metric: a tree of boxes, as wide as a vector. Immutable.
class PointIndex {
 public:
  static constexpr size_t kWidth = 16;
  static constexpr size_t kLeafSize = 32;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct alignas(64) Leaf {
    std::array<std::array<float, kLeafSize>, kCoordinateCount> coordinates;
    std::array<uint32_t, kLeafSize> traits;
    std::array<uint32_t, kLeafSize> folds;
    // kNone where it is not full.
    std::array<uint32_t, kLeafSize> ids;
  };

  struct alignas(64) Branch {
    std::array<std::array<float, kWidth>, kCoordinateCount> low;
    std::array<std::array<float, kWidth>, kCoordinateCount> high;
    // kNone where it is not full.
    std::array<uint32_t, kWidth> children;
    bool holds_leaves;
  };

  struct Query {
    const Site& site;
    const Metric& metric;
    bool skips_its_fold = false;
    uint32_t skipped_id = kNone;
  };

  // In no order.
  struct Found {
    std::array<uint32_t, kNeighbourCount> ids;
    size_t count = 0;
  };

  PointIndex() = default;
  // A site's id is its index. Searches are quickest by a metric like this one.
  PointIndex(std::span<const Site> sites, const Metric& metric);

  Site SiteOf(uint32_t id) const {
    const Leaf& leaf = leaves_[places_[id] / kLeafSize];
    const size_t lane = places_[id] % kLeafSize;
    Site site{.traits = leaf.traits[lane], .fold = leaf.folds[lane]};
    for (size_t i = 0; i < kCoordinateCount; ++i) site.coordinates[i] = leaf.coordinates[i][lane];
    return site;
  }

  // In point_search.cc.
  Found Nearest(const Query& query) const;

 private:
  uint32_t AddLeaf(std::span<const Site> sites, std::span<const uint32_t> ids);
  uint32_t AddBranch(std::span<const Site> sites, std::span<uint32_t> ids, const Metric& metric);

  std::vector<Leaf> leaves_;
  // The root comes last.
  std::vector<Branch> branches_;
  // By id: where it is among the leaves' lanes.
  std::vector<uint32_t> places_;
};

}  // namespace costd
