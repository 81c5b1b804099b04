#pragma once

#include "cost/kernel_trials.h"
#include "costd/internal/worker.pb.h"

namespace costd {

// What a measurement needs to know of the device: from the store, or else found out in the worker.
class Survey {
 public:
  // Measures the roofline, unless the job brings one that still holds.
  Survey(const internal::Job& job, Backend& backend);

  const v1::Roofline& roofline() const { return roofline_; }
  KernelTrials& trials() { return trials_; }
  double seconds_spent() const { return roofline_seconds_ + trials_.seconds_spent(); }
  // For the store.
  internal::DeviceFacts Found() const;

 private:
  v1::Roofline roofline_;
  double roofline_seconds_ = 0;
  bool keeps_roofline_ = false;
  KernelTrials trials_;
};

}  // namespace costd
