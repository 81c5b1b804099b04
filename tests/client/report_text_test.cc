#include "client/costctl/report_text.h"

#include <gmock/gmock.h>

namespace costd {
namespace {

TEST(ReportText, AHalfWidthStopsAt999Percent) {
  v1::CostReport report;
  for (const double high : {1.5, 1e7}) {
    v1::OpCost& op = *report.add_ops();
    op.set_type(high < 2 ? "Steady" : "Stalled");
    op.mutable_time_us()->set_value(1);
    op.mutable_time_us()->set_low(0.5);
    op.mutable_time_us()->set_high(high);
  }
  const std::string text = ReportText(report, 0);
  EXPECT_THAT(text, testing::ContainsRegex("Steady +1 +1.00 us +50% "));
  EXPECT_THAT(text, testing::ContainsRegex("Stalled +1 +1.00 us +>999% "));
}

}  // namespace
}  // namespace costd
