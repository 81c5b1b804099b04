#pragma once

#include <barrier>
#include <functional>
#include <vector>

#include "runtime/exec/executable.h"

namespace costd {

// Devices that are threads of this process, and do their collectives in memory.
class InMemoryDevices {
 public:
  explicit InMemoryDevices(int64_t count) : barrier_(count), offered_(count) {}

  // Calls `work` on all at once, with each one's number and the kernels of its collectives.
  void Run(const std::function<void(int64_t device, const KernelPicker&)>& work);
  // How often a kernel of that op ran on device 0.
  int runs(const std::string& op) { return runs_[op]; }

 private:
  class CollectiveKernel;

  std::barrier<> barrier_;
  std::vector<const float*> offered_;
  std::map<std::string, int> runs_;
};

// Where a device's part of a tensor lies in the whole, element by element. Padding is -1.
std::vector<int64_t> PlacesOfPart(const Shape& whole, const Shape& part, int64_t dim, int64_t runs,
                                  int64_t device, int64_t devices);

}  // namespace costd
