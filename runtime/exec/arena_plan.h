#pragma once

#include <cstdint>
#include <vector>

namespace costd {

// A buffer that is in use from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes = 0;
  int64_t first = 0;
  int64_t last = 0;
};

struct ArenaPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// Places buffers so that no two that are in use at once overlap: the largest first, each in the
// lowest gap that fits.
ArenaPlan PlanArena(const std::vector<Lifetime>& buffers, int64_t alignment);

}  // namespace costd
