#include "cost/regression/op_comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/quantiles.h"
#include "cost/regression/verdicts.h"

namespace costd::regression {
namespace {

using Times = std::map<std::string, v1::Interval>;
using Changes = google::protobuf::RepeatedPtrField<v1::Change>;

// Ops' errors move together, so their bounds add too.
Times TimesBy(const v1::CostReport& report, const std::string& (v1::OpCost::*key)() const) {
  Times times;
  for (const v1::OpCost& op : report.ops()) {
    v1::Interval& sum = times[(op.*key)()];
    sum.set_value(sum.value() + op.time_us().value());
    sum.set_low(sum.low() + op.time_us().low());
    sum.set_high(sum.high() + op.time_us().high());
  }
  return times;
}

Variance VarianceIn(const v1::Interval& time_us) {
  return {std::pow(std::log(time_us.high() / time_us.low()) / 2 / kNinetyPercent, 2), 1000};
}

// Those that gained or lost most time come first.
Changes ChangesBetween(const Times& base, const Times& next, double threshold) {
  Changes changes;
  std::vector<Difference> differences;
  for (const auto& [name, after] : next) {
    const auto before = base.find(name);
    if (before == base.end() || before->second.low() <= 0 || after.low() <= 0) continue;
    v1::Change& change = *changes.Add();
    change.set_name(name);
    *change.mutable_base_us() = before->second;
    *change.mutable_new_us() = after;
    differences.push_back({std::log(after.value() / before->second.value()),
                           {VarianceIn(before->second), VarianceIn(after)}});
  }
  Judge(differences, threshold, changes);
  const auto size = [](const v1::Change& change) {
    return std::abs(change.new_us().value() - change.base_us().value());
  };
  std::stable_sort(changes.begin(), changes.end(),
                   [&](const v1::Change& a, const v1::Change& b) { return size(a) > size(b); });
  return changes;
}

void DescribeSide(const v1::CostReport& report, v1::BenchRun& side) {
  const bool measured = report.source() == v1::SOURCE_MEASURED;
  side.set_label(fmt::format("{}{}{} ({})", report.name(), report.name().empty() ? "" : " ",
                             report.workload(), measured ? "measured" : "estimated"));
  side.set_machine(report.device());
}

}  // namespace

v1::Comparison CompareOps(const v1::CostReport& base, const v1::CostReport& next,
                          double threshold) {
  v1::Comparison comparison;
  DescribeSide(base, *comparison.mutable_base());
  DescribeSide(next, *comparison.mutable_new_());
  comparison.set_threshold(threshold);
  comparison.set_machine_ratio(1);
  const Times before = TimesBy(base, &v1::OpCost::name);
  const Times after = TimesBy(next, &v1::OpCost::name);
  *comparison.mutable_changes() =
      ChangesBetween({{"total", base.time_us()}}, {{"total", next.time_us()}}, threshold);
  comparison.mutable_changes()->MergeFrom(ChangesBetween(before, after, threshold));
  *comparison.mutable_types() =
      ChangesBetween(TimesBy(base, &v1::OpCost::type), TimesBy(next, &v1::OpCost::type), threshold);
  for (const auto& [name, time_us] : after) {
    if (!before.contains(name)) comparison.add_added(name);
  }
  for (const auto& [name, time_us] : before) {
    if (!after.contains(name)) comparison.add_removed(name);
  }
  return comparison;
}

}  // namespace costd::regression
