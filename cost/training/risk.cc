#include "cost/training/risk.h"

#include <cmath>
#include <numbers>

namespace costd::parallel {
namespace {

// Each is of the log of that term.
constexpr double kKernelsSigma = 0.05;
constexpr double kExpertsSigma = 0.12;
constexpr double kHostSigma = 0.3;
constexpr double kMeasuredNetworkSigma = 0.2;
constexpr double kNominalNetworkSigma = 0.3;
constexpr double kBubbleSigma = 0.15;
constexpr double kOffloadSigma = 0.5;
constexpr double kMemorySigma = 0.04;

// A surprise is more often a slower step than a quicker one, by about this many sigmas. And a job
// that runs out of memory falls back to a plan that is this much slower.
constexpr double kSkew = 0.3;
constexpr double kFallbackSlowdown = 0.3;

}  // namespace

double SigmaOfTerms(const Plan& plan, const Stack& stack, const StepTime::Split& time,
                    bool is_analytic) {
  const double network = is_analytic ? kNominalNetworkSigma : kMeasuredNetworkSigma;
  const double of_waits =
      std::hypot(std::hypot(kHostSigma * time.host_us, network * time.communication_us,
                            kBubbleSigma * time.bubble_us),
                 plan.offload ? kOffloadSigma * time.update_us : 0);
  return std::hypot(kKernelsSigma, stack.experts ? kExpertsSigma : 0, of_waits / time.total_us());
}

double SigmaOfStep(const Calibration& calibration, const Stack& stack, double sigma_of_terms) {
  return std::hypot(calibration.RunsOf(*stack.release.framework).scale * sigma_of_terms,
                    calibration.HasSeen(stack) ? 0
                    : stack.experts            ? calibration.unseen_experts_sigma
                                               : calibration.unseen_sigma);
}

double ExpectedUs(double time_us, double sigma_of_terms, const StepMemory& memory,
                  double memory_bytes) {
  const double margin = std::log(memory_bytes / memory.total()) / kMemorySigma;
  const double lacks_memory = std::erfc(margin / std::numbers::sqrt2) / 2;
  return time_us * (1 + kSkew * sigma_of_terms) * (1 + kFallbackSlowdown * lacks_memory);
}

}  // namespace costd::parallel
