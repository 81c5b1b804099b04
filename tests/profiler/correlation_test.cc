#include "profiler/correlation.h"

#include <gmock/gmock.h>

namespace costd {
namespace {

ActivityLog Overlapping() {
  return {.activities = {{"c", 9000, 10000, 3}, {"b", 4000, 6000, 2}, {"a", 1000, 5000, 1}},
          .tags = {{3, 6}, {2, 6}, {1, 5}}};
}

TEST(CorrelationTest, AKernelThatStartsAsAnotherDrainsLeavesNoGap) {
  const std::vector<StepActivity> steps = Correlate(Overlapping(), 5, 2).value();
  EXPECT_EQ(std::pair(steps[0].busy_us, steps[0].idle_us), std::pair(4.0, 0.0));
  EXPECT_EQ(std::pair(steps[1].busy_us, steps[1].idle_us), std::pair(3.0, 3.0));
}

TEST(CorrelationTest, ADroppedRecordVoidsTheRun) {
  ActivityLog log = Overlapping();
  log.dropped = 1;
  EXPECT_FALSE(Correlate(log, 5, 2));
}

TEST(CorrelationTest, AKernelThatEndsBeforeItStartsVoidsTheRun) {
  ActivityLog log = Overlapping();
  log.activities[0].end_ns = 0;
  EXPECT_FALSE(Correlate(log, 5, 2));
}

}  // namespace
}  // namespace costd
