#include "client/costctl/text/plan_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "client/costctl/text/report_text.h"
#include "client/costctl/text/table.h"

namespace costd {
namespace {

std::string ShareOfStep(double part_us, const v1::ParallelPlan& plan) {
  return fmt::format("{:.0f}%", 100 * part_us / plan.time_us().value());
}

struct Size {
  const char* title;
  int32_t (v1::ParallelPlan::*of)() const;
};

// The rarer ones only where some plan has them.
std::vector<Size> SizesOf(const v1::PlanResponse& response) {
  using Plan = v1::ParallelPlan;
  std::vector<Size> sizes = {{"dp", &Plan::dp}, {"tp", &Plan::tp}, {"pp", &Plan::pp}};
  for (const Size& size :
       {Size{"cp", &Plan::cp}, Size{"ep", &Plan::ep}, Size{"etp", &Plan::expert_tp}}) {
    if (std::ranges::any_of(response.plans(),
                            [&](const Plan& plan) { return (plan.*size.of)() > 1; }))
      sizes.push_back(size);
  }
  sizes.insert(
      sizes.end(),
      {{"micro", &Plan::micro_batch}, {"interleave", &Plan::interleave}, {"zero", &Plan::zero}});
  if (std::ranges::any_of(response.plans(),
                          [](const Plan& plan) { return plan.shard() < plan.dp() * plan.cp(); }))
    sizes.push_back({"shard", &Plan::shard});
  return sizes;
}

std::vector<std::string> PlanRow(const v1::ParallelPlan& plan, int number,
                                 const std::vector<Size>& sizes) {
  const double rate =
      (plan.has_tokens_per_second() ? plan.tokens_per_second() : plan.samples_per_second()).value();
  std::vector row = {fmt::format("{}{}", number,
                                 !plan.fits()               ? "!"
                                 : plan.too_close_to_call() ? "~"
                                                            : "")};
  for (const Size& size : sizes) row.push_back(std::to_string((plan.*size.of)()));
  row.insert(row.end(),
             {plan.recompute(), plan.sequence_parallel() ? "1" : "0",
              FormatMicroseconds(plan.time_us().value()), RangeText(plan.time_us()),
              rate < 1000 ? fmt::format("{:.3g}", rate) : FormatCount(std::llround(rate)),
              fmt::format("{:.0f}%", 100 * plan.mfu()), FormatBytes(plan.peak_bytes()),
              ShareOfStep(plan.compute_us(), plan), ShareOfStep(plan.communication_us(), plan),
              ShareOfStep(plan.bubble_us(), plan)});
  return row;
}

std::string Amount(const v1::Interval& amount, std::string_view unit) {
  const auto rounded = [](double value) {
    return fmt::format("{:.{}f}", value, value < 1 ? 2 : value < 100 ? 1 : 0);
  };
  return fmt::format("{}{} ({} to {})", rounded(amount.value()), unit, rounded(amount.low()),
                     rounded(amount.high()));
}

std::string FirstPlanText(const v1::ParallelPlan& plan) {
  const v1::PlanMemory& memory = plan.memory();
  const auto [fewest, most] = std::ranges::minmax(plan.layers());
  std::string text = fmt::format("\nPlan 1 is {}. Micro-batches in a step: {}.\n",
                                 SourceText(plan.source()), plan.micro_batches());
  if (plan.pp() > 1) {
    text += fmt::format(
        "Layers in each chunk of its {} pipeline: {}.\n",
        plan.schedule() == "gpipe" ? "GPipe" : "1F1B",
        fewest == most ? std::to_string(most) : fmt::to_string(fmt::join(plan.layers(), ", ")));
  }
  if (plan.has_hours()) {
    text += fmt::format("The job takes {}{}.\n", Amount(plan.hours(), " hours"),
                        plan.has_cost() ? ", and costs " + Amount(plan.cost(), "") : "");
  }
  return text + fmt::format(
                    "Memory: weights {}, gradients {}, optimizer {}, activations {}, reserve {}.\n",
                    FormatBytes(memory.weight_bytes()), FormatBytes(memory.gradient_bytes()),
                    FormatBytes(memory.optimizer_bytes()), FormatBytes(memory.activation_bytes()),
                    FormatBytes(memory.reserve_bytes()));
}

}  // namespace

std::string PlanText(const v1::PlanResponse& response) {
  const v1::Cluster& cluster = response.cluster();
  const v1::ParallelPlan& first = response.plans(0);
  const std::vector<Size> sizes = SizesOf(response);
  std::vector<Table::Column> columns = {{"#"}};
  for (const Size& size : sizes) columns.push_back(Right(size.title));
  columns.insert(columns.end(), {{"recompute"},
                                 Right("sp"),
                                 Right("step"),
                                 {"90% interval"},
                                 Right(first.has_tokens_per_second() ? "tokens/s" : "samples/s"),
                                 Right("MFU"),
                                 Right("memory"),
                                 Right("compute"),
                                 Right("comm"),
                                 Right("bubble")});
  Table table(std::move(columns));
  std::string marks;
  if (std::ranges::any_of(response.plans(), &v1::ParallelPlan::too_close_to_call))
    marks = "~ is too close to plan 1 to call.\n";
  for (int number = 0; const v1::ParallelPlan& plan : response.plans()) {
    table.AddRow(PlanRow(plan, ++number, sizes));
    if (!plan.fits()) marks += fmt::format("{}! does not fit: {}.\n", number, plan.why_not());
  }
  return fmt::format("{} x {} {}, {}, {}: {} of {} plans fit\n\n{}{}{}", cluster.nodes(),
                     cluster.devices_per_node(), cluster.device(), response.engine(),
                     response.dtype(), response.fitting(), response.searched(), table.Render(),
                     marks, FirstPlanText(first));
}

std::string PlanText(const v1::CollectiveCost& cost) {
  return fmt::format(
      "{} (90% interval {}), {}\n{} ranks on {} node{}, bus bandwidth {:.3g} GB/s\nIt rests on "
      "{}.\n",
      FormatMicroseconds(cost.time_us().value()), RangeText(cost.time_us()),
      SourceText(cost.source()), cost.ranks(), cost.nodes(), cost.nodes() == 1 ? "" : "s",
      cost.bus_gb_per_s(), cost.basis());
}

}  // namespace costd
