#pragma once

#include <string>
#include <vector>

#include "cost/estimator/estimator.h"
#include "costd/v1/report.pb.h"

// From kernels' estimates to the API's replies.
namespace costd {

// What an op of a report stands for.
using OpCalls = std::vector<KernelCall>;

// A distinct kernel of a program.
struct PricedKernel {
  KernelEstimate estimate;
  int calls = 0;
};
// By KernelCall::Key.
using PricedKernels = std::map<std::string, PricedKernel>;

// Gives times to a report that lists its ops, and says what they rest on.
PricedKernels PriceProgram(const Estimator& estimator, const Knowledge& target,
                           const std::vector<OpCalls>& calls, bool explain, v1::CostReport& report);

// The 90% interval, given the sigma of the value's log.
v1::Interval Around(double value, double sigma);
v1::Source SourceOf(Basis basis);

// One call on its own.
void SetOpCost(KernelCall kernel, const KernelEstimate& estimate, v1::OpCost& op);

// For the user, given each basis's share of the time.
std::vector<std::string> NoticesFor(const Knowledge& target, const std::map<Basis, double>& shares,
                                    std::string_view of_what);

}  // namespace costd
