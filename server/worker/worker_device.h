#pragma once

#include <optional>

#include "costd/internal/worker.pb.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/cuda_backend.h"

namespace costd {

// The device that a job names, opened in its worker.
class WorkerDevice {
 public:
  explicit WorkerDevice(const internal::Job& job);

  Backend& backend() { return cuda_ ? static_cast<Backend&>(*cuda_) : cpu_; }
  // Null for the CPU.
  cuda::Gpu* gpu() const { return gpu_.get(); }

 private:
  cpu::CpuBackend cpu_;
  std::unique_ptr<cuda::Gpu> gpu_;
  std::optional<cuda::CudaBackend> cuda_;
};

internal::GpuInventory ListGpus(const internal::ListGpus& request);

}  // namespace costd
