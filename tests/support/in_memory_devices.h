#pragma once

#include <array>
#include <barrier>
#include <functional>
#include <vector>

#include "runtime/exec/executable.h"
#include "runtime/ops/sharding/sharding.h"

namespace costd {

// Devices that are threads of this process, and do their collectives in memory.
class InMemoryDevices {
 public:
  // A group has `size` devices, each `stride` after the last.
  struct Group {
    int64_t size = 1;
    int64_t stride = 1;

    Shard::Place PlaceOf(int64_t device) const { return {device / stride % size, size}; }
  };
  // By MeshAxis.
  using Groups = std::array<Group, 4>;

  InMemoryDevices(int64_t count, const Groups& groups)
      : groups_(groups), barrier_(count), offered_(count) {}

  const Group& group(MeshAxis axis) const { return groups_.at(static_cast<size_t>(axis)); }
  // Calls `work` on all at once, with each one's number and the kernels of its collectives.
  void Run(const std::function<void(int64_t device, const KernelPicker&)>& work);
  // How often a kernel of that op ran on device 0.
  int runs(const std::string& op, MeshAxis axis = MeshAxis::kTensor) { return runs_[{op, axis}]; }

 private:
  class CollectiveKernel;

  Groups groups_;
  std::barrier<> barrier_;
  std::vector<const std::byte*> offered_;
  std::map<std::pair<std::string, MeshAxis>, int> runs_;
};

// Where a device's part of a tensor lies in the whole, element by element. Padding is -1.
std::vector<int64_t> PlacesOfPart(const Shape& whole, const Shape& part, Cut cut,
                                  Shard::Place place, bool zigzag = false);

}  // namespace costd
