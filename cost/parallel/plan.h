#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace costd::parallel {

enum class Recompute : uint8_t { kNone, kSelective, kFull };

std::string_view Name(Recompute recompute);
// Throws for any other name.
Recompute RecomputeNamed(std::string_view name);

// One way to train. costd.v1.ParallelPlan explains the fields.
struct Plan {
  int64_t dp = 1;
  int64_t tp = 1;
  int64_t pp = 1;
  int64_t micro_batch = 1;
  int64_t interleave = 1;
  int64_t micro_batches = 1;
  int zero = 0;
  Recompute recompute = Recompute::kNone;
  bool sequence_parallel = false;
  bool gpipe = false;
  bool flash = false;
  bool overlap = false;
  bool balance = false;

  int64_t devices() const { return dp * tp * pp; }
  int64_t chunks() const { return pp * interleave; }
  int64_t global_batch() const { return dp * micro_batch * micro_batches; }
};

// As --only takes it.
std::string ToString(const Plan& plan);

}  // namespace costd::parallel
