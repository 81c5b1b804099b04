#include "runtime/exec/arena_plan.h"

#include <gtest/gtest.h>

#include <random>

namespace costd {
namespace {

TEST(ArenaPlan, BuffersInUseAtOnceNeverOverlap) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Lifetime> buffers(40);
    for (Lifetime& buffer : buffers) {
      buffer.bytes = 1 + static_cast<int64_t>(random() % 1000);
      buffer.first = static_cast<int64_t>(random() % 30);
      buffer.last = buffer.first + static_cast<int64_t>(random() % 8);
    }
    const ArenaPlan plan = PlanArena(buffers, 64);
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(plan.offsets[a] % 64, 0);
      ASSERT_LE(plan.offsets[a] + buffers[a].bytes, plan.bytes);
      for (size_t b = 0; b < a; ++b) {
        ASSERT_TRUE(buffers[a].last < buffers[b].first || buffers[b].last < buffers[a].first ||
                    plan.offsets[a] + buffers[a].bytes <= plan.offsets[b] ||
                    plan.offsets[b] + buffers[b].bytes <= plan.offsets[a]);
      }
    }
  }
}

TEST(ArenaPlan, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> buffers(100);
  for (int64_t step = 0; Lifetime& buffer : buffers) {
    buffer = {1024, step, step + 1};
    ++step;
  }
  EXPECT_EQ(PlanArena(buffers, 64).bytes, 2048);
}

}  // namespace
}  // namespace costd
